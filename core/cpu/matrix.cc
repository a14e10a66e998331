// Factorizations. The pool shares out a batch, and each matrix has one thread.
#include <algorithm>
#include <numeric>

#include "core/cpu/kernels.h"
#include "core/cpu/lapack.h"
#include "core/device/matrix_batch.h"

namespace tensord::cpu {
namespace {

using enum LapackKernel::Routine;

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

void Run(const LapackKernel& kernel, const Task& task, const Workers& workers) {
  const MatrixBatch batch(task);
  const int64_t per_job = CeilDiv(kElementsPerJob / 16, int64_t{batch.rows()} * batch.cols());
  workers.ForEach(CeilDiv(batch.count(), per_job), [&](int64_t job) {
    for (int64_t i = job * per_job; i < std::min(batch.count(), (job + 1) * per_job); ++i)
      *batch.info(i) = RunOne(kernel, batch, i);
  });
}

}  // namespace tensord::cpu
