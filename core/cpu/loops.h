// The SIMD loops. All but the product and the fill work on adjacent elements and know nothing of
// strides. They are compiled for SSE2, AVX2 and AVX-512, and the best that the processor has is
// chosen.
#ifndef CORE_CPU_LOOPS_H_
#define CORE_CPU_LOOPS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/types/span.h"
#include "core/device/map_program.h"
#include "core/types/dtype.h"

namespace tensord::cpu {

inline constexpr int64_t kLineBytes = 64;  // Of the caches.

// Applies an opcode to `count` elements. `out` is either one of the operands or apart from them
// all. An element's result does not depend on its neighbours. Returns false after a division by
// zero, or if a requirement is not met.
using Loop = bool (*)(const void* a, const void* b, const void* c, void* out, int64_t count);

// The opcode must be defined for that dtype.
Loop FindLoop(Opcode opcode, DType operand, DType result);

// The loops that call a function for each element, and so are compiled only once.
Loop FindScalarLoop(Opcode opcode, DType operand);

// One operation on a running value. `out` is one of the sources or apart from them all.
struct Link {
  struct Source {
    enum Kind : uint8_t {
      kNone,
      kRepeated,  // One element stands for all.
      kCached,
      kStreamed,  // The elements after these will be wanted too.
    } kind = kNone;
    const void* data = nullptr;
  };

  Opcode opcode;
  bool reversed;   // Whether the running value is the second operand.
  Source start;    // Replaces the running value first.
  Source operand;  // The other one.
  void* out;       // If set, the result is also stored here.
};

// Gives what a Loop for each link would, but keeps the running value in registers.
using Chain = void (*)(absl::Span<const Link> links, int64_t count);

// These opcodes are cheaper than the loads and the store that a separate loop would need.
constexpr bool CanChain(Opcode opcode, DType dtype) {
  return (dtype == DType::kFloat32 || dtype == DType::kFloat64) &&
         (opcode == Opcode::kSqrt || (opcode >= Opcode::kAdd && opcode <= Opcode::kDiv));
}

Chain FindChain(DType dtype);

// Combines each of `runs` adjacent runs of `length` elements, at least one, into an element of
// `out`.
using Fold = void (*)(const void* in, int64_t runs, int64_t length, void* out);

Fold FindFold(Opcode combine, DType dtype);

// Softmax, or its logarithm, of each of `rows` adjacent rows of floats.
void SoftmaxRows(DType dtype, bool log, const void* in, void* out, int64_t rows, int64_t length);

// Fills each of `rows` adjacent rows with one element of a column, whose elements lie `stride`
// apart.
void FillRows(DType dtype, const void* column, int64_t stride, void* out, int64_t rows,
              int64_t length);

// Copies past the caches, so that the lines are not read before they are written. Other threads
// are sure to see the bytes only after this one has called EndStreaming.
void StreamBytes(const void* in, void* out, int64_t bytes);
void EndStreaming();

// An operand of a product. One of its strides is 1.
struct Factors {
  const float* data;
  int64_t row_stride, col_stride;

  Factors From(int64_t row, int64_t col) const {
    return {data + row * row_stride + col * col_stride, row_stride, col_stride};
  }
};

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
  // Multiplies an m by k matrix by a k by n one, where n is at most kProductCols.
  void (*multiply)(Factors a, Factors b, Sums c, int64_t m, int64_t n, int64_t k);
  // The smallest n at which it runs at full speed, if `a` is row-major.
  int64_t fewest_cols;
};
inline constexpr int64_t kProductCols = 256;
inline constexpr int64_t kProductRows = 6;  // It does best if m is a multiple of this.

// None where BLAS is faster, as it always is below AVX2.
std::optional<Product> FindProduct(int64_t shortest_side);

// A matrix, as its rows or as its columns.
struct MatrixLines {
  const void* data;
  int64_t count, length, leading;
};

// A vector, and the one that its product with a matrix is added to.
struct VectorPair {
  const void* in;
  void* out;
};

// No pair's result depends on the other pairs.
using VectorLoop = void (*)(const MatrixLines& matrix, absl::Span<const VectorPair> pairs);

// For float32 and float64.
VectorLoop FindVectorLoop(DType dtype, bool by_columns);

// The instruction set in use.
std::string_view SimdTarget();

}  // namespace tensord::cpu

#endif  // CORE_CPU_LOOPS_H_
