#ifndef CORE_OPS_CONTEXT_H_
#define CORE_OPS_CONTEXT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/base/status.h"
#include "core/runtime/scheduler.h"
#include "core/tensor/tensor.h"

namespace tensord {

// A position in a stream of random numbers.
struct Generator {
  int64_t seed = 0;
  int64_t drawn = 0;
};

// The random state that a client has sent with a call.
struct RandomState {
  uint64_t seed = 0;
  uint64_t offset = 0;
};

struct Context;

// A program that a client has registered.
class Callable {
 public:
  virtual ~Callable() = default;
  virtual absl::StatusOr<std::vector<Tensor>> Run(Context& context, absl::Span<const Tensor> inputs,
                                                  absl::Span<const int64_t> numbers) const = 0;
};

// All the state that ops depend on. Each session has its own.
struct Context {
  Scheduler& scheduler;
  std::string user;
  Generator generator;
  bool allow_tf32 = false;
  uint64_t levels_made = 0;
  absl::flat_hash_map<uint64_t, std::unique_ptr<const Callable>> programs;
  absl::flat_hash_map<int64_t, std::shared_ptr<Communicator>> groups;

  // These are set for each command.
  Origin origin;
  bool grad_enabled = true;
  DType default_dtype = DType::kFloat32;
  bool in_program = false;
  std::optional<RandomState> random_state;
  VmapDims vmap_dims;  // The hidden dimensions of new tensors.
  // Storages with lower serials are the client's, and a write to one is left out if an input has
  // failed. The others are results in the making, which then hold the error.
  uint64_t preserved_below = 0;
  // If set, every assignment depends on this too.
  Tensor condition;

  // The storage that the current in-place op is about to write. Autograd saves copies of its views.
  const Storage* overwriting = nullptr;
};

// Changes a variable until the end of the scope.
template <typename T>
class Override {
 public:
  Override(T& variable, T value)
      : variable_(variable), previous_(std::exchange(variable, std::move(value))) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = std::move(previous_); }

 private:
  T& variable_;
  T previous_;
};

}  // namespace tensord

#endif  // CORE_OPS_CONTEXT_H_
