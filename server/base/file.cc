#include "server/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "core/base/status.h"

namespace tensord::server {

absl::Status DiskError(std::string_view what) {
  const int cause = errno;
  return OfKind(ErrorKind::kDisk, absl::ErrnoToStatus(cause, absl::StrCat("cannot ", what)));
}

absl::StatusOr<File> File::Open(const std::filesystem::path& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor < 0) return DiskError("open the file");
  return File(descriptor);
}

absl::StatusOr<std::string> File::ReadAll(const std::filesystem::path& path) {
  TD_ASSIGN(const File file, Open(path, O_RDONLY));
  return file.Read(0, file.size());
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

int64_t File::size() const {
  struct stat facts = {};
  return fstat(descriptor_, &facts) == 0 ? facts.st_size : 0;
}

absl::Status File::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return DiskError("write to the disk");
    if (written > 0) bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> File::Read(int64_t offset, int64_t count) const {
  std::string bytes(count, '\0');
  for (int64_t done = 0; done < count;) {
    const ssize_t got = pread(descriptor_, &bytes[done], count - done, offset + done);
    if (got == 0) return OfKind(ErrorKind::kDisk, absl::DataLossError("the file is truncated"));
    if (got < 0 && errno != EINTR) return DiskError("read from the disk");
    if (got > 0) done += got;
  }
  return bytes;
}

absl::Status File::Sync() {
  return fsync(descriptor_) == 0 ? absl::OkStatus() : DiskError("write to the disk");
}

}  // namespace tensord::server
