// Layer norm and RMS norm. Each row is read once, and worked on while it is in the cache.
#include <algorithm>
#include <array>

#include "core/cpu/float_rows.h"
#include "core/cpu/kernels.h"
#include "core/cpu/layer_loops.h"
#include "core/cpu/plan.h"

namespace tensord::cpu {
namespace {

constexpr int64_t kMaxLength = 1 << 14;
using Row = std::array<float, kMaxLength>;

bool Suits(const Task& task) {
  return task.output().layout.shape.back() <= kMaxLength &&
         std::ranges::all_of(task.inputs, &FloatRows::Suits);
}

// A weight or a bias, which is all `usual` if it is absent.
const float* Parameter(const Strided& operand, float usual, int64_t length, Row& room) {
  if (operand.is_given()) return FloatRows(operand).Read(0, room.data());
  std::fill_n(room.begin(), length, usual);
  return room.data();
}

void Normalize(const tuned::Norm& op, const Task& task, const Workers& workers) {
  const FloatRows x(task.inputs[0]), y(task.output());
  const LayerLoops& loops = FindLayerLoops();
  Row weight_room, bias_room;
  const float* weight = Parameter(task.inputs[1], 1, x.length(), weight_room);
  const float* bias = Parameter(task.inputs[2], 0, x.length(), bias_room);
  ForEachRows(task.output().layout, workers, [&](int64_t first, int64_t rows) {
    Row in, out;
    for (int64_t row = first; row < first + rows; ++row) {
      const auto [mean, rstd] = loops.normalize(x.Read(row, in.data()), weight, bias, op.centred,
                                                op.eps, out.data(), x.length());
      y.Write(row, out.data());
      task.outputs[1].first<float>()[row] = mean;
      task.outputs[2].first<float>()[row] = rstd;
    }
  });
}

void NormalizeBackward(const Task& task, const Workers& workers) {
  const FloatRows grad(task.inputs[0]), x(task.inputs[1]), by_x(task.output());
  const Strided &means = task.inputs[3], &rstds = task.inputs[4];
  const int64_t rows = task.output().layout.shape[0], length = x.length();
  const int64_t parts = task.outputs[1].layout.shape[1], per_part = CeilDiv(rows, parts);
  const LayerLoops& loops = FindLayerLoops();
  const bool centred = means.is_given();
  Row weight_room;
  const float* weight = Parameter(task.inputs[2], 1, length, weight_room);
  workers.ForEach(parts, [&](int64_t part) {
    float* by_weight = task.outputs[1].first<float>() + part * length;
    float* by_bias = by_weight + parts * length;
    std::fill_n(by_weight, length, 0);
    std::fill_n(by_bias, length, 0);
    Row grad_room, x_room, out;
    for (int64_t row = part * per_part; row < std::min(rows, (part + 1) * per_part); ++row) {
      loops.normalize_backward(grad.Read(row, grad_room.data()), x.Read(row, x_room.data()), weight,
                               centred,
                               {centred ? means.first<float>()[row] : 0, rstds.first<float>()[row]},
                               out.data(), by_weight, by_bias, length);
      by_x.Write(row, out.data());
    }
  });
}

}  // namespace

MaybePlan PlanFor(const tuned::Norm& op, const Task& task, int /*threads*/) {
  if (!Suits(task)) return nullptr;
  return NewPlan(op, task.output().layout.numel(), std::bind_front(&Normalize, op));
}

MaybePlan PlanFor(const tuned::NormBackward& op, const Task& task, int /*threads*/) {
  auto is_statistic = [](const Strided& x) { return !x.is_given() || x.dtype == DType::kFloat32; };
  if (!Suits(task) || !is_statistic(task.inputs[3]) || !is_statistic(task.inputs[4]))
    return nullptr;
  return NewPlan(op, 2.0 * task.output().layout.numel(), &NormalizeBackward);
}

}  // namespace tensord::cpu
