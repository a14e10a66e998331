#include "server/transfer/fd_server.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/base/crypto.h"

namespace tensord::server {
namespace {

// Each offer and each client that has yet to speak holds a descriptor. Past this many of either,
// the oldest is dropped.
constexpr size_t kMaxWaiting = 128;
constexpr size_t kTicketBytes = 32;

void SendDescriptor(int client, int descriptor) {
  char byte = 0;
  iovec data = {&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  const msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  *header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), &descriptor, sizeof(int));
  sendmsg(client, &message, MSG_NOSIGNAL);
}

}  // namespace

absl::StatusOr<std::unique_ptr<FdServer>> FdServer::Listen(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof(address.sun_path)) return Invalid(path, " is too long for a socket");
  path.copy(address.sun_path, path.size());
  // No daemon answers beside it, so a socket here is left over.
  if (std::error_code ignored; std::filesystem::is_socket(path, ignored)) unlink(path.c_str());
  const int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0 &&
      listen(listener, SOMAXCONN) == 0)
    return std::unique_ptr<FdServer>(new FdServer(path, listener));
  absl::Status failure = absl::ErrnoToStatus(errno, path);
  close(listener);
  return failure;
}

FdServer::FdServer(std::string path, int listener)
    : path_(std::move(path)), listener_(listener), thread_(&FdServer::Serve, this) {}

FdServer::~FdServer() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
  unlink(path_.c_str());
}

std::string FdServer::Offer(const std::shared_ptr<MemoryFile>& file) {
  std::string ticket = RandomName();
  absl::MutexLock lock(mutex_);
  if (offers_.size() == kMaxWaiting) {
    if (const std::shared_ptr<MemoryFile> oldest = offers_.front().file.lock())
      close(oldest->ReleaseDescriptor());
    offers_.pop_front();
  }
  offers_.push_back({ticket, file});
  return ticket;
}

void FdServer::Serve() {
  std::vector<pollfd> watched = {{listener_, POLLIN}};
  while (poll(watched.data(), watched.size(), -1) < 0 || !(watched[0].revents & POLLHUP)) {
    for (size_t i = watched.size() - 1; i > 0; --i) {
      if (watched[i].revents == 0 && (i > 1 || watched.size() <= kMaxWaiting)) continue;
      Answer(watched[i].fd);
      close(watched[i].fd);
      watched.erase(watched.begin() + i);
    }
    if (const int client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
        client >= 0) {
      watched.push_back({client, POLLIN});
    } else if (errno != EAGAIN) {
      absl::SleepFor(absl::Milliseconds(10));  // Descriptors have run out, and poll would not wait.
    }
  }
  for (size_t i = 1; i < watched.size(); ++i) close(watched[i].fd);
}

void FdServer::Answer(int client) {
  char ticket[kTicketBytes];
  if (read(client, ticket, sizeof(ticket)) != sizeof(ticket)) return;
  if (const int descriptor = Redeem({ticket, sizeof(ticket)}); descriptor >= 0) {
    SendDescriptor(client, descriptor);
    close(descriptor);
  }
}

int FdServer::Redeem(std::string_view ticket) {
  absl::MutexLock lock(mutex_);
  const auto found = std::ranges::find(offers_, ticket, &Offered::ticket);
  if (found == offers_.end()) return -1;
  const std::shared_ptr<MemoryFile> file = found->file.lock();
  offers_.erase(found);
  return file ? file->ReleaseDescriptor() : -1;
}

}  // namespace tensord::server
