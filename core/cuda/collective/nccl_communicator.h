#ifndef CORE_CUDA_COLLECTIVE_NCCL_COMMUNICATOR_H_
#define CORE_CUDA_COLLECTIVE_NCCL_COMMUNICATOR_H_

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/cuda/collective/group_directory.h"
#include "core/cuda/collective/roll_call.h"
#include "core/cuda/driver/gpu.h"
#include "core/cuda/driver/staging.h"
#include "core/device/communicator.h"

namespace tensord::cuda {

// A rank of a group, over a communicator of NCCL's that never blocks.
//
// The thread that feeds the rank's collective stream stays with each task until it has finished or
// failed. So it can abort NCCL's kernels, which would otherwise wait for their peers for ever.
class NcclCommunicator final : public Communicator {
 public:
  // What that thread lends to a task.
  struct Feeder {
    CUstream stream;
    Staging& staging;
    const std::atomic<bool>& stopped;
  };

  NcclCommunicator(Device& device, Gpu& gpu, Membership member, std::shared_ptr<Roster> roster)
      : device_(device),
        gpu_(gpu),
        nccl_(*LoadOnce<Nccl>()),
        member_(std::move(member)),
        roster_(std::move(roster)) {}
  ~NcclCommunicator() override;

  Device& device() const override { return device_; }
  const Membership& membership() const override { return member_; }
  absl::Status failure() const override;

  // A failure ends the group, and raises the task's fault.
  void Run(const CollectiveKernel& kernel, const Task& task, Feeder feeder);

 private:
  using Intents = std::map<int, Intent>;

  absl::Status Perform(const CollectiveKernel& kernel, const Task& task, Feeder feeder);
  absl::Status Connect(Feeder feeder);
  absl::Status CallRoll(const Intents& intents, absl::Duration timeout, Feeder feeder);
  // Tells the ranks of other daemons, if they are listening.
  absl::Status Leave(const absl::Status& cause, Feeder feeder);
  absl::Status Move(const CollectiveKernel& kernel, const Task& task, CUstream stream);

  // Makes NCCL's calls as one group, and waits for their work.
  absl::Status Complete(absl::FunctionRef<absl::Status()> calls, absl::Duration timeout,
                        Feeder feeder);
  absl::Status AwaitStream(absl::Time deadline, Feeder feeder);
  absl::Status AwaitNccl(absl::Time deadline, Feeder feeder);
  absl::Status Poll(absl::FunctionRef<absl::StatusOr<bool>()> is_done, absl::Time deadline,
                    Feeder feeder);
  absl::Status Check(ncclResult_t result) const;
  absl::Status Gone(std::string_view how) const;
  void Abort();

  Device& device_;
  Gpu& gpu_;
  const Nccl& nccl_;
  const Membership member_;
  const std::shared_ptr<Roster> roster_;

  // These two belong to the feeder.
  ncclComm_t handle_ = nullptr;
  std::byte* intents_ = nullptr;  // On the GPU: one for each rank, and then one from each.

  mutable absl::Mutex mutex_;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_COLLECTIVE_NCCL_COMMUNICATOR_H_
