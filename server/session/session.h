#ifndef SERVER_SESSION_SESSION_H_
#define SERVER_SESSION_SESSION_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/runtime/scheduler.h"
#include "server/session/handle_table.h"
#include "server/session/interpreter.h"
#include "server/session/resident_commands.h"
#include "server/session/shared_resources.h"
#include "server/session/transfers.h"
#include "server/session/wire.h"
#include "tensord/v1/tensor_service.pb.h"

namespace tensord::server {

// One client's state. It takes the lock, hands each command to the part that runs it, and decides
// when pending work is dispatched. Thread-safe.
class Session {
 public:
  Session(SharedResources& shared, std::string user);
  ~Session();

  // Runs commands from the `first` on, until they end or `replies` fill a message. Returns the
  // index of the first that has not run.
  int Run(const Commands& commands, int first, Replies& replies);

  // Runs all commands and waits for their work. Stops at the first failure, and returns that.
  absl::Status Execute(const Commands& commands, Replies& replies);

  // `next` yields each piece of the data, and then false. Commands may run in between.
  absl::Status Upload(const v1::UploadHeader& header, absl::FunctionRef<bool(std::string&)> next);
  // `send` takes each piece of the data, or returns false to give up.
  absl::Status Download(uint64_t handle, int64_t offset, absl::FunctionRef<bool(std::string)> send);

  // These do not wait for a running command. `usage` has the daemon's figures already.
  void ReportUsage(v1::Usage& usage) const;
  int64_t calls() const { return calls_; }
  void Cancel() { scheduler_.Cancel(); }
  void Interrupt() { scheduler_.Interrupt(); }
  // What is held for the session outside it, which counts against its quota too.
  std::atomic<int64_t>& queued_bytes() { return queued_bytes_; }

 private:
  // Returns the failure of a command. A reply to one that succeeded is added to `replies`.
  absl::Status Step(const v1::Command& command, Replies& replies)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Release(uint64_t handle) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Dispatches the pending work now or, if the next batch may fuse with it, in a moment.
  void FlushSoon() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void FlushWhenDue();

  SharedResources& shared_;
  const std::string user_;
  std::atomic<int64_t> calls_ = 0;  // Changed under the mutex.
  std::atomic<int64_t> queued_bytes_ = 0;

  absl::Mutex mutex_;
  // These two are guarded by the mutex, but for their thread-safe methods.
  Scheduler scheduler_;
  HandleTable handles_;
  Context context_ ABSL_GUARDED_BY(mutex_);
  Interpreter interpreter_ ABSL_GUARDED_BY(mutex_);
  Transfers transfers_ ABSL_GUARDED_BY(mutex_);
  ResidentCommands residents_ ABSL_GUARDED_BY(mutex_);
  Overhead::MemoryCharge queue_charge_ ABSL_GUARDED_BY(mutex_);

  absl::Time flush_due_ ABSL_GUARDED_BY(mutex_) = absl::InfiniteFuture();
  bool ending_ ABSL_GUARDED_BY(mutex_) = false;
  absl::CondVar flush_changed_;
  std::thread flusher_;  // Started when it is first needed.
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_SESSION_H_
