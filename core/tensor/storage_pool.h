#ifndef CORE_TENSOR_STORAGE_POOL_H_
#define CORE_TENSOR_STORAGE_POOL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/device/account.h"
#include "core/tensor/spill_space.h"

namespace tensord {

class Storage;

// One session's storages on one device, and the moves that spill and restore them.
//
// Any thread may spill a storage that is not pinned. It claims the storage for that time, and the
// session's next Pin waits. A GPU's storage goes to host memory if there is room, and else to disk.
class StoragePool {
 public:
  enum class Tier : uint8_t { kDevice, kHostCopy, kDisk };
  // A move asks this between pieces, and gives up unless it is OK.
  using Health = absl::FunctionRef<absl::Status()>;

  struct Eviction {
    int64_t bytes = 0;
    bool is_busy = false;  // Whether more could go once kernels have finished.
    absl::Status failure;
  };

  // Without a `space`, nothing is spilled.
  StoragePool(Device& device, int64_t quota, UserAccount* user, Device& host, SpillSpace* space,
              SpillCounters* counters)
      : account_(device, quota, user), host_(host), space_(space), counters_(counters) {}

  Account& account() { return account_; }
  const Account& account() const { return account_; }
  Device& device() const { return account_.device(); }

  // Spills about that much from a tier, what was not used lately first. Thread-safe.
  Eviction Evict(Tier from, int64_t bytes, Health health, Tier nearest = Tier::kHostCopy);
  // The size of the storages that are there and may be moved. Thread-safe.
  int64_t bytes_in(Tier tier) const { return bytes_[static_cast<int>(tier)]; }
  int64_t spilled_bytes() const { return bytes_in(Tier::kHostCopy) + bytes_in(Tier::kDisk); }

  // The rest need the storage pinned.

  // Writes what is in the device's memory to a new extent, and leaves the storage as it is.
  absl::StatusOr<Extent> CopyToDisk(const Storage& storage, Health health);

 private:
  friend class Storage;

  void Enter(Storage& storage, Tier tier);
  void Leave(Storage& storage);
  void AwaitRelease(const Storage& storage);
  absl::Status Restore(Storage& storage, Stream& stream, Health health);
  // Frees what a spilled storage holds.
  void Discard(Storage& storage);

  // Null if none is left that is not pinned. `steps` bounds the search.
  Storage* Claim(Tier from, size_t& steps, bool& is_busy);
  void Release(Storage& storage);
  absl::Status Spill(Storage& storage, Tier nearest, Health health);
  absl::Status CopyToHost(const Storage& storage, std::byte*& copy);
  absl::Status Write(const std::byte* source, bool is_on_host, int64_t bytes, Extent& extent,
                     Health health);
  absl::Status Fill(const Storage& storage, std::byte* destination, Health health);
  void MoveLocked(Storage& storage, Tier tier) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Runs one copy on a stream that no cancellation stops, and waits for it.
  absl::Status Copy(absl::FunctionRef<Event(Stream&)> start);

  Account account_;
  Device& host_;
  SpillSpace* const space_;
  SpillCounters* const counters_;

  absl::Mutex mutex_;
  std::list<Storage*> tiers_[3] ABSL_GUARDED_BY(mutex_);  // Each is the hand of a CLOCK.
  std::atomic<int64_t> bytes_[3] = {};

  absl::Mutex copying_;
  std::unique_ptr<Stream> stream_ ABSL_GUARDED_BY(copying_);
};

}  // namespace tensord

#endif  // CORE_TENSOR_STORAGE_POOL_H_
