#include "core/cuda/encoder.h"

#include <optional>
#include <variant>

#include "absl/functional/overload.h"
#include "core/cuda/codegen/plan_lapack.h"
#include "core/cuda/collective/nccl_communicator.h"
#include "core/cuda/tuned/plans.h"

namespace tensord::cuda {

bool Encoder::CanCapture(const Task& task) {
  return !std::holds_alternative<LapackKernel>(task.kernel) &&
         !std::holds_alternative<FourierKernel>(task.kernel) &&
         !std::holds_alternative<TransferKernel>(task.kernel) &&
         !std::holds_alternative<CollectiveKernel>(task.kernel);
}

absl::Status Encoder::Issue(const Task& task) {
  if (!std::holds_alternative<TransferKernel>(task.kernel) &&
      !std::holds_alternative<CollectiveKernel>(task.kernel)) {
    if (workspace_.scratch == nullptr) {
      TD_ASSIGN(resources_.scratch, backend_.gpu().Allocate(kScratchBytes + kVerdictBytes));
      workspace_.scratch = resources_.scratch;
    }
    if (!task.guards.empty()) TD_RETURN_IF_ERROR(Judge(task.guards));
  }
  return std::visit(
      absl::Overload{
          [&](const auto& kernel) { return IssueAll(Plan(kernel, task, workspace_)); },
          [&](const PlannedKernel& kernel) {
            return IssueAll(static_cast<const TunedPlan&>(*kernel.plan).expand(task, workspace_));
          },
          [&](const MatmulKernel& kernel) { return Multiply(kernel, task); },
          [&](const LapackKernel& kernel) { return Factor(kernel, task); },
          [&](const FourierKernel& kernel) {
            return backend_.fourier().Run(kernel, task, stream());
          },
          [&](const TransferKernel& kernel) { return Transfer(kernel, task); },
          [&](const CollectiveKernel& kernel) {
            static_cast<NcclCommunicator&>(*kernel.communicator)
                .Run(kernel, task, {stream(), resources_.staging, stopped_});
            return backend_.gpu().health();
          },
      },
      task.kernel);
}

absl::Status Encoder::Issue(KernelLaunch launch) {
  TD_ASSIGN(LoadedKernel kernel, backend_.kernels().Get(launch.variant));
  TD_RETURN_IF_ERROR(TD_CU(backend_.gpu(), cuLaunchKernel, kernel.get(), launch.blocks,
                           launch.shares, 1, kThreads, 1, 1, 0, stream(),
                           launch.arguments.Pointers().data(), nullptr));
  Hold(std::move(kernel));
  return absl::OkStatus();
}

// An optimizer's kernels all have the same guards, and so share one verdict.
absl::Status Encoder::Judge(const std::vector<std::shared_ptr<Fault>>& guards) {
  if (guards == judged_) return absl::OkStatus();
  judged_ = guards;
  for (const std::shared_ptr<Fault>& guard : guards) Hold(guard);
  return IssueAll(PlanVerdict(guards, workspace_));
}

absl::Status Encoder::IssueAll(Launches launches) {
  for (KernelLaunch& launch : launches) TD_RETURN_IF_ERROR(Issue(std::move(launch)));
  return absl::OkStatus();
}

absl::Status Encoder::IssueAll(Steps steps) {
  const auto issue = absl::Overload{
      [&](KernelLaunch& launch) { return Issue(std::move(launch)); },
      [&](Task& task) { return Issue(task); },
      [&](LibraryCall& call) { return Call(call); },
      [&](BatchedCall& call) {
        return call.is_for_cusolver() ? resources_.solver.Run(call)
                                      : backend_.blas().Run(call, BlasTarget());
      },
  };
  for (Step& step : steps) TD_RETURN_IF_ERROR(std::visit(issue, step));
  return absl::OkStatus();
}

absl::Status Encoder::Call(const LibraryCall& call) {
  backend_.gpu().Enter();
  absl::Status status = call.plan->Build();
  if (!status.ok()) backend_.library_plans().Refuse(*call.plan);
  if (status.ok()) status = call.plan->Launch(call.operands, call.workspace, stream());
  Hold(call.plan);
  return status.ok() ? status : backend_.gpu().LibraryFailure(stream(), status.message());
}

absl::Status Encoder::Multiply(const MatmulKernel& kernel, const Task& task) {
  if (!IsInexact(task.output().dtype)) return IssueAll(Plan(kernel, task, workspace_));
  if (std::optional<KernelLaunch> launch = PlanVectorProduct(task))
    return Issue(*std::move(launch));
  return backend_.blas().Multiply(kernel, task, BlasTarget());
}

absl::Status Encoder::Factor(const LapackKernel& kernel, const Task& task) {
  if (IsBatched(kernel, task)) return IssueAll(PlanBatched(kernel, task));
  if (kernel.routine == LapackKernel::Routine::kSolveTriangular)
    return backend_.blas().SolveTriangular(kernel, task, BlasTarget());
  TD_RETURN_IF_ERROR(resources_.solver.Run(kernel, task, stopped_));
  return kernel.routine == LapackKernel::Routine::kLu ? Issue(PlanRowOrder(task))
                                                      : absl::OkStatus();
}

absl::Status Encoder::Transfer(const TransferKernel& kernel, const Task& task) {
  const int64_t bytes = task.output().layout.numel() * SizeOf(task.output().dtype);
  const std::byte* source = task.inputs[0].address();
  std::byte* destination = task.output().base;
  if (kernel.from->is_host()) return resources_.staging.ToDevice(source, destination, bytes);
  if (kernel.to->is_host()) return resources_.staging.ToHost(source, destination, bytes);
  Gpu& gpu = backend_.gpu();
  return TD_CU(gpu, cuMemcpyPeerAsync, Pointer(destination), gpu.context(), Pointer(source),
               static_cast<Backend*>(kernel.from)->gpu().context(), bytes, stream());
}

// On a full GPU, cuBLAS makes do with the stream's scratch memory, and some products are slower.
Blas::Target Encoder::BlasTarget() {
  BlasWorkspaces& workspaces = backend_.blas_workspaces();
  if (!std::exchange(asked_for_blas_workspace_, true)) blas_workspace_ = workspaces.Take();
  return {stream(), blas_workspace_ ? absl::MakeSpan(blas_workspace_.get(), workspaces.bytes())
                                    : absl::MakeSpan(workspace_.scratch, kScratchBytes)};
}

}  // namespace tensord::cuda
