#include "core/device/allocator.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/base/status.h"
#include "core/device/events.h"
#include "core/device/segment_pool.h"

namespace tensord {
namespace {

// Keeping more of one size in order would make freeing very many slow.
constexpr ptrdiff_t kSortedBlocks = 256;

// A block that lives long keeps its whole segment from being released. So until memory is short,
// none is cut from a piece that is more than this many times its size.
constexpr int64_t kMaxSplitRatio = 16;

// Eight sizes to each doubling, so that a block is at most an eighth too large.
int64_t BlockSize(int64_t bytes) {
  const int64_t step = std::max<int64_t>(64, std::bit_floor<uint64_t>(bytes) / 8);
  return (std::max<int64_t>(bytes, 1) + step - 1) / step * step;
}

}  // namespace

Allocator::Allocator(std::unique_ptr<MemorySource> source, int64_t capacity, Choice choice)
    : source_(std::move(source)),
      capacity_(capacity),
      choice_(choice),
      segments_(std::make_unique<SegmentPool>()) {}

Allocator::~Allocator() {
  absl::MutexLock lock(mutex_);
  ReleaseAll();
}

absl::StatusOr<Allocator::Grant> Allocator::Allocate(int64_t bytes, Stream& stream, OwnerId owner) {
  const int64_t size = SizeFor(bytes);
  const bool is_cut = IsCutFromSegment(bytes);
  absl::ReleasableMutexLock lock(mutex_);
  segments_idle_ &= !is_cut;
  std::optional<Grant> grant = is_cut ? segments_->Take(size, kMaxSplitRatio * size, stream, owner)
                                      : Reuse(size, stream, owner);
  std::byte* const fresh = grant ? nullptr : Acquire(size);
  if (fresh != nullptr) grant = Grant{fresh};
  if (fresh != nullptr && is_cut) segments_->AddInUse(fresh, size);
  if (!grant && is_cut) grant = segments_->Take(size, capacity_, stream, owner);
  if (!grant) return OutOfMemory(bytes);
  live_ += bytes;
  lock.Release();
  // Kernels write all of their output, but not one that fails or is cancelled.
  if (absl::Status cleared =
          grant->recycled ? absl::OkStatus() : source_->Clear(grant->data, size, fresh != nullptr);
      !cleared.ok()) {
    Free(grant->data, bytes, {}, OwnerId::kDaemon);
    return cleared;
  }
  return *std::move(grant);
}

absl::Status Allocator::OutOfMemory(int64_t bytes) const {
  return Exhausted(
      "out of memory: ", bytes, " bytes were asked for, and all sessions already take ",
      capacity_ - room() - cached_ - segments_->free_bytes(), " of the device's ", capacity_);
}

void Allocator::Free(std::byte* data, int64_t bytes, Events accesses, OwnerId owner) {
  const int64_t size = SizeFor(bytes);
  absl::MutexLock lock(mutex_);
  live_ -= bytes;
  if (IsCutFromSegment(bytes)) return segments_->Return(data, std::move(accesses), owner);
  std::vector<Block>& blocks = cache_[size];
  auto place = blocks.end();
  const auto limit =
      place - std::min(std::ssize(blocks), choice_ == Choice::kBestFit ? kSortedBlocks : 0);
  while (place != limit && std::prev(place)->data < data) --place;
  blocks.insert(place, {data, std::move(accesses), owner});
  cached_ += size;
}

std::shared_ptr<std::byte> Allocator::Keep(std::byte* data, int64_t bytes) {
  return {data, [this, bytes](std::byte* block) { Free(block, bytes, {}, OwnerId::kDaemon); }};
}

absl::Status Allocator::Count(int64_t bytes) {
  if (bytes > room()) ReleaseAll();
  if (bytes > room()) return OutOfMemory(bytes);
  reserved_ += bytes;
  return absl::OkStatus();
}

absl::Status Allocator::Reserve(int64_t bytes) {
  absl::MutexLock lock(mutex_);
  TD_RETURN_IF_ERROR(Count(bytes));
  overhead_ += bytes;
  return absl::OkStatus();
}

void Allocator::Unreserve(int64_t bytes) {
  absl::MutexLock lock(mutex_);
  reserved_ -= bytes;
  overhead_ -= bytes;
}

absl::Status Allocator::Charge(int64_t bytes) {
  absl::MutexLock lock(mutex_);
  TD_RETURN_IF_ERROR(Count(bytes));
  live_ += bytes;
  return absl::OkStatus();
}

void Allocator::Refund(int64_t bytes) {
  absl::MutexLock lock(mutex_);
  live_ -= bytes;
  reserved_ -= bytes;
}

void Allocator::ReleaseKeepingCharge(std::byte* data, int64_t bytes) {
  absl::MutexLock lock(mutex_);
  source_->Release(data, BlockSize(bytes));
  reserved_ -= BlockSize(bytes) - bytes;
}

int64_t Allocator::ReleaseIdle() {
  absl::ReleasableMutexLock lock(mutex_);
  // While segments are in use, a loop is running, whose small sizes may vary and come back.
  if (!std::exchange(segments_idle_, true)) return 0;
  const int64_t segments = ReleaseSegments();
  const Blocks idle = TakeIf([](Block& block) { return std::exchange(block.idle, true); });
  lock.Release();  // There may be millions, after the end of a session.
  return segments + Release(idle);
}

void Allocator::Reconcile() {
  absl::ReleasableMutexLock lock(mutex_);
  const int64_t overhead = overhead_;
  lock.Release();
  const int64_t excess = source_->Excess(overhead);
  absl::MutexLock relock(mutex_);
  excess_ = excess;
}

bool Allocator::AwaitsStreams() const {
  absl::MutexLock lock(mutex_);
  return cached_ > 0 || segments_->AwaitsStreams();
}

void Allocator::Forget(const Stream& stream) {
  absl::MutexLock lock(mutex_);
  for (auto& [size, blocks] : cache_) {
    for (Block& block : blocks) DropEventsOf(stream, block.accesses);
  }
  segments_->Forget(stream);
}

int64_t Allocator::live_bytes() const {
  absl::MutexLock lock(mutex_);
  return live_;
}

int64_t Allocator::reserved_bytes() const {
  absl::MutexLock lock(mutex_);
  return reserved_;
}

bool Allocator::IsCutFromSegment(int64_t bytes) const {
  return choice_ == Choice::kBestFit && bytes >= SegmentPool::kMinBytes;
}

int64_t Allocator::SizeFor(int64_t bytes) const {
  constexpr int64_t kStep = SegmentPool::kGranule;
  return IsCutFromSegment(bytes) ? (bytes + kStep - 1) / kStep * kStep : BlockSize(bytes);
}

std::optional<Allocator::Grant> Allocator::Reuse(int64_t size, Stream& stream, OwnerId owner) {
  const auto found = cache_.find(size);
  if (found == cache_.end()) return std::nullopt;
  std::vector<Block>& blocks = found->second;
  for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
    std::optional<Events> pending = PendingOn(stream, block->accesses);
    if (!pending) continue;
    Grant grant{block->data, *std::move(pending), block->owner == owner};
    blocks.erase(std::next(block).base());
    cached_ -= size;
    return grant;
  }
  return std::nullopt;
}

