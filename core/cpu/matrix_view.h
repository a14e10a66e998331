// The operands of a product, and the product of one piece of them on one thread.
#ifndef CORE_CPU_MATRIX_VIEW_H_
#define CORE_CPU_MATRIX_VIEW_H_

#include <algorithm>
#include <climits>
#include <cstdint>
#include <type_traits>

#include "core/cpu/blas.h"
#include "core/cpu/stored_matrix.h"
#include "core/cpu/thread_pool.h"
#include "core/device/task.h"
#include "core/types/scalar_math.h"

namespace tensord::cpu {

// In multiply-adds: less than this is not worth waking a thread for.
inline constexpr double kMinJobCost = 1 << 20;
// A multiply-add with a vector waits for memory, and takes at least this many times as long.
inline constexpr double kVectorCost = 4;
// Writing an element of the output takes about as long as this many.
inline constexpr int64_t kStoreCost = 16;
// Products are cut into pieces of about this side, which bounds how long cancelled work runs on.
inline constexpr int64_t kMaxSide = 2048;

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
  return {reinterpret_cast<T*>(operand.base) + OffsetOfPart(operand.layout, 2, batch),
          *MatrixOrderOf(operand.layout)};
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

}  // namespace tensord::cpu

#endif  // CORE_CPU_MATRIX_VIEW_H_
