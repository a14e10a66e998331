// LAPACK's routines for any of its four dtypes. Each returns `info`. Matrices are column-major and
// have no gaps. The caller holds a BlasPermit.
#ifndef CORE_CPU_LAPACK_H_
#define CORE_CPU_LAPACK_H_

#include <cstdint>

#include "core/types/dtype.h"

namespace tensord::cpu::lapack {

struct Matrix {
  DType dtype;
  void* data;
  int rows, cols;
};

int Getrf(Matrix a, int64_t* pivots);
// Potrf and Syevd read the lower triangle.
int Potrf(Matrix a);
int Geqrf(Matrix a, void* tau);
int Orgqr(Matrix a, const void* tau, int reflectors);
int Syevd(Matrix a, void* values, bool vectors);
// The values are complex, even for a real matrix. `vectors` may be null.
int Geev(Matrix a, void* values, void* vectors);
// `job` is 'A' for square factors, 'S' for thin ones and 'N' for none.
int Gesdd(Matrix a, char job, void* values, void* u, void* vh);
// Replaces b with the solution of triangle * x = b.
void Trsm(const void* triangle, bool upper, bool unit, Matrix b);

}  // namespace tensord::cpu::lapack

#endif  // CORE_CPU_LAPACK_H_
