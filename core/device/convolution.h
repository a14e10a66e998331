#ifndef CORE_DEVICE_CONVOLUTION_H_
#define CORE_DEVICE_CONVOLUTION_H_

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/types/layout.h"

namespace tensord {

// How a window slides over the last dimensions of a tensor. Each list has a number for each of
// those. The window's elements are its taps.
struct Stencil {
  Dims input, output, kernel, stride, dilation;
  Dims padding;  // Before the input. After it comes as much as the last window needs.

  int rank() const { return static_cast<int>(kernel.size()); }
  int64_t taps() const { return Numel(kernel); }
  // From the first tap of the first window to the last tap of the last.
  int64_t Reach(int d) const {
    return (output[d] - 1) * stride[d] + (kernel[d] - 1) * dilation[d] + 1;
  }
  int64_t PaddedSize(int d) const { return std::max(Reach(d), padding[d] + input[d]); }
};

// An input (N, C, ...), a weight (O, C / groups, ...) and an output (N, O, ...) are bound by one
// trilinear form. So each can be computed from the other two, which gives the gradients as well.
// As a TunedOp, it takes the two that are known, in their order.
struct Convolution {
  enum class Unknown : uint8_t { kInputOf, kWeightOf, kOutputOf };

  Unknown unknown;
  std::array<Dims, 3> shapes;  // Of the input, the weight and the output.
  Stencil stencil;
  int64_t groups;
  bool allow_tf32 = false;
};

}  // namespace tensord

#endif  // CORE_DEVICE_CONVOLUTION_H_
