#ifndef CORE_DEVICE_SEGMENT_POOL_H_
#define CORE_DEVICE_SEGMENT_POOL_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "core/device/allocator.h"

namespace tensord {

// An Allocator's large blocks, as pieces of the segments that it has acquired. A request splits the
// smallest free piece that holds it, and free neighbours coalesce. So the memory of a long batch
// serves every shorter one. Not thread-safe.
class SegmentPool {
 public:
  // Sizes are multiples of kGranule, which wastes at most an eighth of kMinBytes or more.
  static constexpr int64_t kGranule = 32 << 10, kMinBytes = 8 * kGranule;

  // Cuts a block from a free piece of `size` to `largest` bytes that `stream` can use at once.
  std::optional<Allocator::Grant> Take(int64_t size, int64_t largest, Stream& stream,
                                       OwnerId owner);
  // Adds a segment, all of which is one block.
  void AddInUse(std::byte* segment, int64_t size);
  void Return(std::byte* block, Events accesses, OwnerId owner);

  // Releases the segments that are all free, and that no stream uses. Returns their size.
  int64_t ReleaseFree(MemorySource& source);
  void Forget(const Stream& stream);
  // Whether a free piece is still in use by a stream.
  bool AwaitsStreams() const;

  int64_t free_bytes() const { return free_bytes_; }

 private:
  struct Piece {
    std::byte* segment;
    int64_t size;
    bool is_free = false;
    // These two describe a free piece.
    Events accesses;
    std::optional<OwnerId> owner;  // None if it holds the bytes of several.
  };
  using Place = std::map<std::byte*, Piece>::iterator;

  std::optional<Allocator::Grant> BestFit(int64_t size, int64_t largest, Stream& stream,
                                          OwnerId owner);
  // The piece after `place`, if that is in the same segment and both are free.
  Piece* FreeSuccessor(Place place);
  void JoinSuccessor(Place place);
  // Pieces of different owners are joined only now, as that loses what each may reuse uncleared.
  void CoalesceIdle();

  std::map<std::byte*, Piece> pieces_;
  std::set<std::pair<int64_t, std::byte*>> free_;  // By size, and then by address.
  int64_t free_bytes_ = 0;
};

}  // namespace tensord

#endif  // CORE_DEVICE_SEGMENT_POOL_H_
