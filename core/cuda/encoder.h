#ifndef CORE_CUDA_ENCODER_H_
#define CORE_CUDA_ENCODER_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "core/cuda/backend.h"
#include "core/cuda/codegen/steps.h"
#include "core/device/task.h"

namespace tensord::cuda {

// Kernels and plans that must stay loaded until some launches have finished.
using Held = std::vector<std::shared_ptr<const void>>;

// Turns tasks into launches and library calls on one CUDA stream. Not thread-safe.
class Encoder {
 public:
  // Raising `stop` cuts a long kernel short, and setting `stopped` a long run of calls.
  Encoder(Backend& backend, StreamResources& resources, const Fault* stop,
          const std::atomic<bool>& stopped)
      : backend_(backend),
        resources_(resources),
        workspace_{resources.scratch, stop},
        stopped_(stopped) {}

  // Whether the task is only kernels, with no wait and no work on the host.
  static bool CanCapture(const Task& task);

  Backend& backend() const { return backend_; }
  CUstream stream() const { return resources_.stream; }

  absl::Status Issue(const Task& task);
  absl::Status IssueAll(Launches launches);

  // Call this where the device's order may differ from that of the calls, as around a graph.
  void ForgetVerdict() { judged_.clear(); }

  void Hold(std::shared_ptr<const void> object) { held_.push_back(std::move(object)); }
  // For all that has been issued since the previous call.
  Held TakeHeld() { return std::exchange(held_, {}); }

 private:
  absl::Status Judge(const std::vector<std::shared_ptr<Fault>>& guards);
  absl::Status Issue(KernelLaunch launch);
  absl::Status IssueAll(Steps steps);
  absl::Status Call(const LibraryCall& call);
  absl::Status Multiply(const MatmulKernel& kernel, const Task& task);
  absl::Status Factor(const LapackKernel& kernel, const Task& task);
  absl::Status Transfer(const TransferKernel& kernel, const Task& task);
  Blas::Target BlasTarget();

  Backend& backend_;
  StreamResources& resources_;
  Workspace workspace_;
  const std::atomic<bool>& stopped_;
  std::shared_ptr<std::byte> blas_workspace_;
  bool asked_for_blas_workspace_ = false;
  std::vector<std::shared_ptr<Fault>> judged_;  // The guards that the verdict is of.
  Held held_;
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_ENCODER_H_
