#ifndef CORE_TYPES_CHANNELS_LAST_H_
#define CORE_TYPES_CHANNELS_LAST_H_

#include <algorithm>

#include "core/types/layout.h"

namespace tensord {

// A dense layout in which dimension 1 is the innermost, as in PyTorch's `channels_last`.
inline Layout ChannelsLastLayout(const Dims& shape) {
  Dims moved = shape;
  std::rotate(moved.begin() + 1, moved.begin() + 2, moved.end());
  Dims strides = ContiguousLayout(moved).strides;
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return {shape, strides};
}

}  // namespace tensord

#endif  // CORE_TYPES_CHANNELS_LAST_H_
