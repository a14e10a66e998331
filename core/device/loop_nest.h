#ifndef CORE_DEVICE_LOOP_NEST_H_
#define CORE_DEVICE_LOOP_NEST_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "core/types/layout.h"

namespace tensord {

// One loop over the elements of some operands.
struct Axis {
  int64_t size = 1;
  Dims strides;  // In each operand.
  bool reduced = false;
};

using LoopNest = absl::InlinedVector<Axis, 3>;

// The fewest loops that cover the operands' common shape, innermost first and in the order of
// memory. Contiguous operands of any shape need one, and single elements none. The operand that
// comes first has the most say in the order.
LoopNest PlanLoops(absl::Span<const Layout* const> operands, DimMask reduced = 0);

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace tensord

#endif  // CORE_DEVICE_LOOP_NEST_H_
