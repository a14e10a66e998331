#ifndef CORE_RUNTIME_LAUNCH_H_
#define CORE_RUNTIME_LAUNCH_H_

#include <memory>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/base/status.h"
#include "core/runtime/task.h"
#include "core/tensor/storage.h"

namespace tensord {

// A task that has yet to be dispatched, so its operands are storages and not addresses.
struct Launch {
  Task task;
  // One for each input of the task. Null for an input that only supplies positions.
  absl::InlinedVector<std::shared_ptr<Storage>, 2> reads;
  absl::InlinedVector<std::shared_ptr<Storage>, 1> writes;  // One for each output.
  Origin origin;
  absl::Status complaint;  // What to report if a program's requirement is not met.
};

// If `copy` does no more than move the result of `producer` to another place, and nothing else can
// see that result, makes `producer` write there itself and returns true. That is how an in-place
// op, which is its plain op and a copy, becomes one pass over memory.
bool AbsorbCopy(Launch& producer, const Launch& copy);

}  // namespace tensord

#endif  // CORE_RUNTIME_LAUNCH_H_
