// A GPU's tuned kernels: for each op of core/device/tuned_op.h, a function that offers a plan.
// Nothing here calls CUDA.
#ifndef CORE_CUDA_TUNED_PLANS_H_
#define CORE_CUDA_TUNED_PLANS_H_

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "core/cuda/codegen/steps.h"
#include "core/cuda/vendor/library.h"
#include "core/device/route.h"
#include "core/device/task.h"

namespace tensord::cuda {

struct TunedPlan : KernelPlan {
  // Takes a task with the planned layouts, and with addresses.
  std::function<Steps(const Task&, Workspace)> expand;
};
// Null if there is no kernel for these operands.
using MaybePlan = std::shared_ptr<const TunedPlan>;

inline MaybePlan NewPlan(TunedOp op, decltype(TunedPlan::expand) expand,
                         int64_t scratch_bytes = 0) {
  return std::make_shared<const TunedPlan>(KernelPlan{std::move(op), scratch_bytes},
                                           std::move(expand));
}

// What the planners may ask of cuDNN and cuBLASLt.
class Libraries {
 public:
  virtual ~Libraries() = default;

  // Null if the library is missing or refuses, or if the route has been turned off.
  virtual std::shared_ptr<LibraryPlan> PlanFor(const Problem& problem, const Route& route) = 0;
};

MaybePlan PlanFor(const tuned::Product& op, const Task& task, Libraries& libraries);
MaybePlan PlanFor(const tuned::QuantizedProduct& op, const Task& task, Libraries& libraries);
MaybePlan PlanFor(const Convolution& op, const Task& task, Libraries& libraries);
MaybePlan PlanFor(const tuned::Attention& op, const Task& task, Libraries& libraries);
MaybePlan PlanFor(const tuned::AttentionBackward& op, const Task& task, Libraries& libraries);
MaybePlan PlanFor(const tuned::Norm& op, const Task& task, Libraries& libraries);
MaybePlan PlanFor(const tuned::NormBackward& op, const Task& task, Libraries& libraries);
MaybePlan PlanFor(const tuned::CrossEntropy& op, const Task& task, Libraries& libraries);
MaybePlan PlanFor(const tuned::CrossEntropyBackward& op, const Task& task, Libraries& libraries);

// For a product of a few vectors by a matrix, with or without a third input for its bias. A
// MatmulKernel must take this too, so that a cast which fusion leaves out changes no bit.
std::optional<KernelLaunch> PlanVectorProduct(const Task& task);

// Attention for a single query.
MaybePlan PlanDecoding(const tuned::Attention& op, const Task& task);

}  // namespace tensord::cuda

#endif  // CORE_CUDA_TUNED_PLANS_H_
