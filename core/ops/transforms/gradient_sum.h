#ifndef CORE_OPS_TRANSFORMS_GRADIENT_SUM_H_
#define CORE_OPS_TRANSFORMS_GRADIENT_SUM_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "core/ops/apply.h"

namespace tensord {

// The gradient of one tensor, while a backward pass adds it up.
//
// Patches are made in place, once the sum is in a tensor that nothing else refers to. Until there
// is a tensor, they wait: one may yet arrive, and zeros would cost a pass over the whole shape.
class GradientSum {
 public:
  absl::Status Add(const Expr& share);
  // Takes a patch of zeros of this shape.
  absl::Status Add(Patch patch, const Dims& shape);
  // Takes a patch of the gradient that `settled` holds.
  absl::Status Add(const Patch& patch, GradientSum settled);

  // Makes the patches that wait, so that `total` is complete.
  absl::Status Settle();
  // None if nothing was added.
  const Tensor& total() const { return total_; }
  // The same settled sum, which neither of the two will change in place.
  GradientSum Shared();

 private:
  struct Waiting {
    Patch patch;
    Dims shape;
    std::string_view op;
  };

  absl::Status Edit(const Patch& patch, const Dims& shape);

  Tensor total_;
  bool is_exclusive_ = false;
  std::vector<Waiting> waiting_;
  int64_t waiting_elements_ = 0;
};

}  // namespace tensord

#endif  // CORE_OPS_TRANSFORMS_GRADIENT_SUM_H_
