#include "server/spill/spill_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "absl/time/clock.h"
#include "core/base/status.h"

namespace tensord::server {
namespace {

constexpr int64_t kPageBytes = 4096;
constexpr absl::Duration kPause = absl::Milliseconds(500);

int64_t WholePages(int64_t bytes) { return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes; }

// Few sizes, so that extents are reused. The rest of one is a hole, and takes no disk.
int64_t SlotFor(int64_t bytes) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max(bytes, kPageBytes)));
}

}  // namespace

absl::StatusOr<std::shared_ptr<SpillFile>> SpillFile::Reopen(SpillFolder& folder,
                                                             std::string stem) {
  auto reopened = std::make_shared<SpillFile>(folder, std::move(stem));
  TD_ASSIGN(File file, File::Open(reopened->Path(), O_RDWR));
  absl::MutexLock lock(reopened->mutex_);
  // The last slot may reach beyond the last write.
  reopened->frozen_end_ = reopened->end_ = 2 * WholePages(file.size());
  reopened->Count(reopened->frozen_claim_ = file.disk_bytes());
  reopened->file_ = std::move(file);
  return reopened;
}

SpillFile::~SpillFile() {
  absl::MutexLock lock(mutex_);
  Count(-claimed_);
  stale_.clear();
  if (file_ && folder_.lasts() && !is_kept_) unlink(Path().c_str());
}

absl::StatusOr<int64_t> SpillFile::Allocate(int64_t bytes) {
  TD_RETURN_IF_ERROR(folder_.Claim(WholePages(bytes)));
  absl::MutexLock lock(mutex_);
  claimed_ += WholePages(bytes);
  std::vector<int64_t>& slots = free_[SlotFor(bytes)];
  if (slots.empty()) return std::exchange(end_, end_ + SlotFor(bytes));
  const int64_t offset = slots.back();
  slots.pop_back();
  if (const auto stale = stale_.extract(offset)) {
    stale_bytes_ -= stale.mapped();
    Punch(offset + WholePages(bytes), stale.mapped() - WholePages(bytes));
  }
  return offset;
}

void SpillFile::Free(int64_t offset, int64_t bytes) {
  absl::MutexLock lock(mutex_);
  if (offset < frozen_end_) return;
  Count(-WholePages(bytes));
  free_[SlotFor(bytes)].push_back(offset);
  if (stale_bytes_ + bytes > SpareDiskBytes(folder_.path(), /*leaves_a_tenth=*/true) / 8)
    return Punch(offset, WholePages(bytes));
  stale_bytes_ += stale_[offset] = WholePages(bytes);
  last_freed_ = absl::Now();
  if (!std::exchange(is_sweeping_, true))
    sweeper_ = std::async(std::launch::async, &SpillFile::Sweep, this);
}

void SpillFile::Sweep() {
  auto is_clean = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stale_.empty(); };
  while (true) {
    absl::MutexLock lock(mutex_);
    is_sweeping_ = !mutex_.AwaitWithDeadline(absl::Condition(&is_clean), last_freed_ + kPause);
    if (!is_sweeping_) return;
    if (absl::Now() >= last_freed_ + kPause) PunchStale();
  }
}

void SpillFile::PunchStale() {
  const auto stale = stale_.extract(stale_.begin());
  stale_bytes_ -= stale.mapped();
  Punch(stale.key(), stale.mapped());
}

absl::Status SpillFile::Write(int64_t offset, std::string_view bytes) {
  TD_RETURN_IF_ERROR(folder_.MakeDiskRoom(std::ssize(bytes)));
  TD_ASSIGN(File* const file, Opened());
  return file->Write(offset, bytes);
}

absl::Status SpillFile::Read(int64_t offset, absl::Span<char> bytes) {
  TD_ASSIGN(const File* const file, Opened());
  return file->Read(offset, bytes);
}

std::shared_ptr<SpillFile> SpillFile::Freeze() {
  auto frozen = std::make_shared<SpillFile>(folder_, stem_);
  absl::MutexLock lock(mutex_), other(frozen->mutex_);
  while (!stale_.empty()) PunchStale();
  frozen->file_ = std::exchange(file_, std::nullopt);
  frozen->frozen_end_ = frozen->end_ = frozen_end_ = end_;
  frozen->frozen_claim_ = frozen->claimed_ = std::exchange(claimed_, 0);
  return frozen;
}

void SpillFile::Thaw(const std::map<int64_t, int64_t>& kept) {
  absl::MutexLock lock(mutex_);
  Count(-std::exchange(frozen_claim_, 0));
  int64_t gap = 0, last_slot_end = 0;
  for (const auto [offset, bytes] : kept) {
    Punch(gap, offset - gap);
    Count(WholePages(bytes));
    gap = offset + WholePages(bytes);
    last_slot_end = offset + SlotFor(bytes);
  }
  Punch(gap, frozen_end_ - gap);
  if (std::exchange(frozen_end_, 0) == end_) end_ = last_slot_end;
}

absl::Status SpillFile::Sync() {
  TD_ASSIGN(File* const file, Opened());
  return file->Sync();
}

int64_t SpillFile::size() {
  absl::MutexLock lock(mutex_);
  return file_ ? file_->size() : 0;
}

void SpillFile::Keep() {
  absl::MutexLock lock(mutex_);
  is_kept_ = true;
}

absl::StatusOr<File*> SpillFile::Opened() {
  absl::MutexLock lock(mutex_);
  if (!file_) {
    TD_ASSIGN(file_, folder_.Create(Path().filename().string()));
  }
  return &*file_;
}

// A file system without holes keeps the space until the slot is reused.
void SpillFile::Punch(int64_t offset, int64_t bytes) {
  if (file_ && bytes > 0)
    fallocate(file_->descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, bytes);
}

void SpillFile::Count(int64_t bytes) {
  claimed_ += bytes;
  folder_.Count(bytes);
}

}  // namespace tensord::server
