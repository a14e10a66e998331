#ifndef SERVER_SESSION_H_
#define SERVER_SESSION_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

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
#include "core/ops/transfer.h"
#include "core/runtime/scheduler.h"
#include "server/counters.h"
#include "server/handover.h"
#include "server/limits.h"
#include "server/residents.h"
#include "server/upload_cache.h"
#include "tensord/v1/tensor_service.pb.h"

namespace tensord::server {

// The most that one reply, or one message of a download, carries.
inline constexpr int64_t kPieceBytes = 1 << 20;

// What the sessions of a daemon have in common. It must outlive them.
struct Commons {
  absl::Span<Device* const> devices;  // The CPU comes first.
  Residents& residents;
  Handover* handover = nullptr;  // Without one, no memory is shared.
  UploadCache* cache = nullptr;  // Optional.
  Limits limits;
  bool fuses = true;
  std::vector<std::string> cuda_notes;  // For operators.

  Counters counters;
  std::atomic<int64_t> open_sessions;

  // Sets the figures that span sessions.
  void ReportUsage(v1::Usage& usage) const;
};

// One client's tensors, and the interpreter of its commands. Thread-safe.
//
// session_transfers.cc has what moves elements, and session_residents.cc what outlives the session.
class Session {
 public:
  using Commands = google::protobuf::RepeatedPtrField<v1::Command>;
  using Replies = google::protobuf::RepeatedPtrField<v1::Reply>;

  Session(Commons& commons, std::string user);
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
  using Arguments = absl::InlinedVector<Argument, 6>;

  struct Staged {
    Uploader uploader;
    UploadCache::Key key;                      // Its hint is empty if it is not to be cached.
    std::shared_ptr<UploadCache::Entry> copy;  // Grows with the upload.
  };

  // These return the failure of a command. A reply to one that succeeded is added to `replies`.
  absl::Status Step(const v1::Command& command, Replies& replies)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status RunCall(const v1::Call& call, Replies& replies)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Read(const v1::Read& read, Replies& replies) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Share(const v1::Share& share, Replies& replies)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Stage(const v1::Stage& stage, Replies& replies)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Publish(const v1::Publish& publish) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Lookup(const v1::Lookup& lookup, Replies& replies)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ListPublished(const v1::ListPublished& list, v1::Catalog& catalog) const;
  void Release(uint64_t handle) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Takes a Stage or an UploadHeader.
  template <typename Description>
  absl::Status BeginUpload(const Description& tensor) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // `piece` begins at `offset`. What has arrived already is skipped.
  absl::Status Receive(uint64_t handle, int64_t offset, std::string piece)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Recall(Staged& staged, std::string_view digest)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status FinishUpload(uint64_t handle) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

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
  // Tensors, programs and uploads share their numbers, as `release` takes any of them.
  bool IsTaken(uint64_t handle) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Checks that these handles are free, and that the session may have so many more.
  absl::Status CheckFree(uint64_t first, uint64_t count) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Bind(uint64_t handle, const absl::StatusOr<Tensor>& tensor)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int64_t CountHandles() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Commons& commons_;
  const std::string user_;
  Scheduler scheduler_;  // Guarded by the mutex, but for its thread-safe methods.
  absl::Mutex mutex_;
  Context context_ ABSL_GUARDED_BY(mutex_);
  // A refused call leaves its error in place of its results.
  absl::flat_hash_map<uint64_t, absl::StatusOr<Tensor>> handles_ ABSL_GUARDED_BY(mutex_);
  std::atomic<int64_t> handle_count_ = 0, calls_ = 0;  // Changed under the mutex.
  absl::flat_hash_map<uint64_t, std::unique_ptr<Routine>> drafts_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<uint64_t, Staged> uploads_ ABSL_GUARDED_BY(mutex_);
  std::atomic<int64_t> queued_bytes_ = 0;
  Overhead::Toll toll_ ABSL_GUARDED_BY(mutex_);  // For the handles and the queues.

  absl::Time flush_due_ ABSL_GUARDED_BY(mutex_) = absl::InfiniteFuture();
  bool ending_ ABSL_GUARDED_BY(mutex_) = false;
  absl::CondVar flush_changed_;
  std::thread flusher_;  // Started when it is first needed.
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_H_
