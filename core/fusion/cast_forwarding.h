#ifndef CORE_FUSION_CAST_FORWARDING_H_
#define CORE_FUSION_CAST_FORWARDING_H_

#include "absl/types/span.h"
#include "core/tensor/launch.h"

namespace tensord {

// Whether the launch copies a large tensor to a wider float, and changes no value and no stride.
bool IsWideningCast(const Launch& launch);

// Has each product that reads such a copy read the original, if its device has a plan for that. A
// cast that fed only products is then dead, and is dropped like any other dead launch.
void ForwardCasts(absl::Span<Launch> launches);

}  // namespace tensord

#endif  // CORE_FUSION_CAST_FORWARDING_H_
