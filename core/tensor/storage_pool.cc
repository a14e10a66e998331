#include "core/tensor/storage_pool.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/tensor/storage.h"

namespace tensord {
namespace {

// A piece is checksummed while it is in the cache.
constexpr int64_t kPieceBytes = 1 << 20;
// Far enough below zero that no number of pins lifts it.
constexpr int32_t kClaimed = -(1 << 30);

absl::Span<char> Chars(std::byte* data, int64_t bytes) {
  return {reinterpret_cast<char*>(data), static_cast<size_t>(bytes)};
}

std::string_view Text(const std::byte* data, int64_t bytes) {
  return {reinterpret_cast<const char*>(data), static_cast<size_t>(bytes)};
}

absl::Status Lost(const absl::Status& cause) {
  return OfKind(ErrorKind::kDisk,
                absl::DataLossError(
                    absl::StrCat("a tensor that was spilled to disk is lost: ", cause.message())));
}

}  // namespace

StoragePool::Eviction StoragePool::Evict(Tier from, int64_t bytes, Health health, Tier nearest) {
  Eviction done;
  size_t steps = 0;
  {
    absl::MutexLock lock(mutex_);
    steps = 2 * tiers_[static_cast<int>(from)].size();
  }
  while (done.bytes < bytes && done.failure.ok()) {
    Storage* const storage = Claim(from, steps, done.is_busy);
    if (storage == nullptr) break;
    if (storage->IsIdle()) {
      const int64_t start = absl::GetCurrentTimeNanos();
      done.failure = Spill(*storage, nearest, health);
      counters_->nanoseconds += absl::GetCurrentTimeNanos() - start;
      if (done.failure.ok()) done.bytes += storage->bytes();
    } else {
      done.is_busy = true;
    }
    Release(*storage);
  }
  return done;
}

Storage* StoragePool::Claim(Tier from, size_t& steps, bool& is_busy) {
  absl::MutexLock lock(mutex_);
  std::list<Storage*>& tier = tiers_[static_cast<int>(from)];
  while (steps > 0 && !tier.empty()) {
    --steps;
    Storage& storage = *tier.front();
    tier.splice(tier.end(), tier, tier.begin());
    if (storage.was_used_.exchange(false, std::memory_order_relaxed)) continue;
    if (int32_t unpinned = 0; storage.pins_.compare_exchange_strong(unpinned, kClaimed))
      return &storage;
    is_busy = true;
  }
  return nullptr;
}

void StoragePool::Release(Storage& storage) {
  absl::MutexLock lock(mutex_);
  storage.pins_ -= kClaimed;
}

void StoragePool::AwaitRelease(const Storage& storage) {
  auto is_released = [&] { return storage.pins_ > 0; };
  absl::MutexLock lock(mutex_, absl::Condition(&is_released));
}

void StoragePool::Enter(Storage& storage, Tier tier) {
  if (space_ == nullptr || storage.bytes() < kMinSpillBytes) return;
  absl::MutexLock lock(mutex_);
  std::list<Storage*>& list = tiers_[static_cast<int>(tier)];
  storage.place_ = list.insert(list.end(), &storage);
  storage.tier_ = tier;
  bytes_[static_cast<int>(tier)] += storage.bytes();
}

void StoragePool::Leave(Storage& storage) {
  if (!storage.place_) return;
  absl::MutexLock lock(mutex_);
  tiers_[static_cast<int>(storage.tier_)].erase(*std::exchange(storage.place_, std::nullopt));
  bytes_[static_cast<int>(std::exchange(storage.tier_, Tier::kDevice))] -= storage.bytes();
}

void StoragePool::MoveLocked(Storage& storage, Tier tier) {
  const int from = static_cast<int>(std::exchange(storage.tier_, tier)),
            to = static_cast<int>(tier);
  tiers_[to].splice(tiers_[to].end(), tiers_[from], *storage.place_);
  bytes_[from] -= storage.bytes();
  bytes_[to] += storage.bytes();
}

absl::Status StoragePool::Spill(Storage& storage, Tier nearest, Health health) {
  const int64_t bytes = storage.bytes();
  if (storage.tier_ == Tier::kHostCopy) {
    TD_RETURN_IF_ERROR(
        Write(storage.host_copy_, /*is_on_host=*/true, bytes, storage.extent_, health));
    host_.allocator().Free(std::exchange(storage.host_copy_, nullptr), bytes, {}, OwnerId::kDaemon);
  } else {
    // A copy on the host has its extent too, so that it can always make way.
    TD_ASSIGN(storage.extent_.offset, space_->Allocate(bytes));
    absl::Status copied = absl::OkStatus();
    if (nearest == Tier::kHostCopy && !device().is_host())
      copied = CopyToHost(storage, storage.host_copy_);
    if (copied.ok() && storage.host_copy_ == nullptr)
      copied = Write(storage.data_, device().is_host(), bytes, storage.extent_, health);
    if (!copied.ok()) {
      space_->Free(storage.extent_.offset, bytes);
      return copied;
    }
    account_.Vacate(std::exchange(storage.data_, nullptr), bytes);
    storage.accesses_.clear();
    counters_->spilled_bytes += bytes;
  }
  absl::MutexLock lock(mutex_);
  MoveLocked(storage, storage.host_copy_ != nullptr ? Tier::kHostCopy : Tier::kDisk);
  return absl::OkStatus();
}

// Leaves `copy` null if the host has no room.
absl::Status StoragePool::CopyToHost(const Storage& storage, std::byte*& copy) {
  const absl::Status copied = Copy([&](Stream& stream) {
    const absl::StatusOr<Allocator::Grant> grant =
        host_.allocator().Allocate(storage.bytes(), stream, OwnerId::kDaemon);
    if (!grant.ok()) return Event{};
    copy = grant->data;
    return stream.Download(storage.data_, Chars(copy, storage.bytes()));
  });
  if (!copied.ok() && copy != nullptr)
    host_.allocator().Free(std::exchange(copy, nullptr), storage.bytes(), {}, OwnerId::kDaemon);
  return copied;
}

absl::StatusOr<Extent> StoragePool::CopyToDisk(const Storage& storage, Health health) {
  Extent extent;
  TD_ASSIGN(extent.offset, space_->Allocate(storage.bytes()));
  absl::Status written = Write(storage.data_, device().is_host(), storage.bytes(), extent, health);
  if (written.ok()) return extent;
  space_->Free(extent.offset, storage.bytes());
  return written;
}

absl::Status StoragePool::Write(const std::byte* source, bool is_on_host, int64_t bytes,
                                Extent& extent, Health health) {
  absl::crc32c_t checksum{0};
  std::string buffer;
  for (int64_t done = 0; done < bytes; done += kPieceBytes) {
    TD_RETURN_IF_ERROR(health());
    std::string_view piece = Text(source + done, std::min(kPieceBytes, bytes - done));
    if (is_on_host) {
      buffer = piece;  // A client that shares the memory could change it under the checksum.
    } else {
      buffer.resize(piece.size());
      TD_RETURN_IF_ERROR(Copy(
          [&](Stream& stream) { return stream.Download(source + done, absl::MakeSpan(buffer)); }));
    }
    checksum = absl::ExtendCrc32c(checksum, buffer);
    TD_RETURN_IF_ERROR(space_->Write(extent.offset + done, buffer));
  }
  extent.checksum = static_cast<uint32_t>(checksum);
  return absl::OkStatus();
}

absl::Status StoragePool::Restore(Storage& storage, Stream& stream, Health health) {
  const int64_t start = absl::GetCurrentTimeNanos();
  TD_ASSIGN(const Allocator::Grant grant, account_.Occupy(storage.bytes(), stream));
  for (const Event earlier : grant.accesses) earlier.Await();
  if (absl::Status filled = Fill(storage, grant.data, health); !filled.ok()) {
    account_.Vacate(grant.data, storage.bytes());
    return filled;
  }
  Discard(storage);
  storage.data_ = grant.data;
  counters_->restored_bytes += storage.bytes();
  counters_->nanoseconds += absl::GetCurrentTimeNanos() - start;
  absl::MutexLock lock(mutex_);
  MoveLocked(storage, Tier::kDevice);
  return absl::OkStatus();
}

absl::Status StoragePool::Fill(const Storage& storage, std::byte* destination, Health health) {
  absl::crc32c_t checksum{0};
  for (int64_t done = 0; done < storage.bytes(); done += kPieceBytes) {
    TD_RETURN_IF_ERROR(health());
    const int64_t count = std::min(kPieceBytes, storage.bytes() - done);
    std::string buffer(device().is_host() ? 0 : count, '\0');
    const absl::Span<char> piece =
        device().is_host() ? Chars(destination + done, count) : absl::MakeSpan(buffer);
    if (storage.host_copy_ != nullptr) {
      std::memcpy(piece.data(), storage.host_copy_ + done, count);
    } else {
      if (absl::Status read = space_->Read(storage.extent_.offset + done, piece); !read.ok())
        return Lost(read);
      checksum = absl::ExtendCrc32c(checksum, {piece.data(), piece.size()});
    }
    if (buffer.empty()) continue;
    TD_RETURN_IF_ERROR(
        Copy([&](Stream& stream) { return stream.Upload(std::move(buffer), destination + done); }));
  }
  if (storage.host_copy_ != nullptr || static_cast<uint32_t>(checksum) == storage.extent_.checksum)
    return absl::OkStatus();
  return Lost(absl::DataLossError("its checksum is wrong"));
}

void StoragePool::Discard(Storage& storage) {
  if (std::byte* const copy = std::exchange(storage.host_copy_, nullptr))
    host_.allocator().Free(copy, storage.bytes(), {}, OwnerId::kDaemon);
  space_->Free(storage.extent_.offset, storage.bytes());
}

absl::Status StoragePool::Copy(absl::FunctionRef<Event(Stream&)> start) {
  absl::MutexLock lock(copying_);
  if (!stream_ || !stream_->health().ok()) stream_ = device().NewStream();
  start(*stream_).Await();
  return stream_->health();
}

}  // namespace tensord
