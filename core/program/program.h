#ifndef CORE_PROGRAM_PROGRAM_H_
#define CORE_PROGRAM_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/ops/context.h"
#include "core/ops/invoke.h"
#include "core/program/placeholders.h"

namespace tensord {

// A registered program: calls of ops, kept to be run again on other tensors. They go through the
// same table as any others, so autograd, vmap, random numbers and fusion need nothing more. A run
// that only launches kernels is recorded, and later ones like it replay those launches. Values are
// named by the numbers that the client gave them.
class Program final : public Callable {
 public:
  struct Operand {
    std::string name;
    Value value;       // If it is a constant.
    std::string text;  // What a string_view in `value` stands for.
    std::vector<uint64_t>
        names;  // If it is a tensor or a list, in which case `value` is an empty one.
    std::vector<std::optional<Region>> views;  // One for each name, if it has any.
    Role role = Role::kPlain;
  };

  struct Step {
    const Op* op;
    std::vector<Operand> operands;
    std::vector<uint64_t> results;
    bool grad_enabled = true;
    DType default_dtype = DType::kFloat32;
    uint64_t site = 0;
    CallOptions options;
  };

  // It may have `max_size` steps, and as many values.
  Program(Scheduler& scheduler, size_t max_size, Placeholders placeholders)
      : scheduler_(scheduler),
        max_size_(max_size),
        placeholders_(placeholders),
        charge_(scheduler.overhead(), sizeof(Program)) {}
  ~Program() override { scheduler_.recordings().Forget(this); }

  // These build it, in this order.
  absl::Status AddInput(uint64_t name);
  absl::Status AddStep(Step step);
  absl::Status Finish(absl::Span<const uint64_t> outputs);

  // If a step fails, those before it keep their effects.
  absl::StatusOr<std::vector<Tensor>> Run(Context& context, absl::Span<const Tensor> inputs,
                                          absl::Span<const int64_t> numbers) const override;

 private:
  absl::Status Grow(size_t count, std::string_view things, int64_t bytes);
  // Names become places in one array of values.
  absl::Status Declare(uint64_t& name);
  absl::Status Resolve(uint64_t& name) const;
  void EliminateCommonSubexpressions();
  void FindLastUses();
  void FindWhatReplayNeeds();

  // Sends each step through the op table.
  absl::StatusOr<std::vector<Tensor>> Interpret(Context& context, absl::Span<const Tensor> inputs,
                                                absl::Span<const int64_t> numbers) const;
  bool MayReplay(absl::Span<const Tensor> inputs) const;

  Scheduler& scheduler_;
  const size_t max_size_;
  const Placeholders placeholders_;
  Overhead::MemoryCharge charge_;
  absl::flat_hash_map<uint64_t, uint64_t> places_;
  size_t inputs_ = 0, values_ = 0;
  std::vector<Step> steps_;
  std::vector<std::vector<uint64_t>> dying_;  // After each step.
  std::vector<uint64_t> outputs_;
  std::vector<Tensor> literals_;
  bool uses_state_ = false, may_use_tape_ = false;
};

}  // namespace tensord

#endif  // CORE_PROGRAM_PROGRAM_H_
