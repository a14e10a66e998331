// The SIMD loops. All but the fill work on adjacent elements and know nothing of strides. Like
// those of product_loops.h and layer_loops.h, they are compiled for SSE2, AVX2 and AVX-512, and the
// best that the processor has is chosen.
#ifndef CORE_CPU_LOOPS_H_
#define CORE_CPU_LOOPS_H_

#include <cstdint>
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

// Fills each of `rows` adjacent rows with one element of a column, whose elements lie `stride`
// apart.
void FillRows(DType dtype, const void* column, int64_t stride, void* out, int64_t rows,
              int64_t length);

// Copies past the caches, so that the lines are not read before they are written. Other threads
// are sure to see the bytes only after this one has called EndStreaming.
void StreamBytes(const void* in, void* out, int64_t bytes);
void EndStreaming();

// The instruction set in use.
std::string_view SimdTarget();

}  // namespace tensord::cpu

#endif  // CORE_CPU_LOOPS_H_
