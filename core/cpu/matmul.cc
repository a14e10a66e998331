// Matrix products. The output is cut into tiles, and the pool calls single-threaded BLAS on each.
#include <algorithm>
#include <climits>
#include <type_traits>

#include "core/cpu/blas.h"
#include "core/cpu/kernels.h"
#include "core/tensor/scalar_math.h"

namespace tensord::cpu {
namespace {

// In multiply-adds: less than this is not worth waking a thread for.
constexpr double kMinJobCost = 1 << 20;
// No BLAS call has a longer side than this. That bounds how long cancelled work runs on.
constexpr int64_t kMaxSide = 2048;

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

// Tiles are as large and as square as keeps every thread busy, because each repacks its operands.
Grid ChooseTiles(int64_t batches, int64_t m, int64_t n, int64_t k, int threads) {
  int64_t down = CeilDiv(m, kMaxSide), across = CeilDiv(n, kMaxSide);
  const double cost = static_cast<double>(batches) * m * n * k;
  const double wanted =
      std::min<double>({1.0 * threads, cost / kMinJobCost, 1.0 * batches * m * n});
  while (static_cast<double>(batches * down * across + 1) <= wanted) {
    ++(m / down >= n / across ? down : across);
  }
  auto side = [](int64_t size, int64_t parts) { return CeilDiv(CeilDiv(size, parts), 16) * 16; };
  return {std::min(m, side(m, down)), std::min(n, side(n, across))};
}

template <typename T>
void Matmul(const Task& task, const Workers& workers) {
  const Layout& output = task.output().layout;
  const int64_t m = output.shape[output.rank() - 2], n = output.shape.back();
  const int64_t k = task.inputs[0].layout.shape.back(), batches = output.numel() / (m * n);
  const Grid tile = ChooseTiles(batches, m, n, k, workers.pool.threads());
  const int64_t down = CeilDiv(m, tile.rows), across = CeilDiv(n, tile.cols);
  const int64_t tiles = batches * down * across;
  const int64_t per_job =
      std::max(1.0, kMinJobCost / (static_cast<double>(tile.rows) * tile.cols * k));
  workers.ForEach(CeilDiv(tiles, per_job), [&](int64_t job) {
    for (int64_t t = job * per_job; t < std::min(tiles, (job + 1) * per_job); ++t) {
      const int64_t batch = t / (down * across), i = t / across % down * tile.rows,
                    j = t % across * tile.cols;
      const Matrix<T> a = MatrixAt<T>(task.inputs[0], batch),
                      b = MatrixAt<T>(task.inputs[1], batch);
      const Matrix<T> c{task.output().first<T>() + batch * m * n, {false, n}};
      for (int64_t p = 0; p < k && !workers.cancelled; p += kMaxSide) {
        Multiply(a.From(i, p), b.From(p, j), c.From(i, j), std::min(tile.rows, m - i),
                 std::min(tile.cols, n - j), std::min(kMaxSide, k - p), /*accumulate=*/p > 0,
                 workers);
      }
    }
  });
}

}  // namespace

void Run(const MatmulKernel& /*kernel*/, const Task& task, const Workers& workers) {
  VisitType(task.output().dtype, [&]<typename T>(T) { Matmul<T>(task, workers); });
}

}  // namespace tensord::cpu
