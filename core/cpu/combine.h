// The opcodes by which reductions, scans and scatters combine two elements.
#ifndef CORE_CPU_COMBINE_H_
#define CORE_CPU_COMBINE_H_

#include "core/device/map_program.h"
#include "core/types/element.h"
#include "core/types/scalar_math.h"

namespace tensord::cpu {

template <Opcode kCombine, typename T>
inline T Combined(T a, T b) {
  if constexpr (kCombine == Opcode::kAdd) {
    return scalar::Plus(a, b);
  } else if constexpr (kCombine == Opcode::kMul) {
    return scalar::Times(a, b);
  } else {
    return kCombine == Opcode::kMaximum ? scalar::Larger(a, b) : scalar::Smaller(a, b);
  }
}

// Calls `visitor` with a function object for kAdd, kMul, kMaximum or kMinimum.
template <typename T, typename Visitor>
void VisitCombine(Opcode combine, Visitor visitor) {
  auto visit = [&]<Opcode kCombine>() {
    if (combine == kCombine) visitor([](T a, T b) { return Combined<kCombine>(a, b); });
  };
  visit.template operator()<Opcode::kAdd>();
  visit.template operator()<Opcode::kMul>();
  if constexpr (!kIsComplex<T>) {
    visit.template operator()<Opcode::kMaximum>();
    visit.template operator()<Opcode::kMinimum>();
  }
}

}  // namespace tensord::cpu

#endif  // CORE_CPU_COMBINE_H_
