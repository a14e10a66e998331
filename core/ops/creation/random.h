#ifndef CORE_OPS_CREATION_RANDOM_H_
#define CORE_OPS_CREATION_RANDOM_H_

#include "core/ops/expr.h"

namespace tensord {

// Fresh float32 samples from [0, 1), with the shape and device of `model`.
Expr UniformLike(const Expr& model);

}  // namespace tensord

#endif  // CORE_OPS_CREATION_RANDOM_H_
