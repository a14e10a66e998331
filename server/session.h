#ifndef SERVER_SESSION_H_
#define SERVER_SESSION_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "core/graph/routine.h"
#include "core/ops/table.h"
#include "core/runtime/scheduler.h"
#include "server/handover.h"
#include "tensord/v1/tensor_service.pb.h"

namespace tensord::server {

// The most that one reply, or one message of a download, carries.
inline constexpr int64_t kPieceBytes = 1 << 20;

// One client's tensors, and the interpreter of its commands. Thread-safe.
class Session {
 public:
  using Commands = google::protobuf::RepeatedPtrField<v1::Command>;
  using Replies = google::protobuf::RepeatedPtrField<v1::Reply>;
  using UsageSource = absl::FunctionRef<void(v1::Usage&)>;

  struct Options {
    Handover* handover = nullptr;  // Without one, no memory is shared.
    bool fuses = true;
  };

  Session(absl::Span<Device* const> devices, Options options);
  ~Session();

  // Runs commands from the `first` on, until they end or `replies` fill a message. Returns the
  // index of the first that has not run. `daemon_usage` supplies the figures that span sessions.
  int Run(const Commands& commands, int first, UsageSource daemon_usage, Replies& replies);

  // Runs all commands and waits for their work. Stops at the first failure, and returns that.
  absl::Status Execute(const Commands& commands, UsageSource daemon_usage, Replies& replies);

  // `next` yields each piece of the data, and then false. Commands may run in between.
  absl::Status Upload(const v1::UploadHeader& header, absl::FunctionRef<bool(std::string&)> next);
  // `send` takes each piece of the data, or returns false to give up.
  absl::Status Download(uint64_t handle, absl::FunctionRef<bool(std::string)> send);

  // These do not wait for a running command. `usage` has the daemon's figures already.
  void ReportUsage(v1::Usage& usage) const;
  void Cancel() { scheduler_.Cancel(); }

 private:
  using Arguments = absl::InlinedVector<Argument, 6>;

  // These return the failure of a command. A reply to one that succeeded is added to `replies`.
  absl::Status Step(const v1::Command& command, UsageSource daemon_usage, Replies& replies)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status RunCall(const v1::Call& call, Replies& replies)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Read(const v1::Read& read, Replies& replies) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  absl::Status Share(const v1::Share& share, Replies& replies)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  absl::Status Define(const v1::Define& define) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Routine::Step> DecodeStep(const v1::Command& command)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Dispatches the pending work now or, if the next batch may fuse with it, in a moment.
  void FlushSoon() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void FlushWhenDue();

  // Passes the failure of a call that nobody waits for on to all that depends on it.
  void Defer(const v1::Call& call, const absl::Status& error) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool UsesPoisonedHandle(const v1::Call& call) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  absl::Status Decode(const v1::Argument& argument, Value& value)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Tensor> Find(uint64_t handle) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CheckFree(uint64_t first, uint64_t count) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Bind(uint64_t handle, const absl::StatusOr<Tensor>& tensor)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Handover* const handover_;
  Scheduler scheduler_;  // Guarded by the mutex, but for its thread-safe methods.
  absl::Mutex mutex_;
  Context context_ ABSL_GUARDED_BY(mutex_);
  // A refused call leaves its error in place of its results.
  absl::flat_hash_map<uint64_t, absl::StatusOr<Tensor>> handles_ ABSL_GUARDED_BY(mutex_);
  std::atomic<int64_t> handle_count_ = 0;
  absl::flat_hash_map<uint64_t, std::unique_ptr<Routine>> drafts_ ABSL_GUARDED_BY(mutex_);

  absl::Time flush_due_ ABSL_GUARDED_BY(mutex_) = absl::InfiniteFuture();
  bool ending_ ABSL_GUARDED_BY(mutex_) = false;
  absl::CondVar flush_changed_;
  std::thread flusher_;  // Started when it is first needed.
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_H_
