// Matrix products. The output is cut into tiles, and the pool multiplies each on one thread.
#include <algorithm>
#include <climits>
#include <cmath>
#include <type_traits>
#include <vector>

#include "core/cpu/blas.h"
#include "core/cpu/kernels.h"
#include "core/cpu/loops.h"
#include "core/tensor/scalar_math.h"

namespace tensord::cpu {
namespace {

// In multiply-adds: less than this is not worth waking a thread for.
constexpr double kMinJobCost = 1 << 20;
// A multiply-add with a vector waits for memory, and takes at least this many times as long.
constexpr double kVectorCost = 4;
// Writing an element of the output takes about as long as this many.
constexpr int64_t kStoreCost = 16;
// No tile has a longer side than this. That bounds how long cancelled work runs on.
constexpr int64_t kMaxSide = 2048;
// A tile of our own loop copies its right operand, which costs as much as a few rows do.
constexpr int64_t kMinLoopRows = 8 * kProductRows, kMaxLoopRows = 512;
// Where narrower tiles cost nothing, this many leave little to wait for at the end.
constexpr int64_t kFreeTilesPerThread = 16;
// These keep the partial sums of slices small, and quick to add up.
constexpr int64_t kMaxSliceOutputs = 1 << 16, kMinSliceDepth = 64;

template <typename T>
struct Matrix {
  T* data;
  MatrixOrder order;

  int64_t row_stride() const { return order.column_major ? 1 : order.leading; }
  int64_t col_stride() const { return order.column_major ? order.leading : 1; }
  T& at(int64_t row, int64_t col) const { return data[row * row_stride() + col * col_stride()]; }
  Matrix From(int64_t row, int64_t col) const { return {&at(row, col), order}; }
  Matrix Transposed() const { return {data, {!order.column_major, order.leading}}; }
  CBLAS_TRANSPOSE transpose() const { return order.column_major ? CblasTrans : CblasNoTrans; }
};

template <typename T>
Matrix<T> MatrixAt(const Strided& operand, int64_t batch) {
  const Layout& layout = operand.layout;
  T* data = operand.first<T>();
  for (int d = layout.rank() - 3; d >= 0; batch /= layout.shape[d--]) {
    data += batch % layout.shape[d] * layout.strides[d];
  }
  return {data, *MatrixOrderOf(layout)};
}

template <typename T>
void BlasMultiply(Matrix<T> a, Matrix<T> b, Matrix<T> c, int m, int n, int k, T beta) {
  const T one = 1;
  // With a vector on either side, gemv is several times faster than gemm.
  if (n == 1) {
    Pick<T>(cblas_sgemv, cblas_dgemv, cblas_cgemv, cblas_zgemv)(
        a.order.column_major ? CblasColMajor : CblasRowMajor, CblasNoTrans, m, k, Factor(one),
        a.data, a.order.leading, b.data, b.row_stride(), Factor(beta), c.data, c.row_stride());
  } else if (m == 1) {
    BlasMultiply(b.Transposed(), a.Transposed(), c.Transposed(), n, m, k, beta);
  } else {
    Pick<T>(cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm)(
        CblasRowMajor, a.transpose(), b.transpose(), m, n, k, Factor(one), a.data, a.order.leading,
        b.data, b.order.leading, Factor(beta), c.data, c.order.leading);
  }
}

// c = a b, or c += a b.
template <typename T>
void Multiply(Matrix<T> a, Matrix<T> b, Matrix<T> c, int m, int n, int k, bool accumulate,
              const Workers& workers) {
  if constexpr (!std::is_integral_v<T>) {
    if (std::max({a.order.leading, b.order.leading, c.order.leading}) <= INT_MAX) {
      const BlasPermit permit;
      return BlasMultiply<T>(a, b, c, m, n, k, accumulate ? 1 : 0);
    }
  }
  for (int i = 0; i < m && !workers.cancelled; ++i) {
    T* row = &c.at(i, 0);
    if (!accumulate) std::fill_n(row, n, T{0});
    for (int p = 0; p < k; ++p) {
      const T factor = a.at(i, p);
      for (int j = 0; j < n; ++j) row[j] = scalar::Plus(row[j], scalar::Times(factor, b.at(p, j)));
    }
  }
}

struct Grid {
  int64_t rows, cols;  // Of one tile.
};

struct Sizes {
  int64_t batches, m, n, k;

