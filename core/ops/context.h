#ifndef CORE_OPS_CONTEXT_H_
#define CORE_OPS_CONTEXT_H_

#include <cstdint>
#include <utility>

#include "core/base/status.h"
#include "core/runtime/scheduler.h"
#include "core/tensor/dtype.h"

namespace tensord {

// A position in a stream of random numbers.
struct Generator {
  int64_t seed = 0;
  int64_t drawn = 0;
};

// All the state that ops depend on. Each session has its own.
struct Context {
  Scheduler& scheduler;
  Generator generator;
  bool allow_tf32 = false;

  // These are set for each command.
  Origin origin;
  bool grad_enabled = true;
  DType default_dtype = DType::kFloat32;

  // The storage that the current in-place op is about to write. Autograd saves copies of its views.
  const Storage* overwriting = nullptr;
};

// Changes a variable until the end of the scope.
template <typename T>
class Override {
 public:
  Override(T& variable, T value) : variable_(variable), previous_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = previous_; }

 private:
  T& variable_;
  const T previous_;
};

}  // namespace tensord

#endif  // CORE_OPS_CONTEXT_H_
