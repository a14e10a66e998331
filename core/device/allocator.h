#ifndef CORE_DEVICE_ALLOCATOR_H_
#define CORE_DEVICE_ALLOCATOR_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/device/stream.h"

namespace tensord {

// Where an Allocator gets a device's memory from.
class MemorySource {
 public:
  virtual ~MemorySource() = default;

  // Returns memory aligned to 64 bytes, or null.
  virtual std::byte* Acquire(int64_t bytes) = 0;
  virtual void Release(std::byte* data, int64_t bytes) = 0;
  // Returns once a block holds zeros. `fresh` says that it has not been used since Acquire.
  virtual absl::Status Clear(std::byte* data, int64_t bytes, bool fresh) = 0;
  // How much more it holds than its blocks and `overhead` explain, such as holes in a heap.
  virtual int64_t Excess(int64_t /*overhead*/) { return 0; }
  // Gives free memory back to the system.
  virtual void Trim() {}
};

// Identifies the session that a block of memory belongs to.
enum class OwnerId : uint64_t { kDaemon };

class SegmentPool;

// Keeps freed blocks for reuse, because fresh pages cost more than most kernels do. Reuse is
// stream-ordered: a block whose last kernels are still queued goes at once to their own stream, and
// to another only after them. An owner finds only zeros and its own bytes in a block. Thread-safe.
class Allocator {
 public:
  struct Grant {
    std::byte* data;
    Events accesses;        // Earlier uses of the block that the asking stream has yet to finish.
    bool recycled = false;  // Whether the same owner had it last.
  };

  // Which free memory to hand out.
  enum class Choice : uint8_t {
    // The block of that size that was freed last, as it is likeliest to be in the processor's
    // cache.
    kLatest,
    // The lowest small block, so that a steady loop gets the same addresses in each turn. A large
    // one is cut from a SegmentPool, so that a loop whose sizes vary settles too.
    kBestFit,
  };

  // Never holds more than `capacity` bytes of `source`.
  Allocator(std::unique_ptr<MemorySource> source, int64_t capacity,
            Choice choice = Choice::kLatest);
  ~Allocator();

  OwnerId NewOwnerId() { return OwnerId{++owners_}; }

  // Waits for no stream. If it fails, it may succeed once queued work is done with freed blocks.
  absl::StatusOr<Grant> Allocate(int64_t bytes, Stream& stream, OwnerId owner);
  // Takes back `bytes` from Allocate. Work on them may go on until `accesses` are reached.
  void Free(std::byte* data, int64_t bytes, Events accesses, OwnerId owner);
  // Frees a block from Allocate when the last pointer goes, by when all work on it must be over.
  std::shared_ptr<std::byte> Keep(std::byte* data, int64_t bytes);

  // Counts memory that is no tensor's against the capacity, and takes it off again.
  absl::Status Reserve(int64_t bytes);
  void Unreserve(int64_t bytes);
  // Likewise for a tensor's memory that comes from elsewhere.
  absl::Status Charge(int64_t bytes);
  void Refund(int64_t bytes);
  // Releases a block from Allocate that no work uses. Its bytes stay counted, as by Charge. This
  // needs Choice::kLatest.
  void ReleaseKeepingCharge(std::byte* data, int64_t bytes);

  // Call this periodically. It releases the blocks that have lain unused since the previous call,
  // and free segments, unless a block has been cut from a segment since then. Returns how many
  // bytes that was.
  int64_t ReleaseIdle();
  void Trim() { source_->Trim(); }
  // Counts the source's excess against the capacity, in place of what the previous call found.
  void Reconcile();
  // After a refusal, whether some freed memory is still in use by a stream.
  bool AwaitsStreams() const;
  // Drops all events of a stream that has drained and is about to be destroyed.
  void Forget(const Stream& stream);

  int64_t capacity() const { return capacity_; }
  int64_t live_bytes() const;
  int64_t reserved_bytes() const;

 private:
  struct Block {
    std::byte* data;
    Events accesses;
    OwnerId owner;
    bool idle = false;
  };

  using Blocks = std::vector<std::pair<std::byte*, int64_t>>;  // Each with its size.

  bool IsCutFromSegment(int64_t bytes) const;
  int64_t SizeFor(int64_t bytes) const;
  std::optional<Grant> Reuse(int64_t size, Stream& stream, OwnerId owner)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int64_t room() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return capacity_ - reserved_ - excess_;
  }
  absl::Status Count(int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::byte* Acquire(int64_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status OutOfMemory(int64_t bytes) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Takes the blocks that no stream uses any more and that `wanted` picks out of the cache.
  Blocks TakeIf(absl::FunctionRef<bool(Block&)> wanted) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int64_t Release(const Blocks& blocks);
  void ReleaseCached() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int64_t ReleaseSegments() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReleaseAll() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::unique_ptr<MemorySource> source_;
  const int64_t capacity_;
  const Choice choice_;
  std::atomic<uint64_t> owners_ = 0;

  mutable absl::Mutex mutex_;
  absl::flat_hash_map<int64_t, std::vector<Block>> cache_ ABSL_GUARDED_BY(mutex_);  // By size.
  const std::unique_ptr<SegmentPool> segments_ ABSL_PT_GUARDED_BY(mutex_);
  bool segments_idle_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t live_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t cached_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t reserved_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t overhead_ ABSL_GUARDED_BY(mutex_) = 0;  // The part of that which is from Reserve.
  int64_t excess_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensord

#endif  // CORE_DEVICE_ALLOCATOR_H_
