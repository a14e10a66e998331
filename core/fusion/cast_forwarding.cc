#include "core/fusion/cast_forwarding.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <variant>

namespace tensord {
namespace {

// A smaller copy costs less than the search for its readers.
constexpr int64_t kMinBytes = 32 << 10;

// Null for a product of the MatmulKernel.
const KernelPlan* PlanOf(const Launch& launch) {
  const auto* planned = std::get_if<PlannedKernel>(&launch.task.kernel);
  return planned != nullptr ? planned->plan.get() : nullptr;
}

bool IsProduct(const Launch& launch) {
  const KernelPlan* plan = PlanOf(launch);
  return plan != nullptr ? std::holds_alternative<tuned::Product>(plan->op)
                         : std::holds_alternative<MatmulKernel>(launch.task.kernel);
}

void Forward(const Launch& cast, Launch& product, int operand) {
  const Strided& original = cast.task.inputs[0];
  Task task = product.task;
  if (task.inputs[operand].dtype != cast.task.output().dtype) return;
  task.inputs[operand].dtype = original.dtype;
  task.inputs[operand].layout.offset += original.layout.offset;
  if (task.inputs.size() == 2) task.inputs.push_back({AbsentRegion()});
  auto plan = product.writes[0]->device().PlanFor(tuned::Product{}, task);
  const int64_t scratch_bytes = PlanOf(product) != nullptr ? PlanOf(product)->scratch_bytes : 0;
  if (!plan || plan->scratch_bytes > scratch_bytes) return;
  task.kernel = PlannedKernel{std::move(plan)};
  product.task = std::move(task);
  product.reads.resize(product.task.inputs.size());
  product.reads[operand] = cast.reads[0];
}

}  // namespace

bool IsWideningCast(const Launch& launch) {
  const auto* map = std::get_if<MapKernel>(&launch.task.kernel);
  if (map == nullptr || launch.writes[0]->bytes() < kMinBytes || map->combine || launch.preserves ||
      map->program.instructions().size() != 2 || map->program[0].opcode != Opcode::kLoad ||
      map->program[1].opcode != Opcode::kCast)
    return false;
  const Region &from = launch.task.inputs[0], &to = launch.task.output();
  for (int d = 0; d < to.layout.rank(); ++d) {
    if (to.layout.shape[d] > 1 && from.layout.strides[d] != to.layout.strides[d]) return false;
  }
  return (IsFloat(from.dtype) || from.dtype == DType::kInt8) && IsFloat(to.dtype) &&
         SizeOf(from.dtype) < SizeOf(to.dtype) && Covers(to, *launch.writes[0]) &&
         launch.reads[0] != launch.writes[0];
}

void ForwardCasts(absl::Span<Launch> launches) {
  for (auto cast = launches.begin(); cast != launches.end(); ++cast) {
    if (!IsWideningCast(*cast)) continue;
    const std::shared_ptr<Storage>&original = cast->reads[0], &copy = cast->writes[0];
    for (auto later = cast + 1; later != launches.end(); ++later) {
      if (std::ranges::any_of(later->writes, [&](auto& x) { return x == original || x == copy; }))
        break;
      for (int operand = 0; operand < 2 && IsProduct(*later); ++operand) {
        if (later->reads[operand] == copy) Forward(*cast, *later, operand);
      }
    }
  }
}

}  // namespace tensord