std::byte* Allocator::Acquire(int64_t size) {
  // Ever-changing sizes would otherwise fill the device with blocks that nobody asks for again.
  if (cached_ > capacity_ / 4) ReleaseCached();
  auto acquire = [&, this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return size <= room() ? source_->Acquire(size) : nullptr;
  };
  std::byte* data = acquire();
  if (data == nullptr) {
    ReleaseAll();
    data = acquire();
  }
  if (data != nullptr) reserved_ += size;
  return data;
}

Allocator::Blocks Allocator::TakeIf(absl::FunctionRef<bool(Block&)> wanted) {
  Blocks taken;
  for (auto& [size, blocks] : cache_) {
    const size_t count = std::erase_if(blocks, [&](Block& block) {
      DropReached(block.accesses);
      if (!block.accesses.empty() || !wanted(block)) return false;
      taken.emplace_back(block.data, size);
      return true;
    });
    if (blocks.empty()) blocks.shrink_to_fit();
    cached_ -= static_cast<int64_t>(count) * size;
    reserved_ -= static_cast<int64_t>(count) * size;
  }
  return taken;
}

int64_t Allocator::Release(const Blocks& blocks) {
  int64_t released = 0;
  for (const auto& [data, size] : blocks) {
    source_->Release(data, size);
    released += size;
  }
  return released;
}

void Allocator::ReleaseCached() {
  Release(TakeIf([](Block&) { return true; }));
}

int64_t Allocator::ReleaseSegments() {
  const int64_t released = segments_->ReleaseFree(*source_);
  reserved_ -= released;
  return released;
}

void Allocator::ReleaseAll() {
  ReleaseCached();
  ReleaseSegments();
}

}  // namespace tensord
