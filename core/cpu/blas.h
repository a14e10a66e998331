// Thread and buffer limits for OpenBLAS, and helpers that pick its routine for a dtype.
#ifndef CORE_CPU_BLAS_H_
#define CORE_CPU_BLAS_H_

#include <cblas.h>

#include <atomic>
#include <tuple>

#include "core/types/element.h"

namespace tensord::cpu {

// Keeps the library from using threads of its own.
void InitializeBlas();

// Hold one over each call. OpenBLAS has a fixed table of work buffers, and ends the process if
// calls exceed it. Long calls have a part of it to themselves, so that short ones never wait long.
class BlasPermit {
 public:
  // For a short call.
  BlasPermit();
  // For a long one. It gives up waiting once `cancelled` is set.
  explicit BlasPermit(const std::atomic<bool>& cancelled);
  BlasPermit(const BlasPermit&) = delete;
  BlasPermit& operator=(const BlasPermit&) = delete;
  ~BlasPermit();

  bool is_granted() const { return is_granted_; }

 private:
  const bool is_long_;
  bool is_granted_ = true;
};

// The routine for T, of those that start with s, d, c and z.
template <typename T>
constexpr auto Pick(auto s, auto d, auto c, auto z) {
  return std::get<kIsComplex<T> ? 2 + (sizeof(T) == 16) : sizeof(T) == 8>(std::tuple(s, d, c, z));
}

// CBLAS takes a real factor by value, and a complex one by address.
template <typename T>
auto Factor(const T& value) {
  if constexpr (kIsComplex<T>) {
    return &value;
  } else {
    return value;
  }
}

}  // namespace tensord::cpu

#endif  // CORE_CPU_BLAS_H_
