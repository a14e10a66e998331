// What the planners of tuned kernels ask about their operands.
#ifndef CORE_CUDA_TUNED_OPERANDS_H_
#define CORE_CUDA_TUNED_OPERANDS_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "core/cuda/codegen/grid.h"
#include "core/device/task.h"

namespace tensord::cuda {

// Whether arithmetic on it is done in float32, and it is wide enough to be a result.
inline bool IsSingleOrHalf(DType dtype) { return dtype == DType::kFloat32 || IsFloat16(dtype); }

inline bool HasAdjacentRows(const Layout& layout) {
  return layout.shape.back() == 1 || layout.strides.back() == 1;
}

// Whether each row starts at a multiple of `lanes` elements.
inline bool RowsStartAt(const Layout& layout, int64_t lanes) {
  for (int d = 0; d + 1 < layout.rank(); ++d) {
    if (layout.shape[d] > 1 && layout.strides[d] % lanes != 0) return false;
  }
  return layout.offset % lanes == 0;
}

// Whether its rows can be read 16 bytes at a time.
inline bool HasAlignedRows(const Region& x) {
  return HasAdjacentRows(x.layout) && RowsStartAt(x.layout, LanesOf(x.dtype));
}

// As the libraries and some kernels count in 32 bits.
inline bool IsSmallEnough(const Task& task) {
  auto fits = [](const Strided& x) { return x.layout.end() - x.layout.begin() <= kMaxNarrowIndex; };
  return std::ranges::all_of(task.inputs, fits) && std::ranges::all_of(task.outputs, fits);
}

inline std::byte* AddressOrNull(const Strided& x) { return x.is_given() ? x.address() : nullptr; }

// As a Problem has it.
inline Region WithoutOffset(Region region) {
  region.layout.offset = 0;
  return region;
}

// An operand of attention as (batch, heads, positions, size), if strides can express that.
inline std::optional<Strided> AsHeads(Strided x) {
  const Dims& shape = x.layout.shape;
  const Dims heads = shape.size() < 3 ? Concatenated({{1}, shape}) : Trailing(shape, 3);
  const std::optional<Layout> layout =
      Reshaped(x.layout, Concatenated({{x.layout.numel() / Numel(heads)}, heads}));
  if (!layout) return std::nullopt;
  x.layout = *layout;
  return x;
}

// Likewise for all the operands that are given, but for the scratch memory.
inline std::optional<Task> AsHeads(Task task, size_t outputs) {
  auto convert = [](Strided& x) {
    const std::optional<Strided> heads = x.is_given() ? AsHeads(x) : x;
    if (heads) x = *heads;
    return heads.has_value();
  };
  if (std::ranges::all_of(task.inputs, convert) &&
      std::all_of(task.outputs.begin(), task.outputs.begin() + outputs, convert))
    return task;
  return std::nullopt;
}

}  // namespace tensord::cuda

#endif  // CORE_CUDA_TUNED_OPERANDS_H_
