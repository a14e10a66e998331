// The way from an op to a device's tuned kernel.
#ifndef CORE_OPS_TUNED_H_
#define CORE_OPS_TUNED_H_

#include <optional>

#include "absl/types/span.h"
#include "core/device/tuned_op.h"
#include "core/ops/op.h"

namespace tensord {

// Runs `op` off the tape, and returns new tensors with these dense regions. Returns none, and has
// done nothing, if the caller must run the composite: inside vmap, for an operand that is empty or
// an error, and where the device offers no plan. The first input must be given.
std::optional<Exprs> RunTuned(const TunedOp& op, absl::Span<const MaybeTensor> inputs,
                              absl::Span<const Region> outputs);

// `x`, or off the tape a copy of it if its last dimension does not have adjacent elements.
Expr WithAdjacentRows(const Expr& x);

// `x`, or a clone if it is about to be saved on the tape. That is for an op whose composite saves
// only temporaries, and so lets a program overwrite its input before the backward pass.
Expr Snapshot(const Expr& x, absl::Span<const MaybeTensor> operands);

}  // namespace tensord

#endif  // CORE_OPS_TUNED_H_
