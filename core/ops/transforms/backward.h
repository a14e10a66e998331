// The backward pass. Derivatives are made of ordinary ops, so recording it gives higher orders.
#ifndef CORE_OPS_TRANSFORMS_BACKWARD_H_
#define CORE_OPS_TRANSFORMS_BACKWARD_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/ops/expr.h"

namespace tensord {

struct BackwardPass {
  std::vector<Expr> outputs;
  // The gradient of each output. Empty if all outputs are scalars, whose gradient is 1.
  std::vector<Expr> seeds;
  bool retain_graph = false;
  bool create_graph = false;
};

// Adds the gradients to the `grad` of the leaves, or of `inputs` if there are any. If this fails,
// no `grad` has changed.
absl::Status AccumulateGradients(const BackwardPass& pass, const std::vector<Expr>& inputs);

// Returns the gradient of each input, laid out like it and in a storage of its own. With
// `allow_unused`, an input that the outputs do not depend on gets None.
absl::StatusOr<std::vector<Tensor>> ComputeGradients(const BackwardPass& pass,
                                                     const std::vector<Expr>& inputs,
                                                     bool allow_unused);

}  // namespace tensord

#endif  // CORE_OPS_TRANSFORMS_BACKWARD_H_
