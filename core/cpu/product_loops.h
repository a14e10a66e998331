// The SIMD loops of products. Each adds up in an order that does not depend on the dtype in which
// an operand is stored, so a narrow one gives the bits that its float32 copy would.
#ifndef CORE_CPU_PRODUCT_LOOPS_H_
#define CORE_CPU_PRODUCT_LOOPS_H_

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "core/cpu/loops.h"
#include "core/cpu/stored_matrix.h"

namespace tensord::cpu {

// Where a product goes, or with `accumulate` what it is added to.
struct Sums {
  float* data;
  int64_t row_stride;
  bool accumulate;

  Sums From(int64_t row, int64_t col) const {
    return {data + row * row_stride + col, row_stride, accumulate};
  }
};

struct Product {
  // Multiplies an m by k matrix by a k by n one, where n is at most kProductCols. Only the second
  // may be quantized.
  void (*multiply)(const StoredMatrix& a, const StoredMatrix& b, Sums c, int64_t m, int64_t n,
                   int64_t k);
  // The smallest n at which it runs at full speed, if `a` is row-major.
  int64_t fewest_cols;
};
inline constexpr int64_t kProductCols = 256;
inline constexpr int64_t kProductRows = 6;  // It does best if m is a multiple of this.

// None where BLAS is faster, as it always is below AVX2.
std::optional<Product> FindProduct(int64_t shortest_side = 1);

// A rectangle of a matrix: how many outputs it adds to, and how many terms to each.
struct Extent {
  int64_t rows, depth;
};

// A vector, and the one that its product with a matrix is added to.
struct VectorPair {
  const void* in;
  void* out;
};

// The vectors are float64 if the matrix is, and otherwise float32. No pair's result depends on the
// other pairs.
void MultiplyVectors(const StoredMatrix& matrix, Extent extent, absl::Span<const VectorPair> pairs);

// The longest line that the next two take from a quantized matrix, and the most vectors.
inline constexpr int64_t kMaxWidenedLength = 1 << 14;
inline constexpr int64_t kMaxNarrowVectors = 4;

// Likewise for a quantized, row-major matrix, from the start of a group on. `dtype` is the one
// that the vectors were widened from, which says how precise the sums must be. It needs AVX2.
void MultiplyQuantized(const StoredMatrix& matrix, Extent extent, DType dtype,
                       absl::Span<const VectorPair> pairs);

// Writes the first `length` elements of `count` lines as rows of float32.
void WidenLines(const StoredMatrix& matrix, int64_t count, int64_t length, float* out,
                int64_t out_stride);

}  // namespace tensord::cpu

#endif  // CORE_CPU_PRODUCT_LOOPS_H_
