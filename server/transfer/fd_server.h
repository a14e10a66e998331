#ifndef SERVER_TRANSFER_FD_SERVER_H_
#define SERVER_TRANSFER_FD_SERVER_H_

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/transfer/memory_file.h"

namespace tensord::server {

// Passes the descriptors of memory files to clients, over a socket of its own, as gRPC cannot. A
// client never names a file: it shows the ticket that its session was given. Thread-safe.
class FdServer {
 public:
  static absl::StatusOr<std::unique_ptr<FdServer>> Listen(const std::string& path);
  ~FdServer();

  // Returns a ticket that nobody can guess.
  std::string Offer(const std::shared_ptr<MemoryFile>& file);

 private:
  struct Offered {
    std::string ticket;
    std::weak_ptr<MemoryFile> file;
  };

  FdServer(std::string path, int listener);

  void Serve();
  void Answer(int client);
  // -1 if there is no such offer.
  int Redeem(std::string_view ticket);

  const std::string path_;
  const int listener_;
  absl::Mutex mutex_;
  std::deque<Offered> offers_ ABSL_GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace tensord::server

#endif  // SERVER_TRANSFER_FD_SERVER_H_
