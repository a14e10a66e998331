// The hidden dimensions that vmap gives a tensor. See core/ops/batching.h.
#ifndef CORE_TENSOR_BATCH_H_
#define CORE_TENSOR_BATCH_H_

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <vector>

#include "core/tensor/layout.h"

namespace tensord {

// One call of vmap.
struct Level {
  uint64_t id;
  int64_t size;
  int64_t stride = 0;  // In bytes, which views of any dtype agree on.

  bool operator==(const Level&) const = default;
};

// In the order of their ids.
using Batch = std::vector<Level>;

inline const Level* Find(const Batch& batch, const Level& level) {
  const auto found = std::ranges::find(batch, level.id, &Level::id);
  return found != batch.end() ? &*found : nullptr;
}

inline Batch Joined(const Batch& a, const Batch& b) {
  Batch both;
  std::ranges::set_union(a, b, std::back_inserter(both), {}, &Level::id, &Level::id);
  return both;
}

inline int64_t ExampleCount(const Batch& batch) {
  int64_t count = 1;
  for (const Level& level : batch) count *= level.size;
  return count;
}

// `layout`, which has the hidden dimensions `own`, with a leading dimension for each of `all`.
inline Layout Revealed(Layout layout, DType dtype, const Batch& own, const Batch& all) {
  for (auto level = all.rbegin(); level != all.rend(); ++level) {
    const Level* found = Find(own, *level);
    layout.shape.insert(layout.shape.begin(), level->size);
    layout.strides.insert(layout.strides.begin(),
                          found != nullptr ? found->stride / SizeOf(dtype) : 0);
  }
  return layout;
}

}  // namespace tensord

#endif  // CORE_TENSOR_BATCH_H_
