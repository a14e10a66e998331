#include "server/transfer/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/base/status.h"

namespace tensord::server {
namespace {

// Half of the mappings that Linux allows a process by default.
constexpr int kMaxFiles = 32768;
constexpr int64_t kMoveBytes = 16 << 20;

std::atomic<int> files = 0;

}  // namespace

absl::StatusOr<std::shared_ptr<MemoryFile>> MemoryFile::TakeOver(Storage& storage) {
  std::shared_ptr<MemoryFile> file(new MemoryFile(storage.bytes()));
  TD_RETURN_IF_ERROR(file->Open());
  if (storage.data() != nullptr) file->MoveIn(storage.data());
  TD_RETURN_IF_ERROR(storage.Adopt({file, file->data_}));
  return file;
}

MemoryFile::MemoryFile(int64_t bytes) : bytes_(bytes) { ++files; }

MemoryFile::~MemoryFile() {
  if (data_ != nullptr) munmap(data_, bytes_);
  if (descriptor_ >= 0) close(descriptor_);
  --files;
}

absl::Status MemoryFile::Open() {
  if (files > kMaxFiles) {
    return absl::ResourceExhaustedError(
        absl::StrCat("share: ", kMaxFiles,
                     " storages are shared already; keep copies of arrays, and drop the arrays"));
  }
  descriptor_ = memfd_create("tensord", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  void* data = MAP_FAILED;
  if (descriptor_ >= 0 && ftruncate(descriptor_, bytes_) == 0 &&
      fcntl(descriptor_, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
    data = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
  }
  if (data == MAP_FAILED) return absl::ErrnoToStatus(errno, "share: cannot make a memory file");
  data_ = static_cast<std::byte*>(data);
  return absl::OkStatus();
}

// Each piece's pages are given up once it is copied, so that the storage is never there twice.
void MemoryFile::MoveIn(std::byte* source) {
  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  for (int64_t done = 0; done < bytes_; done += kMoveBytes) {
    const int64_t count = std::min(kMoveBytes, bytes_ - done);
    // Writing to the file spares a page fault for each page.
    if (pwrite(descriptor_, source + done, count, done) != count)
      std::memcpy(data_ + done, source + done, count);
    if (count == kMoveBytes && reinterpret_cast<uintptr_t>(source) % page == 0)
      madvise(source + done, count, MADV_DONTNEED);
  }
}

}  // namespace tensord::server
