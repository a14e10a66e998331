#include "core/cuda/backend.h"

#include <new>
#include <variant>

#include "core/cuda/codegen/plan.h"
#include "core/cuda/codegen/plan_lapack.h"

namespace tensord::cuda {
namespace {

constexpr int kFaultsAtOnce = 4096;

class GpuMemory final : public MemorySource {
 public:
  explicit GpuMemory(Gpu& gpu) : gpu_(gpu) {}

  std::byte* Acquire(int64_t bytes) override { return gpu_.Allocate(bytes).value_or(nullptr); }
  void Release(std::byte* data, int64_t /*bytes*/) override { gpu_.Free(data); }
  absl::Status Clear(std::byte* data, int64_t bytes, bool /*fresh*/) override {
    return gpu_.Clear(data, bytes);
  }

 private:
  Gpu& gpu_;
};

}  // namespace

Backend::Backend(std::unique_ptr<Gpu> gpu, const Cublas& cublas,
                 std::shared_ptr<const Compiler> compiler, int64_t capacity)
    : gpu_(std::move(gpu)),
      allocator_(std::make_unique<GpuMemory>(*gpu_), capacity, Allocator::Choice::kBestFit),
      kernels_(*gpu_, std::move(compiler)),
      blas_(*gpu_, cublas) {}

absl::StatusOr<int64_t> Backend::ScratchBytes(const Task& task) {
  if (const auto* sort = std::get_if<SortKernel>(&task.kernel))
    return cuda::ScratchBytes(*sort, task);
  if (std::holds_alternative<FourierKernel>(task.kernel)) return fourier_.ScratchBytes(task);
  const auto* matrix = std::get_if<LapackKernel>(&task.kernel);
  if (matrix == nullptr) return 0;
  absl::MutexLock lock(mutex_);
  if (!IsBatched(*matrix, task)) {
    if (matrix->routine == LapackKernel::Routine::kSolveTriangular) return 0;
    return sizer_.ScratchBytes(*matrix, task);
  }
  const BatchedCall call = FirstCall(*matrix, task);
  TD_ASSIGN(const int64_t work_bytes, call.is_for_cusolver() ? sizer_.WorkBytes(call) : 0);
  return BatchedScratchBytes(*matrix, task) + work_bytes;
}

absl::StatusOr<std::unique_ptr<StreamResources>> Backend::TakeResources() {
  absl::MutexLock lock(mutex_);
  if (!spare_resources_.empty()) {
    std::unique_ptr<StreamResources> resources = std::move(spare_resources_.back());
    spare_resources_.pop_back();
    return resources;
  }
  TD_ASSIGN(CUstream stream, gpu_->NewStream());
  return std::make_unique<StreamResources>(stream, Solver(*gpu_, stream), Staging(*gpu_, stream));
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
