#include "core/device/allocator.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/base/status.h"

namespace tensord {
namespace {

// Keeping more of one size in order would make freeing very many slow.
constexpr ptrdiff_t kSortedBlocks = 256;

// Eight sizes to each doubling, so that a block is at most an eighth too large.
int64_t BlockSize(int64_t bytes) {
  const int64_t step = std::max<int64_t>(64, std::bit_floor<uint64_t>(bytes) / 8);
  return (std::max<int64_t>(bytes, 1) + step - 1) / step * step;
}

void DropReached(Events& events) {
  events.erase(std::remove_if(events.begin(), events.end(), [](Event e) { return e.Reached(); }),
               events.end());
}

}  // namespace

Allocator::Allocator(std::unique_ptr<MemorySource> source, int64_t capacity, Choice choice)
    : source_(std::move(source)), capacity_(capacity), choice_(choice) {}

Allocator::~Allocator() {
  absl::MutexLock lock(mutex_);
  ReleaseIf([](Block&) { return true; });
}

absl::StatusOr<Allocator::Grant> Allocator::Allocate(int64_t bytes, Stream& stream, OwnerId owner) {
  const int64_t size = BlockSize(bytes);
  absl::ReleasableMutexLock lock(mutex_);
  std::optional<Grant> grant = Reuse(size, stream, owner);
  const bool fresh = !grant;
  if (fresh) grant = Grant{Acquire(size)};
  if (grant->data == nullptr) return OutOfMemory(bytes);
  live_ += bytes;
  lock.Release();
  // Kernels write all of their output, but not one that fails or is cancelled.
  if (absl::Status cleared =
          grant->recycled ? absl::OkStatus() : source_->Clear(grant->data, size, fresh);
      !cleared.ok()) {
    Free(grant->data, bytes, {}, OwnerId::kDaemon);
    return cleared;
  }
  return *std::move(grant);
}

absl::Status Allocator::OutOfMemory(int64_t bytes) const {
  return Exhausted("out of memory: ", bytes,
                   " bytes were asked for, and all sessions already take ", reserved_ - cached_,
                   " of the device's ", capacity_);
}

void Allocator::Free(std::byte* data, int64_t bytes, Events accesses, OwnerId owner) {
  const int64_t size = BlockSize(bytes);
  absl::MutexLock lock(mutex_);
  std::vector<Block>& blocks = cache_[size];
  auto place = blocks.end();
  const auto limit =
      place - std::min(std::ssize(blocks), choice_ == Choice::kLowest ? kSortedBlocks : 0);
  while (place != limit && std::prev(place)->data < data) --place;
  blocks.insert(place, {data, std::move(accesses), owner});
  live_ -= bytes;
  cached_ += size;
}

std::shared_ptr<std::byte> Allocator::Keep(std::byte* data, int64_t bytes) {
  return {data, [this, bytes](std::byte* block) { Free(block, bytes, {}, OwnerId::kDaemon); }};
}

absl::Status Allocator::Reserve(int64_t bytes) {
  absl::MutexLock lock(mutex_);
  if (bytes > capacity_ - reserved_) ReleaseIf([](Block&) { return true; });
  if (bytes > capacity_ - reserved_) return OutOfMemory(bytes);
  reserved_ += bytes;
  return absl::OkStatus();
}

void Allocator::Unreserve(int64_t bytes) {
  absl::MutexLock lock(mutex_);
  reserved_ -= bytes;
}

absl::Status Allocator::Charge(int64_t bytes) {
  TD_RETURN_IF_ERROR(Reserve(bytes));
  absl::MutexLock lock(mutex_);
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
  absl::MutexLock lock(mutex_);
  return ReleaseIf([](Block& block) { return std::exchange(block.idle, true); });
}

void Allocator::Forget(const Stream& stream) {
  absl::MutexLock lock(mutex_);
  for (auto& [size, blocks] : cache_) {
    for (Block& block : blocks) {
      std::replace_if(
          block.accesses.begin(), block.accesses.end(),
          [&](Event event) { return event.stream == &stream; }, Event{});
    }
  }
}

int64_t Allocator::live_bytes() const {
  absl::MutexLock lock(mutex_);
  return live_;
}

int64_t Allocator::reserved_bytes() const {
  absl::MutexLock lock(mutex_);
  return reserved_;
}

std::optional<Allocator::Grant> Allocator::Reuse(int64_t size, Stream& stream, OwnerId owner) {
  const auto found = cache_.find(size);
  if (found == cache_.end()) return std::nullopt;
  std::vector<Block>& blocks = found->second;
  auto usable = [&](Event event) { return event.stream == &stream || event.Reached(); };
  for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
    if (!std::all_of(block->accesses.begin(), block->accesses.end(), usable)) continue;
    Grant grant{.data = block->data, .recycled = block->owner == owner};
    // The other streams' events have passed, and those streams may be gone before the new owner.
    for (Event event : block->accesses) {
      if (event.stream == &stream) grant.accesses.push_back(event);
    }
    blocks.erase(std::next(block).base());
    cached_ -= size;
    return grant;
  }
  return std::nullopt;
}

std::byte* Allocator::Acquire(int64_t size) {
  auto release_all = [](Block&) { return true; };
  // Ever-changing sizes would otherwise fill the device with blocks that nobody asks for again.
  if (cached_ > capacity_ / 4) ReleaseIf(release_all);
  auto acquire = [&, this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return size <= capacity_ - reserved_ ? source_->Acquire(size) : nullptr;
  };
  std::byte* data = acquire();
  if (data == nullptr) {
    ReleaseIf(release_all);
    data = acquire();
  }
  if (data != nullptr) reserved_ += size;
  return data;
}

int64_t Allocator::ReleaseIf(absl::FunctionRef<bool(Block&)> wanted) {
  int64_t released = 0;
  for (auto& [size, blocks] : cache_) {
    std::erase_if(blocks, [&](Block& block) {
      DropReached(block.accesses);
      if (!block.accesses.empty() || !wanted(block)) return false;
      source_->Release(block.data, size);
      released += size;
      return true;
    });
  }
  cached_ -= released;
  reserved_ -= released;
  return released;
}

}  // namespace tensord
