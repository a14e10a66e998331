// The filters that resizing and sampling share.
#ifndef CORE_OPS_NN_INTERPOLATION_H_
#define CORE_OPS_NN_INTERPOLATION_H_

#include "core/ops/elementwise/elementwise.h"

namespace tensord {

// Keys' cubic filter, at a distance below 1 or else from 1 to 2. PyTorch takes OpenCV's
// coefficient, and for antialiasing Pillow's, which is -0.5.
inline Expr CubicWeight(const Expr& t, bool is_near, double a = -0.75) {
  return is_near ? ((a + 2) * t - (a + 3)) * t * t + 1 : ((a * t - 5 * a) * t + 8 * a) * t - 4 * a;
}

}  // namespace tensord

#endif  // CORE_OPS_NN_INTERPOLATION_H_
