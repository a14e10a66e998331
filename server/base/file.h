#ifndef SERVER_BASE_FILE_H_
#define SERVER_BASE_FILE_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tensord::server {

// The error for a system call that has just failed. `what` is the action, as in "cannot `what`".
absl::Status DiskError(std::string_view what);

// An open file or folder. Its errors name no path, because clients get to see them.
class File {
 public:
  // Takes the flags of open(2). A new file is for its owner alone.
  static absl::StatusOr<File> Open(const std::filesystem::path& path, int flags);
  static absl::StatusOr<std::string> ReadAll(const std::filesystem::path& path);

  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  int descriptor() const { return descriptor_; }
  int64_t size() const;
  absl::Status Append(std::string_view bytes);
  // Fails unless there are that many. Thread-safe.
  absl::StatusOr<std::string> Read(int64_t offset, int64_t count) const;
  // Returns once the contents are on the disk.
  absl::Status Sync();

 private:
  explicit File(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
};

}  // namespace tensord::server

#endif  // SERVER_BASE_FILE_H_
