// Cross-entropy, in one pass over the logits each way. It stores no probabilities.
#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "core/cpu/float_rows.h"
#include "core/cpu/kernels.h"
#include "core/cpu/layer_loops.h"
#include "core/cpu/plan.h"

namespace tensord::cpu {
namespace {

constexpr int64_t kPiece = 4096;
using Piece = std::array<float, kPiece>;

template <typename T>
T ElementOf(const Strided& vector, int64_t i) {
  return vector.first<T>()[i * vector.layout.strides[0]];
}

void ComputeLosses(const Task& task, const Workers& workers) {
  const FloatRows logits(task.inputs[0]);
  const LayerLoops& loops = FindLayerLoops();
  const int64_t classes = logits.length();
  ForEachRows(task.inputs[0].layout, workers, [&](int64_t first, int64_t rows) {
    Piece piece;
    for (int64_t row = first; row < first + rows; ++row) {
      OnlineSoftmax softmax;
      for (int64_t at = 0; at < classes && !workers.cancelled; at += kPiece) {
        const int64_t count = std::min(kPiece, classes - at);
        loops.extend(softmax, logits.Read(row, at, count, piece.data()), piece.data(), count);
      }
      float* statistics = task.outputs[1].first<float>() + 2 * row;
      statistics[0] = softmax.shift();
      statistics[1] = std::log(softmax.total);
      float& loss = task.output().first<float>()[row];
      if (const auto label = ElementOf<int64_t>(task.inputs[1], row);
          label >= 0 && label < classes) {
        loss = statistics[1] - (*logits.Read(row, label, 1, piece.data()) - statistics[0]);
      } else {
        loss = 0;
        if (std::atomic_ref(task.fault->raised).exchange(1) == 0) task.fault->index = label;
      }
    }
  });
}

void ComputeGradient(const Task& task, const Workers& workers) {
  const FloatRows logits(task.inputs[0]), statistics(task.inputs[2]), result(task.output());
  const LayerLoops& loops = FindLayerLoops();
  const int64_t classes = logits.length();
  ForEachRows(task.inputs[0].layout, workers, [&](int64_t first, int64_t rows) {
    Piece piece;
    for (int64_t row = first; row < first + rows; ++row) {
      const float* known = statistics.Read(row, piece.data());
      const float shift = known[0], share = std::exp(-known[1]);
      const auto grad = ElementOf<float>(task.inputs[3], row);
      const auto label = ElementOf<int64_t>(task.inputs[1], row);
      for (int64_t at = 0; at < classes && !workers.cancelled; at += kPiece) {
        const int64_t count = std::min(kPiece, classes - at);
        loops.exponentiate(logits.Read(row, at, count, piece.data()), shift, piece.data(), count);
        loops.scale(piece.data(), grad * share, piece.data(), count);
        if (label >= at && label < at + count) piece[label - at] -= grad;
        result.Write(row, at, count, piece.data());
      }
    }
  });
}

}  // namespace

MaybePlan PlanFor(const tuned::CrossEntropy& op, const Task& task, int /*threads*/) {
  if (!FloatRows::Suits(task.inputs[0])) return nullptr;
  return NewPlan(op, task.inputs[0].layout.numel(), &ComputeLosses);
}

MaybePlan PlanFor(const tuned::CrossEntropyBackward& op, const Task& task, int /*threads*/) {
  if (!FloatRows::Suits(task.inputs[0]) || !FloatRows::Suits(task.inputs[2]) ||
      task.inputs[3].dtype != DType::kFloat32)
    return nullptr;
  return NewPlan(op, task.inputs[0].layout.numel(), &ComputeGradient);
}

}  // namespace tensord::cpu
