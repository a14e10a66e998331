// What the losses share with PyTorch's forms of them.
#ifndef CORE_OPS_NN_LOSS_H_
#define CORE_OPS_NN_LOSS_H_

#include <string_view>

#include "core/ops/op.h"

namespace tensord {

// The loss, and the total weight of the targets that count.
ExprsOr NllLossAndWeight(const Expr& x, const Expr& target, const MaybeTensor& weight,
                         int64_t ignore_index, std::string_view reduction);

}  // namespace tensord

#endif  // CORE_OPS_NN_LOSS_H_
