#ifndef SERVER_BASE_FILE_H_
#define SERVER_BASE_FILE_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tensord::server {

// The error for a system call that has just failed. `what` is the action, as in "cannot `what`".
absl::Status DiskError(std::string_view what);

// What may still be written to the disk of `folder`.
int64_t SpareDiskBytes(const std::filesystem::path& folder, bool leaves_a_tenth);

// An open file or folder. Its errors name no path, because clients get to see them.
class File {
 public:
  // Takes the flags of open(2). A new file is for its owner alone.
  static absl::StatusOr<File> Open(const std::filesystem::path& path, int flags);
  static absl::StatusOr<std::string> ReadAll(const std::filesystem::path& path);
  // For what people write in an editor. It drops a byte order mark, and refuses UTF-16.
  static absl::StatusOr<std::string> ReadText(const std::filesystem::path& path);
  // A file on the disk of `folder` that goes when it is closed.
  static absl::StatusOr<File> Nameless(const std::filesystem::path& folder);
  // Syncs PATH.new and renames it, so that a crash leaves the old contents or the new.
  static absl::Status Replace(const std::filesystem::path& path, std::string_view bytes);

  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  int descriptor() const { return descriptor_; }
  int64_t size() const;
  int64_t disk_bytes() const;  // Without its holes.
  absl::Status Append(std::string_view bytes);
  // These three are thread-safe. A read fails unless there are that many bytes.
  absl::Status Write(int64_t offset, std::string_view bytes);
  absl::Status Read(int64_t offset, absl::Span<char> bytes) const;
  absl::StatusOr<std::string> Read(int64_t offset, int64_t count) const;
  // Returns once the contents are on the disk.
  absl::Status Sync();

 private:
  explicit File(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
};

}  // namespace tensord::server

#endif  // SERVER_BASE_FILE_H_
