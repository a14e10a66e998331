// Primitives, and the one path by which they run and are recorded. All other ops are made of them.
#ifndef CORE_OPS_APPLY_H_
#define CORE_OPS_APPLY_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/autograd/tape.h"
#include "core/ops/copy/placement.h"
#include "core/ops/expr.h"

namespace tensord {

using Inputs = absl::Span<const Expr>;

// Which values a derivative uses: some of the first eight inputs, and of the outputs.
using Needs = uint16_t;
inline constexpr Needs kNothing = 0, kFirst = 1, kSecond = 2, kThird = 4, kFourth = 8;
inline constexpr Needs kBoth = kFirst | kSecond, kAllInputs = 0xFF;
inline constexpr Needs kOutput = 0x100, kAllOutputs = 0xFF00;

// A derivative's access to the recorded call.
class Saved {
 public:
  Saved(Context& context, const std::shared_ptr<Node>& node) : context_(context), node_(node) {}

  // Fails if an input that is needed for the gradient of that input is no longer what it was.
  absl::Status Check(int input) const;

  Expr input(int i) const { return Restore(node_->inputs[i].saved, node_->inputs[i].node); }
  // An error, if it is no longer what it was.
  Expr output(int i = 0) const;
  const Dims& shape(int i) const { return node_->inputs[i].shape; }

 private:
  Expr Restore(const SavedTensor& saved, const std::shared_ptr<Node>& node) const;

  Context& context_;
  const std::shared_ptr<Node>& node_;
};

// The gradient of each output of a call, or none for one that nothing has used.
using Cotangents = absl::Span<const std::optional<Expr>>;

// An input's gradient, as an edit in place of a few elements. An op that reads or writes a small
// part of a large tensor delivers one, so that a loop over the parts costs what the parts do.
struct Patch {
  enum class Of : uint8_t {
    kZeros,  // The edit adds `grad` in, so it serves a sum of other gradients as well.
    // The edit takes over `grad`, and may be null. So this patch is delivered last, and the other
    // gradients neither view nor save `grad`.
    kGrad,
  };

  Of of;
  Expr grad;  // The output's.
  std::function<Expr(const Expr& gradient)> edit;
  std::optional<Layout> layout;  // The dense one that the edit needs, if it goes by strides.
};

// What one use of a tensor adds to its gradient.
using Share = std::variant<Expr, Patch>;

// What a node of the tape keeps of its call.
class BackwardRule {
 public:
  // Takes the gradient of an input. It may be left broadcast, and in the dtype of the output: the
  // backward pass sums and casts it.
  using Deliver = absl::FunctionRef<absl::Status(int input, Share gradient)>;

  virtual ~BackwardRule() = default;

  virtual Needs NeedsFor(int /*input*/) const { return kNothing; }

  // Delivers the gradients of the `wanted` inputs.
  virtual absl::Status PullbackAll(const Saved& saved, Cotangents grads,
                                   absl::Span<const int> wanted, Deliver deliver) const = 0;
};

// An op with one output, whose inputs' gradients share no work.
class Primitive : public BackwardRule {
 public:
  // Checks the inputs, makes the result and submits its kernel. Nothing is recorded in here.
  virtual Expr Forward(Context& context, Inputs inputs) const = 0;

  // The gradient of an input, given that of the output.
  virtual Expr Pullback(const Saved& saved, const Expr& grad, int input) const = 0;

  absl::Status PullbackAll(const Saved& saved, Cotangents grads, absl::Span<const int> wanted,
                           Deliver deliver) const final;
};

// The context of the inputs, or the first error among them.
absl::StatusOr<Context*> ContextOf(Inputs inputs);

bool ShouldRecord(const Context& context, const Expr& output, Inputs inputs);

// Makes the node for a call, and saves what its derivatives will need.
absl::StatusOr<std::shared_ptr<Node>> Record(std::shared_ptr<const BackwardRule> rule,
                                             Inputs inputs, Inputs outputs);

template <typename P>
Expr Apply(P primitive, Inputs inputs) {
  TD_ASSIGN(Context* const context, ContextOf(inputs));
  TD_RETURN_IF_ERROR(CheckSameDevice(inputs));
  Expr output = primitive.Forward(*context, inputs);
  if (ShouldRecord(*context, output, inputs)) {
    TD_ASSIGN(output->history().node,
              Record(std::make_shared<P>(std::move(primitive)), inputs, Inputs(&output, 1)));
  }
  return output;
}

using PullbackFunction = std::function<Expr(const Saved& saved, const Expr& grad, int input)>;

// A primitive in one piece: `compute` runs off the tape, and `pullback` is its derivative.
Expr WithDerivative(Inputs inputs, absl::FunctionRef<Expr()> compute, Needs needs,
                    PullbackFunction pullback);

// Gives the gradients of all inputs. Fusion drops the work for those that are not wanted.
using JointPullback = std::function<ExprsOr(const Saved& saved, Cotangents grads)>;

// Records one node for `outputs`, which were computed from `inputs` off the tape.
ExprsOr WithJointDerivative(Inputs inputs, Exprs outputs, Needs needs, JointPullback pullback);

}  // namespace tensord

#endif  // CORE_OPS_APPLY_H_
