// What the planners of all kernels share.
#ifndef CORE_CUDA_CODEGEN_GRID_H_
#define CORE_CUDA_CODEGEN_GRID_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <initializer_list>

#include "core/cuda/codegen/plan.h"
#include "core/device/loop_nest.h"

namespace tensord::cuda {

// Kernels loop over what a grid of this size leaves.
inline constexpr int64_t kMaxBlocks = 1 << 20;
// Work with few results is spread over about this many blocks, which fills the largest GPUs.
inline constexpr int64_t kWantedBlocks = 2048;
// Leaves room for an unsigned index to overshoot by a grid's stride.
inline constexpr int64_t kMaxNarrowIndex = INT32_MAX;

inline uint32_t Blocks(int64_t items, int64_t per_block) {
  return std::min(CeilDiv(items, per_block), kMaxBlocks);
}

inline int TeamWidth(int64_t wanted) {
  return std::min<uint64_t>(std::bit_ceil<uint64_t>(wanted), kThreads);
}

// How many elements fill a 16-byte access.
inline int LanesOf(DType dtype) { return 16 / SizeOf(dtype); }

// Adds arguments of the kernel's type Index.
inline void AddIndices(KernelLaunch& launch, std::initializer_list<int64_t> values) {
  for (const int64_t value : values) {
    launch.variant.wide_index ? launch.arguments.Add(value)
                              : launch.arguments.Add(static_cast<uint32_t>(value));
  }
}

}  // namespace tensord::cuda

#endif  // CORE_CUDA_CODEGEN_GRID_H_
