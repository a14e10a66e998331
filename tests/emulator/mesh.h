#ifndef TESTS_EMULATOR_MESH_H_
#define TESTS_EMULATOR_MESH_H_

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace emulator {

// One rank's messages to and from the others. They pass through a hub on loopback, which the
// process that has made the group's id runs. Thread-safe.
class Mesh {
 public:
  // Starts a hub, and returns its address.
  static std::string Rendezvous();
  // Returns at once.
  static std::shared_ptr<Mesh> Join(const std::string& address, int rank, int size);

  Mesh(int socket, int rank) : socket_(socket), rank_(rank) {}
  ~Mesh();

  // Whether all ranks have joined.
  bool is_connected() const { return is_connected_; }
  bool is_aborted() const { return is_aborted_; }
  // Whether the hub has gone, and a message is missed for that.
  bool is_broken();
  void Abort();

  void Send(int peer, const std::string& message);
  std::optional<std::string> Receive(int peer);

 private:
  void Listen();

  const int socket_, rank_;
  std::atomic<bool> is_connected_ = false, is_aborted_ = false;
  std::mutex mutex_;
  bool is_closed_ = false, has_missed_ = false;
  std::map<int, std::deque<std::string>> inboxes_;
};

}  // namespace emulator

#endif  // TESTS_EMULATOR_MESH_H_
