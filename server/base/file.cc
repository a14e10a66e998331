#include "server/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace tensord::server {

absl::Status DiskError(std::string_view what) {
  const int cause = errno;
  return OfKind(ErrorKind::kDisk, absl::ErrnoToStatus(cause, absl::StrCat("cannot ", what)));
}

int64_t SpareDiskBytes(const std::filesystem::path& folder, bool leaves_a_tenth) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(folder, error);
  if (error) return 0;
  return static_cast<int64_t>(space.available) -
         (leaves_a_tenth ? static_cast<int64_t>(space.capacity / 10) : 0);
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

absl::StatusOr<std::string> File::ReadText(const std::filesystem::path& path) {
  TD_ASSIGN(const File file, Open(path, O_RDONLY));
  std::string text, piece(4096, '\0');
  // It may be a pipe, which has no size.
  for (ssize_t got = 0; (got = read(file.descriptor_, piece.data(), piece.size())) != 0;) {
    if (got < 0 && errno != EINTR) return DiskError("read the file");
    text.append(piece, 0, std::max<ssize_t>(got, 0));
    if (absl::StrContains(text, '\0'))
      return Invalid("it has zero bytes, as UTF-16 does; save it as UTF-8");
  }
  return std::string(absl::StripPrefix(text, "\xEF\xBB\xBF"));
}

// O_TMPFILE would do it in one step, but not on every file system.
absl::StatusOr<File> File::Nameless(const std::filesystem::path& folder) {
  std::string path = folder / "tensord-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return DiskError("open the file");
  unlink(path.c_str());
  return File(descriptor);
}

absl::Status File::Replace(const std::filesystem::path& path, std::string_view bytes) {
  const std::string draft = path.string() + ".new";
  const absl::Cleanup remover = [&] { unlink(draft.c_str()); };
  TD_ASSIGN(File file, Open(draft, O_WRONLY | O_CREAT | O_TRUNC));
  TD_RETURN_IF_ERROR(file.Append(bytes));
  TD_RETURN_IF_ERROR(file.Sync());
  return std::rename(draft.c_str(), path.c_str()) == 0 ? absl::OkStatus()
                                                       : DiskError("rename a file");
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

int64_t File::size() const {
  struct stat facts = {};
  return fstat(descriptor_, &facts) == 0 ? facts.st_size : 0;
}

int64_t File::disk_bytes() const {
  struct stat facts = {};
  return fstat(descriptor_, &facts) == 0 ? facts.st_blocks * S_BLKSIZE : 0;
}

absl::Status File::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return DiskError("write to the disk");
    if (written > 0) bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status File::Write(int64_t offset, std::string_view bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t written =
        pwrite(descriptor_, &bytes[done], bytes.size() - done, offset + static_cast<int64_t>(done));
    if (written < 0 && errno != EINTR) return DiskError("write to the disk");
    if (written > 0) done += written;
  }
  return absl::OkStatus();
}

absl::Status File::Read(int64_t offset, absl::Span<char> bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t got =
        pread(descriptor_, &bytes[done], bytes.size() - done, offset + static_cast<int64_t>(done));
    if (got == 0) return OfKind(ErrorKind::kDisk, absl::DataLossError("the file is truncated"));
    if (got < 0 && errno != EINTR) return DiskError("read from the disk");
    if (got > 0) done += got;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> File::Read(int64_t offset, int64_t count) const {
  std::string bytes(count, '\0');
  TD_RETURN_IF_ERROR(Read(offset, absl::MakeSpan(bytes)));
  return bytes;
}

absl::Status File::Sync() {
  return fsync(descriptor_) == 0 ? absl::OkStatus() : DiskError("write to the disk");
}

}  // namespace tensord::server
