// Factorizations. The pool shares out a batch, and each matrix has one thread.
#include <algorithm>
#include <numeric>

#include "core/cpu/ballast.h"
#include "core/cpu/blas.h"
#include "core/cpu/kernels.h"
#include "core/cpu/lapack.h"
#include "core/device/matrix_batch.h"

namespace tensord::cpu {
namespace {

using enum LapackKernel::Routine;

// In multiply-adds. With more, a call may take tens of milliseconds.
constexpr double kLongCall = 1 << 22;

int RunOne(const LapackKernel& kernel, const MatrixBatch& batch, int64_t i) {
  const lapack::Matrix a = {batch.dtype(), batch.output(0, i), batch.rows(), batch.cols()};
  switch (kernel.routine) {
    case kLu: {
      auto *pivots = reinterpret_cast<int64_t*>(batch.output(2, i)),
           *order = reinterpret_cast<int64_t*>(batch.output(3, i));
      const int info = lapack::Getrf(a, pivots);
      std::iota(order, order + a.rows, 0);
      for (int row = 0; row < std::min(a.rows, a.cols); ++row)
        std::swap(order[row], order[std::clamp<int64_t>(pivots[row], 1, a.rows) - 1]);
      return info;
    }
    case kCholesky:
      return lapack::Potrf(a);
    case kQr:
      return lapack::Geqrf(a, batch.output(2, i));
    case kQ:
      return lapack::Orgqr(a, batch.input(1, i), batch.reflectors());
    case kEigh:
      return lapack::Syevd(a, batch.output(2, i), kernel.vectors);
    case kEig:
      return lapack::Geev(a, batch.output(2, i), kernel.vectors ? batch.output(3, i) : nullptr);
    case kSvd:
      if (!kernel.vectors) return lapack::Gesdd(a, 'N', batch.output(2, i), nullptr, nullptr);
      return lapack::Gesdd(a, batch.svd_job(), batch.output(2, i), batch.output(3, i),
                           batch.output(4, i));
    case kSolveTriangular:
      lapack::Trsm(batch.input(1, i), kernel.upper, kernel.unit, a);
  }
  return 0;
}

}  // namespace

// An upper bound, from the formulas in LAPACK's manual.
int64_t ScratchBytes(const LapackKernel& kernel, const Task& task, int threads) {
  const MatrixBatch batch(task);
  const int64_t shorter = std::min(batch.rows(), batch.cols());
  const int64_t longer = std::max(batch.rows(), batch.cols());
  int64_t elements = 0;
  if (kernel.vectors && kernel.routine == kEigh) elements = 2 * shorter * shorter;
  if (kernel.vectors && kernel.routine == kSvd)
    elements = 4 * shorter * shorter + (IsComplex(batch.dtype()) ? shorter * longer : 0);
  if (kernel.routine != kLu && kernel.routine != kCholesky && kernel.routine != kSolveTriangular)
    elements += 64 * (shorter + (kernel.routine == kSvd ? longer : batch.cols()));
  return BallastFor(elements * SizeOf(batch.dtype()) * std::min<int64_t>(batch.count(), threads));
}

void Run(const LapackKernel& kernel, const Task& task, const Workers& workers) {
  const MatrixBatch batch(task);
  const Ballast ballast(task);
  const int64_t elements = int64_t{batch.rows()} * batch.cols();
  const int side =
      kernel.routine == kSolveTriangular ? batch.rows() : std::min(batch.rows(), batch.cols());
  const bool is_long = static_cast<double>(elements) * side > kLongCall;
  const int64_t per_job = CeilDiv(kElementsPerJob / 16, elements);
  workers.ForEach(CeilDiv(batch.count(), per_job), [&](int64_t job) {
    const BlasPermit permit = is_long ? BlasPermit(workers.cancelled) : BlasPermit();
    if (!permit.is_granted()) return;
    for (int64_t i = job * per_job; i < std::min(batch.count(), (job + 1) * per_job); ++i)
      *batch.info(i) = RunOne(kernel, batch, i);
  });
}

}  // namespace tensord::cpu
