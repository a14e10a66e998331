#ifndef CORE_RUNTIME_PROGNOSIS_H_
#define CORE_RUNTIME_PROGNOSIS_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "core/runtime/fault_log.h"
#include "core/tensor/launch.h"

namespace tensord {

// What failures, known or still possible, mean for launches that are to run as one kernel.
//
// A new result inherits the outcomes of its inputs. A launch that `preserves` its target must not
// run if an input has failed, so it is given the inputs' open checks as guards.
class Prognosis {
 public:
  // For launches none of whose operands can have failed.
  Prognosis() = default;
  // `kernel` stands for those `members` of `window`.
  Prognosis(FaultLog& log, const Launch& kernel, absl::Span<const Launch> window,
            absl::Span<const int> members);

  // Set if a launch has an operand that is known to have failed, and so cannot run.
  const SharedOutcome& failure() const { return failure_; }
  // Whether guards cannot do, so that the open checks must be waited for. That is so if a fault
  // would call off only a part of the kernel.
  bool must_wait() const { return must_wait_; }
  const std::vector<uint64_t>& guards() const { return guards_; }

  // Gives the storages their new outcomes.
  void Apply();

 private:
  const SharedOutcome& OutcomeOf(const Storage& storage) const;
  void Set(Storage& storage, SharedOutcome outcome);

  SharedOutcome failure_;
  bool must_wait_ = false;
  std::vector<uint64_t> guards_;
  absl::InlinedVector<std::pair<Storage*, SharedOutcome>, 4> outcomes_;
};

}  // namespace tensord

#endif  // CORE_RUNTIME_PROGNOSIS_H_
