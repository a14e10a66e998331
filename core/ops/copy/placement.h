// Which device an op runs on, and copies between devices.
#ifndef CORE_OPS_COPY_PLACEMENT_H_
#define CORE_OPS_COPY_PLACEMENT_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/ops/expr.h"

namespace tensord {

// Returns `x` itself if it is there already, or is a number.
Expr ToDevice(const Expr& x, Device& device);

// The device of the first tensor that is not on the host, or else the host.
Device& LeadingDevice(const Context& context, absl::Span<const Expr> inputs);

// Nothing moves between devices unasked, but for what PyTorch moves too: 0-d tensors and indices
// that are on the host. Ops pass those through here.
Expr MoveImplicitly(const Expr& x, Device& device);

absl::Status CheckSameDevice(absl::Span<const Expr> inputs);

}  // namespace tensord

#endif  // CORE_OPS_COPY_PLACEMENT_H_
