// The SIMD loops of softmax, attention and norms. Each works on one row of adjacent float32.
#ifndef CORE_CPU_LAYER_LOOPS_H_
#define CORE_CPU_LAYER_LOOPS_H_

#include <cmath>
#include <cstdint>

#include "core/types/dtype.h"

namespace tensord::cpu {

// A softmax that sees its row a piece at a time.
struct OnlineSoftmax {
  float highest = -INFINITY;
  double total = 0;  // Of exp(x - shift()), so far.

  float shift() const { return highest == -INFINITY ? 0 : highest; }
};

struct RowStatistics {
  float mean, rstd;
};

struct LayerLoops {
  // Softmax, or its logarithm, of each of `rows` adjacent rows. These may be float64 too.
  void (*softmax)(DType dtype, bool log, const void* in, void* out, int64_t rows, int64_t length);

  // It may overlook a NaN.
  float (*max)(const float* x, int64_t length);
  float (*dot)(const float* x, const float* y, int64_t length);
  void (*scale)(const float* x, float factor, float* y, int64_t length);
  // Writes exp(x - shift), and returns the sum.
  double (*exponentiate)(const float* x, float shift, float* y, int64_t length);
  // Takes in the next piece, and writes its exponentials under the new shift. Returns the factor
  // that brings the earlier ones to that shift.
  float (*extend)(OnlineSoftmax& softmax, const float* x, float* y, int64_t length);

  // Turns bools into an additive mask.
  void (*mask_of)(const uint8_t* sees, float* mask, int64_t length);
  // Where the mask is -inf, so is the result, whatever the score.
  void (*add_mask)(const float* mask, float* scores, int64_t length);
  // From the gradient of softmax's output to that of its input, where `dot` is that of the two
  // rows.
  void (*softmax_backward)(const float* output, float dot, float* grad, int64_t length);

  RowStatistics (*normalize)(const float* x, const float* weight, const float* bias, bool centred,
                             double eps, float* y, int64_t length);
  // Writes the gradient of `x`, and adds to those of the weight and the bias.
  void (*normalize_backward)(const float* grad, const float* x, const float* weight, bool centred,
                             RowStatistics statistics, float* by_x, float* by_weight,
                             float* by_bias, int64_t length);
};

const LayerLoops& FindLayerLoops();

}  // namespace tensord::cpu

#endif  // CORE_CPU_LAYER_LOOPS_H_
