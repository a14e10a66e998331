#include "core/cpu/lapack.h"

#include <algorithm>
#include <vector>

#include "core/cpu/blas.h"

#define lapack_complex_float tensord::Complex<float>
#define lapack_complex_double tensord::Complex<double>
#include <lapacke.h>

namespace tensord::cpu::lapack {
namespace {

constexpr int kOrder = LAPACK_COL_MAJOR;

// Calls `routine` with the matrix's elements, and with a zero of their real type.
int Visit(Matrix a, auto routine) {
  if (a.dtype == DType::kFloat32) return routine(static_cast<float*>(a.data), float{});
  if (a.dtype == DType::kFloat64) return routine(static_cast<double*>(a.data), double{});
  if (a.dtype == DType::kComplex64) return routine(static_cast<Complex<float>*>(a.data), float{});
  return routine(static_cast<Complex<double>*>(a.data), double{});
}

}  // namespace

// The routines that end in _work do not refuse NaN, and so pass it on as arithmetic does.
int Getrf(Matrix a, int64_t* pivots) {
  std::vector<int> narrow(std::min(a.rows, a.cols));
  const int info = Visit(a, [&]<typename T>(T* x, auto) {
    return Pick<T>(LAPACKE_sgetrf_work, LAPACKE_dgetrf_work, LAPACKE_cgetrf_work,
                   LAPACKE_zgetrf_work)(kOrder, a.rows, a.cols, x, a.rows, narrow.data());
  });
  std::ranges::copy(narrow, pivots);
  return info;
}

int Potrf(Matrix a) {
  return Visit(a, [&]<typename T>(T* x, auto) {
    return Pick<T>(LAPACKE_spotrf, LAPACKE_dpotrf, LAPACKE_cpotrf, LAPACKE_zpotrf)(
        kOrder, 'L', a.rows, x, a.rows);
  });
}

int Geqrf(Matrix a, void* tau) {
  return Visit(a, [&]<typename T>(T* x, auto) {
    std::vector<T> work(int64_t{64} * a.cols);
    return Pick<T>(LAPACKE_sgeqrf_work, LAPACKE_dgeqrf_work, LAPACKE_cgeqrf_work,
                   LAPACKE_zgeqrf_work)(kOrder, a.rows, a.cols, x, a.rows, static_cast<T*>(tau),
                                        work.data(), work.size());
  });
}

int Orgqr(Matrix a, const void* tau, int reflectors) {
  return Visit(a, [&]<typename T>(T* x, auto) {
    std::vector<T> work(int64_t{64} * a.cols);
    return Pick<T>(LAPACKE_sorgqr_work, LAPACKE_dorgqr_work, LAPACKE_cungqr_work,
                   LAPACKE_zungqr_work)(kOrder, a.rows, a.cols, reflectors, x, a.rows,
                                        static_cast<const T*>(tau), work.data(), work.size());
  });
}

int Syevd(Matrix a, void* values, bool vectors) {
  return Visit(a, [&]<typename T, typename Real>(T* x, Real) {
    return Pick<T>(LAPACKE_ssyevd, LAPACKE_dsyevd, LAPACKE_cheevd, LAPACKE_zheevd)(
        kOrder, vectors ? 'V' : 'N', 'L', a.rows, x, a.rows, static_cast<Real*>(values));
  });
}

int Geev(Matrix a, void* values, void* vectors) {
  return Visit(a, [&]<typename T, typename Real>(T* x, Real) {
    auto run = [&](auto... results) {
      return Pick<T>(LAPACKE_sgeev, LAPACKE_dgeev, LAPACKE_cgeev, LAPACKE_zgeev)(
          kOrder, 'N', vectors ? 'V' : 'N', a.rows, x, a.rows, results..., nullptr, 1,
          static_cast<T*>(vectors), a.rows);
    };
    auto* joined = static_cast<Complex<Real>*>(values);
    if constexpr (kIsComplex<T>) {
      return run(joined);
    } else {
      std::vector<Real> real(a.rows), imaginary(a.rows);
      const int info = run(real.data(), imaginary.data());
      for (int i = 0; i < a.rows; ++i) joined[i] = {real[i], imaginary[i]};
      return info;
    }
  });
}

int Gesdd(Matrix a, char job, void* values, void* u, void* vh) {
  return Visit(a, [&]<typename T, typename Real>(T* x, Real) {
    return Pick<T>(LAPACKE_sgesdd, LAPACKE_dgesdd, LAPACKE_cgesdd, LAPACKE_zgesdd)(
        kOrder, job, a.rows, a.cols, x, a.rows, static_cast<Real*>(values), static_cast<T*>(u),
        a.rows, static_cast<T*>(vh), a.cols);
  });
}

void Trsm(const void* triangle, bool upper, bool unit, Matrix b) {
  Visit(b, [&]<typename T>(T* x, auto) {
    const T one = 1;
    Pick<T>(cblas_strsm, cblas_dtrsm, cblas_ctrsm, cblas_ztrsm)(
        CblasColMajor, CblasLeft, upper ? CblasUpper : CblasLower, CblasNoTrans,
        unit ? CblasUnit : CblasNonUnit, b.rows, b.cols, Factor(one),
        static_cast<const T*>(triangle), b.rows, x, b.rows);
    return 0;
  });
}

}  // namespace tensord::cpu::lapack
