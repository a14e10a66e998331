#include "server/base/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace tensord::server {
namespace {

absl::Status Busy() { return absl::AlreadyExistsError("the address is already in use"); }

absl::Status CheckSocketFile(std::string_view path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(address.sun_path)) {
    return Invalid("a socket's path must have 1 to ", sizeof(address.sun_path) - 1, " bytes");
  }
  path.copy(address.sun_path, path.size());
  std::error_code ignored;
  const auto file = std::filesystem::status(path, ignored);
  if (exists(file) && !is_socket(file))
    return absl::AlreadyExistsError("that file exists, and is not a socket");
  if (!is_directory(std::filesystem::absolute(path, ignored).parent_path(), ignored)) {
    return absl::NotFoundError("its folder does not exist");
  }
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
  const absl::Cleanup closer = [probe] { close(probe); };
  const bool answers =
      connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0 ||
      errno == EAGAIN;
  return answers ? Busy() : absl::OkStatus();
}

bool IsLoopback(const sockaddr* address) {
  if (address->sa_family == AF_INET) {
    return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr) >> 24 ==
           IN_LOOPBACKNET;
  }
  return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
}

// Returns 0 or an errno.
int TryBind(const addrinfo& target) {
  const int probe = socket(target.ai_family, SOCK_STREAM, 0);
  if (probe < 0) return errno;
  const absl::Cleanup closer = [probe] { close(probe); };
  const int on = 1;
  setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  return bind(probe, target.ai_addr, target.ai_addrlen) == 0 ? 0 : errno;
}

}  // namespace

std::optional<std::string_view> SocketPathOf(std::string_view address) {
  if (!absl::ConsumePrefix(&address, "unix:")) return std::nullopt;
  return absl::StripPrefix(address, "//");
}

absl::Status CheckListenAddress(std::string_view address, const absl::Status& if_remote) {
  if (const std::optional<std::string_view> path = SocketPathOf(address))
    return CheckSocketFile(*path);
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == address.npos || !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
      port > UINT16_MAX) {
    return Invalid("expected HOST:PORT or unix:PATH");
  }
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    return Invalid("cannot resolve '", host, "': ", gai_strerror(error));
  }
  const absl::Cleanup freer = [found] { freeaddrinfo(found); };
  bool usable = false;
  int error = 0;
  for (const addrinfo* target = found; target != nullptr; target = target->ai_next) {
    if (!IsLoopback(target->ai_addr)) TD_RETURN_IF_ERROR(if_remote);
    error = TryBind(*target);
    if (error == EADDRINUSE) return Busy();
    usable |= error == 0;
  }
  return usable ? absl::OkStatus() : absl::ErrnoToStatus(error, "bind");
}

}  // namespace tensord::server