  bool has_vector() const { return m == 1 || n == 1; }
  // How many jobs a part of the output is enough work for.
  double JobsFor(int64_t outputs) const {
    return (has_vector() ? kVectorCost : 1) * outputs * (k + kStoreCost) / kMinJobCost;
  }
  // How many tiles there is enough work for, up to `most`.
  double TilesWanted(double most) const {
    return std::min({most, JobsFor(batches * m * n), 1.0 * batches * m * n});
  }
};

// Tiles are as large and as square as keeps every thread busy, because each repacks its operands.
Grid TilesForBlas(const Sizes& sizes, int threads) {
  const auto [batches, m, n, k] = sizes;
  int64_t down = CeilDiv(m, kMaxSide), across = CeilDiv(n, kMaxSide);
  while (static_cast<double>(batches * down * across + 1) <= sizes.TilesWanted(threads)) {
    ++(m / down >= n / across ? down : across);
  }
  auto side = [](int64_t size, int64_t parts) { return CeilDiv(CeilDiv(size, parts), 16) * 16; };
  return {std::min(m, side(m, down)), std::min(n, side(n, across))};
}

// These are cheap enough for each thread to get several, so none waits for one that lost its core.
Grid TilesForLoop(const Sizes& sizes, int64_t fewest_cols, int threads) {
  const auto [batches, m, n, k] = sizes;
  // Tiles side by side pack the right operand once, and those above each other pack it each.
  const bool is_narrow = m <= kMaxLoopRows && batches * CeilDiv(n, kProductCols) < 2 * threads;
  int64_t cols = is_narrow ? kProductCols / 2 : kProductCols;
  while (cols > fewest_cols &&
         batches * CeilDiv(m, kMaxLoopRows) * CeilDiv(n, cols) < kFreeTilesPerThread * threads)
    cols /= 2;
  const int64_t across = CeilDiv(n, cols);
  const int64_t down = std::max<int64_t>(
      CeilDiv(m, kMaxLoopRows), std::ceil(sizes.TilesWanted(2.0 * threads) / (batches * across)));
  const int64_t rows =
      std::max(kMinLoopRows, CeilDiv(CeilDiv(m, down), kProductRows) * kProductRows);
  return {std::min(m, rows), std::min(n, cols)};
}

// `multiply` takes what Multiply does, but for the workers.
template <typename T>
void MultiplyTiles(const Task& task, const Sizes& sizes, Grid tile, const Workers& workers,
                   auto multiply) {
  const int64_t m = sizes.m, n = sizes.n, k = sizes.k;
  const int64_t down = CeilDiv(m, tile.rows), across = CeilDiv(n, tile.cols);
  const int64_t tiles = sizes.batches * down * across;
  const int64_t per_job = std::max(1.0, 1 / sizes.JobsFor(tile.rows * tile.cols));

  workers.ForEach(CeilDiv(tiles, per_job), [&](int64_t job) {
    for (int64_t t = job * per_job; t < std::min(tiles, (job + 1) * per_job); ++t) {
      const int64_t batch = t / (down * across), i = t / across % down * tile.rows,
                    j = t % across * tile.cols;
      const Matrix<T> a = MatrixAt<T>(task.inputs[0], batch),
                      b = MatrixAt<T>(task.inputs[1], batch);
      const Matrix<T> c{task.output().first<T>() + batch * m * n, {false, n}};
      for (int64_t p = 0; p < k && !workers.cancelled; p += kMaxSide) {
        multiply(a.From(i, p), b.From(p, j), c.From(i, j), std::min(tile.rows, m - i),
                 std::min(tile.cols, n - j), std::min(kMaxSide, k - p), /*accumulate=*/p > 0);
      }
    }
  });
}

// A product with a vector goes at the speed at which the matrix is read. Where the matrix's memory
// runs along the output, tiles would each read a piece of every row. Slices of the sum read in
// order.
int64_t SlicesWanted(const Task& task, const Sizes& sizes, int threads) {
  const auto [batches, m, n, k] = sizes;
  if (batches > 1 || !sizes.has_vector() || m * n > kMaxSliceOutputs) return 0;
  if (m > 1 && !MatrixOrderOf(task.inputs[0].layout)->column_major) return 0;
  if (n > 1 && MatrixOrderOf(task.inputs[1].layout)->column_major) return 0;
  return std::min<double>({1.0 * threads, sizes.JobsFor(m * n), 1.0 * k / kMinSliceDepth});
}

template <typename T>
void MultiplySlices(const Task& task, const Sizes& sizes, int64_t slices, const Workers& workers) {
  const int64_t m = sizes.m, n = sizes.n, k = sizes.k, depth = CeilDiv(k, slices);
  const Matrix<T> a = MatrixAt<T>(task.inputs[0], 0), b = MatrixAt<T>(task.inputs[1], 0);
  std::vector<T> partial(slices * m * n);
  workers.ForEach(slices, [&](int64_t slice) {
    const int64_t end = std::min(k, (slice + 1) * depth);
    for (int64_t p = slice * depth; p < end && !workers.cancelled; p += kMaxSide) {
      Multiply<T>(a.From(0, p), b.From(p, 0), {&partial[slice * m * n], {false, n}}, m, n,
                  std::min(kMaxSide, end - p), /*accumulate=*/true, workers);
    }
  });
  const DType dtype = task.output().dtype;
  const Loop add = FindLoop(Opcode::kAdd, dtype, dtype);
  T* const out = task.output().first<T>();
  for (int64_t slice = 1; slice < slices; ++slice)
    add(slice == 1 ? partial.data() : out, &partial[slice * m * n], nullptr, out, m * n);
}

Factors FactorsOf(Matrix<float> x) { return {x.data, x.row_stride(), x.col_stride()}; }

}  // namespace

void Run(const MatmulKernel& /*kernel*/, const Task& task, const Workers& workers) {
  const Layout& output = task.output().layout;
  const int64_t m = output.shape[output.rank() - 2], n = output.shape.back();
  const Sizes sizes = {output.numel() / (m * n), m, n, task.inputs[0].layout.shape.back()};
  const int threads = workers.pool.threads();

  if (const std::optional<Product> product = FindProduct(std::min({m, n, sizes.k}));
      product && task.output().dtype == DType::kFloat32 && !sizes.has_vector()) {
    const bool by_rows = MatrixAt<float>(task.inputs[0], 0).col_stride() == 1;
    return MultiplyTiles<float>(
        task, sizes, TilesForLoop(sizes, by_rows ? product->fewest_cols : kProductCols, threads),
        workers,
        [loop = product->multiply](auto a, auto b, auto c, int64_t rows, int64_t cols,
                                   int64_t depth, bool accumulate) {
          loop(FactorsOf(a), FactorsOf(b), {c.data, c.row_stride(), accumulate}, rows, cols, depth);
        });
  }
  VisitType(task.output().dtype, [&]<typename T>(T) {
    if (const int64_t slices = SlicesWanted(task, sizes, threads); slices > 1)
      return MultiplySlices<T>(task, sizes, slices, workers);
    MultiplyTiles<T>(task, sizes, TilesForBlas(sizes, threads), workers,
                     [&](auto... arguments) { Multiply<T>(arguments..., workers); });
  });
}

}  // namespace tensord::cpu
