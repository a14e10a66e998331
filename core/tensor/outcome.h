#ifndef CORE_TENSOR_OUTCOME_H_
#define CORE_TENSOR_OUTCOME_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"

namespace tensord {

// Whether the work behind some contents has succeeded. Storages that depend on the same kernels
// share one, which the FaultLog completes. A null pointer stands for success.
struct Outcome {
  absl::Status error;
  // The numbers of the checks that must still pass, in order. Empty if there is an error.
  std::vector<uint64_t> checks;
};

using SharedOutcome = std::shared_ptr<Outcome>;

inline SharedOutcome Failure(absl::Status error) {
  return std::make_shared<Outcome>(Outcome{std::move(error)});
}

}  // namespace tensord

#endif  // CORE_TENSOR_OUTCOME_H_
