#include "core/cpu/vector_products.h"

#include <algorithm>
#include <cstring>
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
// Reading this many elements takes about as long as bringing in another thread.
constexpr double kMinPartElements = 1 << 16;
// A thread may lose its core for a while, so a matrix has parts to spare once they are this large.
constexpr double kSparePartElements = 1 << 20, kMaxPartsPerThread = 8;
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

Extent ExtentOf(const Task& task) {
  return {task.output().layout.numel(), task.inputs[0].layout.shape.back()};
}

bool HasOneVector(const Task& product) {
  const Layout& output = product.output().layout;
  return output.numel() == std::max(output.shape[output.rank() - 2], output.shape.back());
}

// Each thread gets a part that lies in adjacent memory. If the matrix lies by columns, that is a
// slice of every sum.
Extent PartFor(Extent whole, bool by_columns, int threads) {
  const auto [rows, depth] = whole;
  const double elements = 1.0 * rows * (depth + kStoreCost);
  const int64_t jobs = std::clamp<double>(elements / kMinPartElements, 1, threads);
  const int64_t slices = std::min(jobs, depth / kMinSliceDepth);
  if ((by_columns || rows == 1) && rows <= kMaxSliceOutputs && slices > 1)
    return {rows, CeilDiv(depth, slices)};
  const int64_t each = std::clamp(elements / jobs / kSparePartElements, 1.0, kMaxPartsPerThread);
  return {CeilDiv(rows, jobs * (by_columns ? 1 : each) * 16) * 16, depth};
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
void RunTyped(absl::Span<const Task* const> tasks, const Workers& workers) {
  const Task& first = *tasks[0];
  const Matrix<T> matrix = FactorOf<T>(first, /*is_matrix=*/true);
  const StoredMatrix stored = {first.output().dtype,
                               reinterpret_cast<const std::byte*>(matrix.data), matrix.order};
  const bool suits_loop = SuitsVectorLoop(first);
  absl::InlinedVector<Matrix<T>, kMaxJoined> vectors;
  absl::InlinedVector<std::byte*, kMaxJoined> outputs;
  for (const Task* task : tasks) {
    vectors.push_back(FactorOf<T>(*task, /*is_matrix=*/false));
    outputs.push_back(task->output().address());
  }
  auto add = [&](int64_t row, int64_t col, Extent piece, absl::Span<std::byte* const> sums) {
    if (!suits_loop) {
      return AddWithBlas(matrix.From(row, col), piece, vectors[0].From(col, 0),
                         reinterpret_cast<T*>(sums[0]), workers);
    }
    absl::InlinedVector<VectorPair, kMaxJoined> pairs;
    for (size_t v = 0; v < tasks.size(); ++v)
      pairs.push_back({vectors[v].From(col, 0).data, sums[v]});
    MultiplyVectors(stored.From(row, col), piece, pairs);
  };
  SumPieces(ExtentOf(first), matrix.order.column_major, stored.dtype, outputs, workers, add);
}

}  // namespace

void SumPieces(Extent whole, bool by_columns, DType dtype, absl::Span<std::byte* const> outputs,
               const Workers& workers, AddPiece add) {
  const Extent part = PartFor(whole, by_columns, workers.pool.threads());
  // A piece has whole lines of most matrices, which are then read in order.
  const Extent most =
      by_columns ? Extent{kMaxWidenedLength, kMaxSide} : Extent{kMaxSide, kMaxWidenedLength};
  const int64_t slices = CeilDiv(whole.depth, part.depth), size = SizeOf(dtype);
  std::vector<std::byte> partial((slices - 1) * outputs.size() * whole.rows * size);
  auto sums = [&](int64_t slice, size_t v) {
    return slice == 0 ? outputs[v]
                      : &partial[((slice - 1) * outputs.size() + v) * whole.rows * size];
  };
  workers.ForEach(CeilDiv(whole.rows, part.rows) * slices, [&](int64_t job) {
    const int64_t slice = job % slices, top = job / slices * part.rows, left = slice * part.depth;
    const int64_t bottom = std::min(whole.rows, top + part.rows);
    const int64_t right = std::min(whole.depth, left + part.depth);
    for (int64_t i = top; i < bottom; i += most.rows) {
      const int64_t rows = std::min(most.rows, bottom - i);
      absl::InlinedVector<std::byte*, kMaxJoined> places;
      for (size_t v = 0; v < outputs.size(); ++v)
        std::memset(places.emplace_back(sums(slice, v) + i * size), 0, rows * size);
      for (int64_t p = left; p < right && !workers.cancelled; p += most.depth)
        add(i, p, {rows, std::min(most.depth, right - p)}, places);
    }
  });
  for (size_t v = 0; v < outputs.size(); ++v) {
    for (int64_t slice = 1; slice < slices; ++slice)
      FindLoop(Opcode::kAdd, dtype, dtype)(outputs[v], sums(slice, v), nullptr, outputs[v],
                                           whole.rows);
  }
}

bool IsVectorProduct(const Task& task) {
  return std::holds_alternative<MatmulKernel>(task.kernel) && HasOneVector(task);
}

bool SuitsVectorLoop(const Task& product) {
  const DType dtype = product.output().dtype;
  const auto [rows, depth] = ExtentOf(product);
  const int side = MatrixSide(product);
  if (!HasOneVector(product) || !IsFloat(dtype) || rows == 1 ||
      rows * depth * SizeOf(dtype) < kMinJoinedBytes)
    return false;
  const bool by_columns = MatrixOrderOf(product.inputs[side].layout)->column_major == (side == 0);
  return (by_columns ? rows : depth) >= kMinLoopLength &&
         product.inputs[1 - side].layout.strides.end()[side - 2] == 1;
}

bool IsJoinable(const Task& task) { return IsVectorProduct(task) && SuitsVectorLoop(task); }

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
