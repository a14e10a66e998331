#include "core/cpu/vector_products.h"

#include <algorithm>
#include <type_traits>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/cpu/kernels.h"
#include "core/cpu/loops.h"
#include "core/cpu/matrix_view.h"

namespace tensord::cpu {
namespace {

// A smaller matrix stays in a core's own cache from one product to the next.
constexpr int64_t kMinJoinedBytes = 256 << 10;
// BLAS has better loops for shorter rows or columns.
constexpr int64_t kMinLoopLength = 64;
// A piece has whole columns of most matrices, which are then read in order.
constexpr int64_t kMaxPieceRows = 8 * kMaxSide;
// More would save little, and keep a worker from other sessions for longer.
constexpr size_t kMaxJoined = 16;
// These keep the partial sums of slices small, and quick to add up.
constexpr int64_t kMaxSliceOutputs = 1 << 16, kMinSliceDepth = 64;

// The index of the input.
int MatrixSide(const Task& task) { return task.output().layout.shape.back() > 1 ? 1 : 0; }

// The matrix or the vector, transposed if need be so that the product is `matrix * vector`.
template <typename T>
Matrix<T> FactorOf(const Task& task, bool is_matrix) {
  const int side = MatrixSide(task);
  const Matrix<T> input = MatrixAt<T>(task.inputs[is_matrix ? side : 1 - side], 0);
  return side == 0 ? input : input.Transposed();
}

// A rectangle of the matrix: how many outputs it adds to, and how many terms to each.
struct Extent {
  int64_t rows, depth;
};

Extent ExtentOf(const Task& task) {
  return {task.output().layout.numel(), task.inputs[0].layout.shape.back()};
}

// Whether our own loop does the product, and not BLAS. This depends on the task alone, so that
// joining products changes no bit.
template <typename T>
bool SuitsLoop(const Task& task) {
  const auto [rows, depth] = ExtentOf(task);
  const bool by_columns = FactorOf<T>(task, /*is_matrix=*/true).order.column_major;
  return std::is_floating_point_v<T> && rows * depth * int64_t{sizeof(T)} >= kMinJoinedBytes &&
         rows > 1 && (by_columns ? rows : depth) >= kMinLoopLength &&
         FactorOf<T>(task, /*is_matrix=*/false).row_stride() == 1;
}

// Each thread gets a part that lies in adjacent memory. If the matrix lies by columns, that is a
// slice of every sum.
Extent PartFor(Extent whole, bool by_columns, int threads) {
  const auto [rows, depth] = whole;
  const int64_t jobs =
      std::clamp<double>(kVectorCost * rows * (depth + kStoreCost) / kMinJobCost, 1, threads);
  const int64_t slices = std::min(jobs, depth / kMinSliceDepth);
  if ((by_columns || rows == 1) && rows <= kMaxSliceOutputs && slices > 1)
    return {rows, CeilDiv(depth, slices)};
  return {CeilDiv(rows, jobs * 16) * 16, depth};
}

// Adds the product of a piece of the matrix. The innermost loop runs along its memory.
template <typename T>
void AddWithBlas(Matrix<T> matrix, Extent piece, Matrix<T> vector, T* out, const Workers& workers) {
  if (matrix.order.column_major) {
    Multiply<T>(vector.Transposed(), matrix.Transposed(), {out, {false, piece.rows}}, 1, piece.rows,
                piece.depth, /*accumulate=*/true, workers);
  } else {
    Multiply<T>(matrix, vector, {out, {false, 1}}, piece.rows, 1, piece.depth, /*accumulate=*/true,
                workers);
  }
}

template <typename T>
MatrixLines LinesOf(Matrix<T> matrix, Extent piece) {
  if (matrix.order.column_major)
    return {matrix.data, piece.depth, piece.rows, matrix.order.leading};
  return {matrix.data, piece.rows, piece.depth, matrix.order.leading};
}

template <typename T>
void RunTyped(absl::Span<const Task* const> tasks, const Workers& workers) {
  const Task& first = *tasks[0];
  const DType dtype = first.output().dtype;
  const Matrix<T> matrix = FactorOf<T>(first, /*is_matrix=*/true);
  const bool by_columns = matrix.order.column_major;
  const VectorLoop loop = SuitsLoop<T>(first) ? FindVectorLoop(dtype, by_columns) : nullptr;
  const Extent whole = ExtentOf(first), part = PartFor(whole, by_columns, workers.pool.threads());
  const int64_t slices = CeilDiv(whole.depth, part.depth);
  absl::InlinedVector<Matrix<T>, kMaxJoined> vectors;
  for (const Task* task : tasks) vectors.push_back(FactorOf<T>(*task, /*is_matrix=*/false));

  std::vector<T> partial((slices - 1) * tasks.size() * whole.rows);
  auto sums = [&](int64_t slice, size_t v) {
    return slice == 0 ? tasks[v]->output().first<T>()
                      : &partial[((slice - 1) * tasks.size() + v) * whole.rows];
  };
  workers.ForEach(CeilDiv(whole.rows, part.rows) * slices, [&](int64_t job) {
    const int64_t slice = job % slices, top = job / slices * part.rows, left = slice * part.depth;
    const int64_t bottom = std::min(whole.rows, top + part.rows);
    const int64_t right = std::min(whole.depth, left + part.depth);
    for (size_t v = 0; v < tasks.size() && slice == 0; ++v)
      std::fill(sums(0, v) + top, sums(0, v) + bottom, T{0});
    for (int64_t i = top; i < bottom; i += kMaxPieceRows) {
      for (int64_t p = left; p < right && !workers.cancelled; p += kMaxSide) {
        const Extent piece = {std::min(kMaxPieceRows, bottom - i), std::min(kMaxSide, right - p)};
        if (loop == nullptr) {
          AddWithBlas(matrix.From(i, p), piece, vectors[0].From(p, 0), sums(slice, 0) + i, workers);
          continue;
        }
        absl::InlinedVector<VectorPair, kMaxJoined> pairs;
        for (size_t v = 0; v < tasks.size(); ++v)
          pairs.push_back({vectors[v].From(p, 0).data, sums(slice, v) + i});
        loop(LinesOf(matrix.From(i, p), piece), pairs);
      }
    }
  });
  const Loop add = FindLoop(Opcode::kAdd, dtype, dtype);
  for (size_t v = 0; v < tasks.size(); ++v) {
    for (int64_t slice = 1; slice < slices; ++slice)
      add(sums(0, v), sums(slice, v), nullptr, sums(0, v), whole.rows);
  }
}

}  // namespace

bool IsVectorProduct(const Task& task) {
  if (!std::holds_alternative<MatmulKernel>(task.kernel)) return false;
  const Layout& output = task.output().layout;
  return output.numel() == std::max(output.shape[output.rank() - 2], output.shape.back());
}

bool IsJoinable(const Task& task) {
  return IsVectorProduct(task) &&
         VisitType(task.output().dtype, [&]<typename T>(T) { return SuitsLoop<T>(task); });
}

bool CanJoin(absl::Span<const Task* const> tasks, const Task& product) {
  const Task& first = *tasks[0];
  const int side = MatrixSide(product);
  return tasks.size() < kMaxJoined && IsVectorProduct(first) && MatrixSide(first) == side &&
         first.inputs[side].base == product.inputs[side].base &&
         static_cast<const Region&>(first.inputs[side]) == product.inputs[side] &&
         IsJoinable(first);
}

void RunVectorProducts(absl::Span<const Task* const> tasks, const Workers& workers) {
  VisitType(tasks[0]->output().dtype, [&]<typename T>(T) { RunTyped<T>(tasks, workers); });
}

}  // namespace tensord::cpu
