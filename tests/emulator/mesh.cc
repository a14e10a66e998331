#include "tests/emulator/mesh.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <thread>
#include <utility>
#include <vector>

namespace emulator {
namespace {

// `peer` is the receiver on the way to the hub, and the sender on the way from it.
struct Frame {
  int32_t peer;
  std::string bytes;
};

bool Write(int socket, const Frame& frame) {
  const int32_t head[] = {frame.peer, static_cast<int32_t>(frame.bytes.size())};
  const std::string all =
      std::string(reinterpret_cast<const char*>(head), sizeof(head)) + frame.bytes;
  return send(socket, all.data(), all.size(), MSG_NOSIGNAL) == std::ssize(all);
}

std::optional<Frame> Read(int socket) {
  int32_t head[2] = {};
  if (recv(socket, head, sizeof(head), MSG_WAITALL) != sizeof(head)) return std::nullopt;
  Frame frame = {head[0], std::string(head[1], '\0')};
  if (head[1] > 0 && recv(socket, frame.bytes.data(), head[1], MSG_WAITALL) != head[1])
    return std::nullopt;
  return frame;
}

int NewSocket() {
  const int made = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
  setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  return made;
}

sockaddr_in Loopback(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

// A rank's first frame has its number and the group's size. The hub answers once all are there.
void RunHub(int listener) {
  std::map<int, int> sockets;
  for (size_t size = 1; sockets.size() < size;) {
    const int joined = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    const std::optional<Frame> greeting = Read(joined);
    if (greeting) sockets[greeting->peer] = joined;
    size = greeting ? std::stoul(greeting->bytes) : size;
  }
  close(listener);
  for (const auto [rank, socket] : sockets) Write(socket, {});
  std::mutex writing;
  {
    std::vector<std::jthread> relays;
    relays.reserve(sockets.size());
    for (const auto [rank, socket] : sockets) {
      relays.emplace_back([&, rank, socket] {
        while (std::optional<Frame> frame = Read(socket)) {
          const std::lock_guard lock(writing);
          Write(sockets.at(frame->peer), {rank, std::move(frame->bytes)});
        }
      });
    }
  }
  for (const auto [rank, socket] : sockets) close(socket);
}

}  // namespace

std::string Mesh::Rendezvous() {
  const int listener = NewSocket();
  sockaddr_in address = Loopback(0);
  socklen_t size = sizeof(address);
  if (bind(listener, reinterpret_cast<sockaddr*>(&address), size) != 0 || listen(listener, 16) != 0)
    std::abort();
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  std::thread(RunHub, listener).detach();
  return std::to_string(ntohs(address.sin_port));
}

std::shared_ptr<Mesh> Mesh::Join(const std::string& address, int rank, int size) {
  auto mesh = std::make_shared<Mesh>(NewSocket(), rank);
  const sockaddr_in hub = Loopback(std::strtol(address.c_str(), nullptr, 10));
  if (connect(mesh->socket_, reinterpret_cast<const sockaddr*>(&hub), sizeof(hub)) == 0)
    Write(mesh->socket_, {rank, std::to_string(size)});
  std::thread([mesh] { mesh->Listen(); }).detach();
  return mesh;
}

Mesh::~Mesh() { close(socket_); }

bool Mesh::is_broken() {
  const std::lock_guard lock(mutex_);
  return is_closed_ && (has_missed_ || !is_connected_);
}

void Mesh::Abort() {
  is_aborted_ = true;
  shutdown(socket_, SHUT_RDWR);
}

void Mesh::Send(int peer, const std::string& message) {
  if (peer != rank_) {
    Write(socket_, {peer, message});
    return;
  }
  const std::lock_guard lock(mutex_);
  inboxes_[peer].push_back(message);
}

std::optional<std::string> Mesh::Receive(int peer) {
  const std::lock_guard lock(mutex_);
  std::deque<std::string>& inbox = inboxes_[peer];
  has_missed_ = is_closed_ && inbox.empty();
  if (inbox.empty()) return std::nullopt;
  std::string message = std::move(inbox.front());
  inbox.pop_front();
  return message;
}

void Mesh::Listen() {
  is_connected_ = Read(socket_).has_value();
  while (std::optional<Frame> frame = Read(socket_)) {
    const std::lock_guard lock(mutex_);
    inboxes_[frame->peer].push_back(std::move(frame->bytes));
  }
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
}

}  // namespace emulator
