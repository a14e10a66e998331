#ifndef SERVER_SESSION_SESSION_H_
#define SERVER_SESSION_SESSION_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/runtime/scheduler.h"
#include "server/session/handle_table.h"
#include "server/session/image_reader.h"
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
  // When to stop running commands. In the middle of a `td` step, the tape would be lost.
  enum class When : uint8_t { kNever, kOffTape, kNow };

  // Without a `file`, it neither spills nor sleeps.
  Session(SharedResources& shared, std::string user, std::shared_ptr<SpillFile> file = nullptr);
  ~Session();

  // Runs commands from the `first` on, until they end, `replies` fill a message or it pauses.
  // Returns the index of the first that has not run.
  int Run(const Commands& commands, int first, Replies& replies);

  // Runs all commands and waits for their work. Stops at the first failure, and returns that.
  absl::Status Execute(const Commands& commands, Replies& replies);

  // `next` yields each piece of the data, and then false. Commands may run in between.
  absl::Status Upload(const v1::UploadHeader& header, absl::FunctionRef<bool(std::string&)> next);
  // `send` takes each piece of the data, or returns false to give up.
  absl::Status Download(const v1::DownloadRequest& request,
                        absl::FunctionRef<bool(std::string)> send);

  // These do not wait for a running command. `usage` has the daemon's figures already.
  void ReportUsage(v1::Usage& usage) const;
  int64_t calls() const { return calls_; }
  bool is_running() const { return is_in_batch_ || scheduler_.is_working(); }
  bool has_open_tape() const { return interpreter_.has_open_tape(); }
  uint64_t progress() const { return scheduler_.progress(); }
  void Pause(When when) { pause_ = when; }
  // Whether no command is running, and all work has finished.
  bool IsQuiet();
  // Like Interrupt, but the session recovers by itself, and its client gets a late error.
  void Abandon();
  void Cancel() { scheduler_.Cancel(); }
  void Interrupt() { scheduler_.Interrupt(); }
  // What is held for the session outside it, which counts against its quota too.
  std::atomic<int64_t>& queued_bytes() { return queued_bytes_; }

  // These are for a quiet session. After Spill, it leaves its groups and holds little memory.
  absl::Status Spill(StoragePool::Health health);
  // Whether a backward pass could still use the tape.
  bool HasLiveTape();
  // Each also handles the records of the caller's own state. Save freezes the file.
  absl::Status Save(SessionImage& image, absl::FunctionRef<absl::Status(ImageWriter&)> save_more);
  absl::Status Restore(const SessionImage& image,
                       absl::FunctionRef<absl::Status(const image::Record&)> restore_other);

 private:
  // Call this before any work.
  void Rouse() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsPaused() const;
  void Recover() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void LeaveGroups(const absl::Status& cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Restore(const image::Record& record, const ImageReader& reader)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Returns the failure of a command. A reply to one that succeeded is added to `replies`.
  absl::Status Step(const v1::Command& command, Replies& replies)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Release(uint64_t handle) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Dispatches the pending work now or, if the next batch may fuse with it, in a moment.
  void FlushSoon() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void FlushAt(absl::Time due) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void FlushWhenDue();

  SharedResources& shared_;
  const std::string user_;
  std::atomic<int64_t> calls_ = 0;  // Changed under the mutex.
  std::atomic<int64_t> queued_bytes_ = 0;
  std::atomic<When> pause_ = When::kNever;
  std::atomic<bool> is_in_batch_ = false, was_abandoned_ = false;
  const std::shared_ptr<SpillFile> file_;

  absl::Mutex mutex_;
  // What is not marked is guarded by the mutex too, but for its thread-safe methods.
  Scheduler scheduler_;
  HandleTable handles_;
  Context context_ ABSL_GUARDED_BY(mutex_);
  Interpreter interpreter_;
  Transfers transfers_ ABSL_GUARDED_BY(mutex_);
  ResidentCommands residents_ ABSL_GUARDED_BY(mutex_);
  Overhead::MemoryCharge queue_charge_ ABSL_GUARDED_BY(mutex_);

  absl::Time flush_due_ ABSL_GUARDED_BY(mutex_) = absl::InfiniteFuture();
  bool is_asleep_ ABSL_GUARDED_BY(mutex_) = false;
  bool ending_ ABSL_GUARDED_BY(mutex_) = false;
  absl::CondVar flush_changed_;
  std::thread flusher_;  // Started when it is first needed.
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_SESSION_H_
