#include "core/cuda/backend.h"

#include <new>
#include <variant>

#include "core/cuda/plan.h"

namespace tensord::cuda {
namespace {

constexpr int kFaultsAtOnce = 4096;

}  // namespace

absl::StatusOr<int64_t> Backend::ScratchBytes(const Task& task) {
  if (const auto* sort = std::get_if<SortKernel>(&task.kernel))
    return cuda::ScratchBytes(*sort, task);
  if (std::holds_alternative<FourierKernel>(task.kernel)) return fourier_.ScratchBytes(task);
  const auto* matrix = std::get_if<MatrixKernel>(&task.kernel);
  if (matrix == nullptr || matrix->routine == MatrixKernel::Routine::kSolveTriangular) return 0;
  absl::MutexLock lock(mutex_);
  return sizer_.ScratchBytes(*matrix, task);
}

absl::StatusOr<std::unique_ptr<Lane>> Backend::TakeLane() {
  absl::MutexLock lock(mutex_);
  if (!lanes_.empty()) {
    std::unique_ptr<Lane> lane = std::move(lanes_.back());
    lanes_.pop_back();
    return lane;
  }
  TD_ASSIGN(std::byte* const scratch, gpu_->Allocate(kScratchBytes));
  const absl::StatusOr<CUstream> stream = gpu_->NewStream();
  if (!stream.ok()) {
    gpu_->Free(scratch);
    return stream.status();
  }
  return std::make_unique<Lane>(*stream, scratch, Blas(*gpu_, cublas_, *stream),
                                Solver(*gpu_, *stream), Staging(*gpu_, *stream));
}

void Backend::ReturnLane(std::unique_ptr<Lane> lane) {
  absl::MutexLock lock(mutex_);
  lanes_.push_back(std::move(lane));
}

absl::StatusOr<std::shared_ptr<Fault>> Backend::NewFault() {
  absl::MutexLock lock(mutex_);
  if (faults_.empty()) {
    TD_ASSIGN(std::byte* const pinned, gpu_->AllocatePinned(kFaultsAtOnce * sizeof(Fault)));
    for (int i = 0; i < kFaultsAtOnce; ++i) faults_.push_back(reinterpret_cast<Fault*>(pinned) + i);
  }
  Fault* fault = new (faults_.back()) Fault();
  faults_.pop_back();
  return std::shared_ptr<Fault>(fault, [this](Fault* done) {
    absl::MutexLock relock(mutex_);
    faults_.push_back(done);
  });
}

}  // namespace tensord::cuda
