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
  const auto* matrix = std::get_if<LapackKernel>(&task.kernel);
  if (matrix == nullptr || matrix->routine == LapackKernel::Routine::kSolveTriangular) return 0;
  absl::MutexLock lock(mutex_);
  return sizer_.ScratchBytes(*matrix, task);
}

absl::StatusOr<std::unique_ptr<StreamResources>> Backend::TakeResources() {
  absl::MutexLock lock(mutex_);
  if (!spare_resources_.empty()) {
    std::unique_ptr<StreamResources> resources = std::move(spare_resources_.back());
    spare_resources_.pop_back();
    return resources;
  }
  TD_ASSIGN(std::byte* const scratch, gpu_->Allocate(kScratchBytes));
  const absl::StatusOr<CUstream> stream = gpu_->NewStream();
  if (!stream.ok()) {
    gpu_->Free(scratch);
    return stream.status();
  }
  return std::make_unique<StreamResources>(*stream, scratch, Blas(*gpu_, cublas_, *stream),
                                           Solver(*gpu_, *stream), Staging(*gpu_, *stream));
}

void Backend::ReturnResources(std::unique_ptr<StreamResources> resources) {
  absl::MutexLock lock(mutex_);
  spare_resources_.push_back(std::move(resources));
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
