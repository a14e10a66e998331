#ifndef CORE_TENSOR_STORAGE_H_
#define CORE_TENSOR_STORAGE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "core/device/device.h"
#include "core/tensor/outcome.h"
#include "core/tensor/storage_pool.h"

namespace tensord {

// What becomes of a write to borrowed memory: it is refused, or goes to a copy.
enum class Loan : uint8_t { kReadOnly, kCopyOnWrite };

// A run of bytes on a device, shared by all the tensors that view it.
//
// It gets its memory only when the first kernel that writes it is dispatched, and gives it back
// when the last tensor and the last pending kernel have let go. Kernels in flight do not hold it:
// the allocator is told their events instead. In between it may be spilled, unless it is pinned.
class Storage {
 public:
  // `pool` must outlive it.
  Storage(StoragePool& pool, int64_t bytes, int64_t examples, uint64_t serial)
      : pool_(pool), bytes_(bytes), examples_(examples), serial_(serial) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  StoragePool& pool() const { return pool_; }
  Device& device() const { return pool_.device(); }
  int64_t bytes() const { return bytes_; }
  // Inside vmap, a new storage has a part for each example.
  int64_t examples() const { return examples_; }
  int64_t example_bytes() const { return bytes_ / examples_; }
  // Storages that a session creates later have higher numbers.
  uint64_t serial() const { return serial_; }

  // Counts in-place writes, so that autograd notices when a value that it saved has changed.
  uint64_t version() const { return version_; }
  void BumpVersion(uint64_t writes = 1) { version_ += writes; }
  // Whether its elements are only there to be overwritten, and have not been yet.
  bool is_blank() const { return is_blank_ && version_ == 0; }
  void MarkBlank() { is_blank_ = true; }

  // Whether it has memory, or contents that are spilled.
  bool is_bound() const { return is_bound_; }
  bool adopted() const { return adopted_ != nullptr; }
  bool is_borrowed() const { return is_borrowed_; }
  bool read_only() const { return read_only_; }
  void MakeReadOnly() { read_only_ = true; }
  Event last_write() const { return last_write_; }

  const SharedOutcome& outcome() const { return outcome_; }
  void set_outcome(SharedOutcome outcome) { outcome_ = std::move(outcome); }
  // The error that stands in for the contents, if work that they depend on is known to have failed.
  absl::Status poison() const { return outcome_ ? outcome_->error : absl::OkStatus(); }

  // Makes a new storage a view of a block that counts against no quota and is never written.
  void Borrow(std::shared_ptr<std::byte> memory, Loan loan);
  // Makes a new storage one that is spilled there.
  void AdoptExtent(Extent extent);

  // Keeps it where it is. Pins nest, and all that follows needs one.
  void Pin() {
    if (bytes_ < kMinSpillBytes) return;
    if (pins_.fetch_add(1, std::memory_order_acquire) < 0) pool_.AwaitRelease(*this);
    was_used_.store(true, std::memory_order_relaxed);
  }
  void Unpin() {
    if (bytes_ >= kMinSpillBytes) pins_.fetch_sub(1, std::memory_order_release);
  }

  // Null until Bind has succeeded, and while it is spilled.
  std::byte* data() const { return data_; }
  bool is_spilled() const { return tier_ != StoragePool::Tier::kDevice; }
  // Set if the contents are on the disk alone.
  std::optional<Extent> extent() const;

  // Gets memory that `stream` may write at once, unless the storage has it already. Contents that
  // were spilled are back when it returns. If they are lost, so is the storage: it is poisoned.
  absl::Status Bind(Stream& stream, StoragePool::Health health);
  // Drops the memory and the contents.
  void Unbind();

  // Takes the memory of a storage of the same size, which nothing else will use.
  void Inherit(Storage& dying);
  // Makes `memory` the storage's for good, in place of a block of the allocator. The caller has
  // copied the contents, if there were any, and no kernel is using them.
  absl::Status Adopt(std::shared_ptr<std::byte> memory);
  // Gives its block away, to outlive the session. No work may use the storage, now or later.
  std::shared_ptr<std::byte> Donate();
  // Takes over what `borrower` has borrowed, and leaves that with no memory.
  void TakeLoan(Storage& borrower);

  bool IsIdle() const;
  void AwaitAccesses() const;

  // Makes `stream` wait for the accesses on other streams that a read, or a write, conflicts with.
  void OrderRead(Stream& stream) const;
  void OrderWrite(Stream& stream) const;
  void NoteRead(Event event);
  void NoteWrite(Event event);

 private:
  friend class StoragePool;

  void TakeMemory(Storage& other);

  StoragePool& pool_;
  const int64_t bytes_;
  const int64_t examples_;
  const uint64_t serial_;
  uint64_t version_ = 0;
  std::shared_ptr<std::byte> adopted_;
  Event last_write_;
  SharedOutcome outcome_;
  std::optional<std::list<Storage*>::iterator> place_;  // In its pool, if it may be spilled.
  bool is_bound_ = false, is_borrowed_ = false, read_only_ = false, is_blank_ = false;

  std::atomic<bool> was_used_ = false;  // Since the pool last looked.
  std::atomic<int32_t> pins_ = 0;       // Negative while the pool has claimed it.
  // The pool changes these while it has.
  StoragePool::Tier tier_ = StoragePool::Tier::kDevice;
  std::byte* data_ = nullptr;
  Events accesses_;  // The latest on each stream, from the last write on.
  std::byte* host_copy_ = nullptr;
  Extent extent_;
};

// Pins some storages for as long as it lives, but for the time between Release and Acquire.
class Pins {
 public:
  Pins() = default;
  explicit Pins(Storage& storage) { Add(storage); }
  Pins(const Pins&) = delete;
  Pins& operator=(const Pins&) = delete;
  ~Pins() { Release(); }

  void Add(Storage& storage) {
    if (storage.bytes() < kMinSpillBytes) return;
    storage.Pin();
    storages_.push_back(&storage);
  }
  void Release();
  void Acquire();

  // How much of its device's memory they keep `pool` from spilling.
  int64_t BytesIn(const StoragePool& pool) const;

 private:
  absl::InlinedVector<Storage*, 8> storages_;
  bool is_held_ = true;
};

}  // namespace tensord

#endif  // CORE_TENSOR_STORAGE_H_
