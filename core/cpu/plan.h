// The CPU's tuned kernels: for each op of core/device/tuned_op.h, a function that offers a plan.
#ifndef CORE_CPU_PLAN_H_
#define CORE_CPU_PLAN_H_

#include <functional>
#include <memory>
#include <utility>

#include "core/cpu/thread_pool.h"
#include "core/device/task.h"

namespace tensord::cpu {

// How many a product does in the time that a plain loop takes for one element.
inline constexpr double kMultiplyAddsPerElement = 32;

struct Plan : KernelPlan {
  double cost;  // See CostOf.
  std::function<void(const Task&, const Workers&)> run;
};
// Null if there is no kernel for these operands.
using MaybePlan = std::shared_ptr<const Plan>;

inline MaybePlan NewPlan(TunedOp op, double cost, decltype(Plan::run) run,
                         int64_t scratch_bytes = 0) {
  return std::make_shared<const Plan>(KernelPlan{std::move(op), scratch_bytes}, cost,
                                      std::move(run));
}

inline const Plan& PlanOf(const PlannedKernel& kernel) {
  return static_cast<const Plan&>(*kernel.plan);
}

// `threads` is the size of the pool.
MaybePlan PlanFor(const tuned::Product& op, const Task& task, int threads);
MaybePlan PlanFor(const tuned::QuantizedProduct& op, const Task& task, int threads);
MaybePlan PlanFor(const Convolution& op, const Task& task, int threads);
MaybePlan PlanFor(const tuned::Attention& op, const Task& task, int threads);
MaybePlan PlanFor(const tuned::AttentionBackward& op, const Task& task, int threads);
MaybePlan PlanFor(const tuned::Norm& op, const Task& task, int threads);
MaybePlan PlanFor(const tuned::NormBackward& op, const Task& task, int threads);
MaybePlan PlanFor(const tuned::CrossEntropy& op, const Task& task, int threads);
MaybePlan PlanFor(const tuned::CrossEntropyBackward& op, const Task& task, int threads);

}  // namespace tensord::cpu

#endif  // CORE_CPU_PLAN_H_
