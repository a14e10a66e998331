// The hidden dimensions that vmap gives a tensor. See core/ops/transforms/vmap.h.
#ifndef CORE_TENSOR_VMAP_DIMS_H_
#define CORE_TENSOR_VMAP_DIMS_H_

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <vector>

#include "core/types/layout.h"

namespace tensord {

// One call of vmap.
struct VmapLevel {
  uint64_t id;
  int64_t size;
  int64_t stride = 0;  // In bytes, which views of any dtype agree on.

  bool operator==(const VmapLevel&) const = default;
};

// In the order of their ids.
using VmapDims = std::vector<VmapLevel>;

inline const VmapLevel* Find(const VmapDims& vmap_dims, const VmapLevel& level) {
  const auto found = std::ranges::find(vmap_dims, level.id, &VmapLevel::id);
  return found != vmap_dims.end() ? &*found : nullptr;
}

inline VmapDims Joined(const VmapDims& a, const VmapDims& b) {
  VmapDims both;
  std::ranges::set_union(a, b, std::back_inserter(both), {}, &VmapLevel::id, &VmapLevel::id);
  return both;
}

inline int64_t ExampleCount(const VmapDims& vmap_dims) {
  int64_t count = 1;
  for (const VmapLevel& level : vmap_dims) count *= level.size;
  return count;
}

// `layout`, which has the hidden dimensions `own`, with a leading dimension for each of `all`.
inline Layout WithVmapDims(Layout layout, DType dtype, const VmapDims& own, const VmapDims& all) {
  for (auto level = all.rbegin(); level != all.rend(); ++level) {
    const VmapLevel* found = Find(own, *level);
    layout.shape.insert(layout.shape.begin(), level->size);
    layout.strides.insert(layout.strides.begin(),
                          found != nullptr ? found->stride / SizeOf(dtype) : 0);
  }
  return layout;
}

}  // namespace tensord

#endif  // CORE_TENSOR_VMAP_DIMS_H_
