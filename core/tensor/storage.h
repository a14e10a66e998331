#ifndef CORE_TENSOR_STORAGE_H_
#define CORE_TENSOR_STORAGE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "core/device/account.h"
#include "core/device/device.h"

namespace tensord {

// What becomes of a write to borrowed memory: it is refused, or goes to a copy.
enum class Loan : uint8_t { kReadOnly, kCopyOnWrite };

// A run of bytes on a device, shared by all the tensors that view it.
//
// It gets its memory only when the first kernel that writes it is dispatched, and gives it back
// when the last tensor and the last pending kernel have let go. Kernels in flight do not hold it:
// the allocator is told their events instead.
class Storage {
 public:
  // Its memory comes from `account`, which must outlive it.
  Storage(Account& account, int64_t bytes, int64_t examples, uint64_t serial)
      : account_(account), bytes_(bytes), examples_(examples), serial_(serial) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  Device& device() const { return account_.device(); }
  int64_t bytes() const { return bytes_; }
  // Inside vmap, a new storage has a part for each example.
  int64_t examples() const { return examples_; }
  int64_t example_bytes() const { return bytes_ / examples_; }
  // Storages that a session creates later have higher numbers.
  uint64_t serial() const { return serial_; }

  // Counts in-place writes, so that autograd notices when a value that it saved has changed.
  uint64_t version() const { return version_; }
  void BumpVersion(uint64_t writes = 1) { version_ += writes; }

  // Null until Bind has succeeded.
  std::byte* data() const { return data_; }
  // Gets memory that `stream` may write at once, unless the storage has it already.
  absl::Status Bind(Stream& stream);
  // Undoes that.
  void Unbind();

  // Takes the memory of a storage of the same size, which nothing else will use.
  void Inherit(Storage& dying);
  // Makes `memory` the storage's for good, in place of a block of the allocator. The caller has
  // copied the contents, if there were any, and no kernel is using them.
  absl::Status Adopt(std::shared_ptr<std::byte> memory);
  bool adopted() const { return adopted_ != nullptr; }

  // Gives its block away, to outlive the session. No work may use the storage, now or later.
  std::shared_ptr<std::byte> Donate();
  // Makes a new storage a view of such a block, which counts against no quota and is never written.
  void Borrow(std::shared_ptr<std::byte> memory, Loan loan);
  bool is_borrowed() const { return loan_.has_value(); }
  bool read_only() const { return loan_ == Loan::kReadOnly; }
  // Takes over what `borrower` has borrowed, and leaves that with no memory.
  void TakeLoan(Storage& borrower);

  bool IsIdle() const;
  void AwaitAccesses() const;

  // Makes `stream` wait for the accesses on other streams that a read, or a write, conflicts with.
  void OrderRead(Stream& stream) const;
  void OrderWrite(Stream& stream) const;
  void NoteRead(Event event);
  void NoteWrite(Event event);
  Event last_write() const { return last_write_; }

  // The error that stands in for the contents, if a kernel that they depend on has failed. It is a
  // cell of its own because the outcome of a kernel may be learned after the storage is gone.
  const std::shared_ptr<absl::Status>& poison_cell();
  absl::Status poison() const { return poison_ ? *poison_ : absl::OkStatus(); }

 private:
  Account& account_;
  const int64_t bytes_;
  const int64_t examples_;
  const uint64_t serial_;
  uint64_t version_ = 0;
  std::byte* data_ = nullptr;
  std::shared_ptr<std::byte> adopted_;
  std::optional<Loan> loan_;
  Event last_write_;
  Events accesses_;  // The latest on each stream, from the last write on.
  std::shared_ptr<absl::Status> poison_;
};

}  // namespace tensord

#endif  // CORE_TENSOR_STORAGE_H_
