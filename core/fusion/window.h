#ifndef CORE_FUSION_WINDOW_H_
#define CORE_FUSION_WINDOW_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "core/tensor/launch.h"

namespace tensord {

// Whether a map ends in a sum or a product of floats, whose rounding depends on its order.
inline bool DependsOnOrder(const Launch& launch) {
  const auto& combine = MapOf(launch).combine;
  return combine && *combine <= Opcode::kMul && IsInexact(launch.task.output().dtype);
}

// What fusion knows of some pending launches: which of them use the same elements, and which
// storages anything else can still see. Two windows with one key can be fused by one plan. The key
// says which shapes are equal and holds no size, so a length that grows needs no new plan.
class Window {
 public:
  static constexpr size_t kMaxLaunches = 256;
  // Offsets and strides that are multiples of this suit the widest vector access.
  static constexpr int64_t kAlignment = 16;

  // Storages are numbered as they appear, and so are the regions of each.
  struct alignas(8) Use {
    int16_t storage = -1;  // That stands for an input with no memory.
    int16_t region = 0;
    bool whole = false;  // Whether a map writes all of the storage.
  };

  enum class Role : uint8_t {
    kMap,    // It may be fused, or dropped.
    kOther,  // It may be dropped.
    kFallible,
    kBarrier,  // Nothing moves across it.
  };

  struct Entry {
    Role role;
    bool preserves = false;  // See Launch.
    absl::InlinedVector<Use, 3> reads;
    absl::InlinedVector<Use, 1> writes;
  };

  void Reset(absl::Span<const Launch> launches);

  std::string_view key() const {
    return {reinterpret_cast<const char*>(key_.data()), key_.size() * sizeof(key_[0])};
  }
  int size() const { return static_cast<int>(entries_.size()); }
  const Entry& operator[](int i) const { return entries_[i]; }
  const Launch& launch(int i) const { return launches_[i]; }
  int storages() const { return static_cast<int>(storages_.size()); }
  // Whether anything but these launches holds the storage.
  bool IsObserved(int storage) const { return storages_[storage].other_owners > 0; }

 private:
  struct Known {
    int64_t other_owners;
    absl::InlinedVector<const Region*, 2> regions;
  };

  struct Shape {
    const Dims* sizes;
    bool is_summed = false;  // Whether a launch of this shape DependsOnOrder.
  };
  // How much the key says of an operand.
  enum class Detail { kStorage, kRegion, kStrides };

  void NumberShapes();
  Use Note(const std::shared_ptr<Storage>& storage, const Region& region, Detail detail);
  void NoteStrides(const Layout& layout);
  void AppendNumbers(uint16_t a, uint16_t b = 0, uint16_t c = 0) {
    key_.push_back(a | uint64_t{b} << 16 | uint64_t{c} << 32);
  }

  absl::Span<const Launch> launches_;
  std::vector<Entry> entries_;
  std::vector<Known> storages_;
  absl::flat_hash_map<const Storage*, int16_t> numbers_;
  std::vector<Shape> shapes_;
  std::vector<int> shape_of_;    // For each launch.
  std::vector<int64_t> values_;  // The strides and extents in the key, numbered as they appear.
  std::vector<uint64_t> key_;
};

}  // namespace tensord

#endif  // CORE_FUSION_WINDOW_H_
