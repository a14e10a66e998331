// A call with all that a client may add to it: views, result layouts, a random state, or a request
// for its derivative. These let a client with a tensor library of its own send one command for each
// of that library's ops.
#ifndef CORE_OPS_INVOKE_H_
#define CORE_OPS_INVOKE_H_

#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/ops/table.h"

namespace tensord {

struct CallOptions {
  absl::InlinedVector<std::optional<Region>, 1> layouts;  // For the first results.
  std::optional<RandomState> random_state;
};

// A region of the storage of `base`, with no history.
absl::StatusOr<Tensor> ViewOfStorage(const Tensor& base, Region region);

// Like Call. If it fails, nothing has changed.
absl::StatusOr<Results> Invoke(Context& context, const Op& op, absl::Span<Argument> arguments,
                               const CallOptions& options);

}  // namespace tensord

#endif  // CORE_OPS_INVOKE_H_
