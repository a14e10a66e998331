#ifndef SERVER_TRANSFER_MEMORY_FILE_H_
#define SERVER_TRANSFER_MEMORY_FILE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "core/tensor/storage.h"

namespace tensord::server {

// A memfd that holds one storage. It is sealed at its size, so a client that has it can change the
// bytes, but can never make an access to them fault.
class MemoryFile {
 public:
  // Moves a host storage that no kernel is using into a new file, which lives as long as it is
  // used.
  static absl::StatusOr<std::shared_ptr<MemoryFile>> TakeOver(Storage& storage);

  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  // The caller must close it. -1 after the first call: a descriptor kept for each file would run
  // out.
  int ReleaseDescriptor() { return descriptor_.exchange(-1); }

 private:
  explicit MemoryFile(int64_t bytes);

  absl::Status Open();
  void MoveIn(std::byte* source);

  const int64_t bytes_;
  std::atomic<int> descriptor_ = -1;
  std::byte* data_ = nullptr;
};

}  // namespace tensord::server

#endif  // SERVER_TRANSFER_MEMORY_FILE_H_
