#ifndef SERVER_SESSION_SESSION_LEASE_H_
#define SERVER_SESSION_SESSION_LEASE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "server/auth/tokens.h"
#include "server/session/batch_runner.h"
#include "server/session/session.h"
#include "server/session/session_id.h"

namespace tensord::server {

// A session's life across calls: who holds it, its lease, and its falling asleep. Thread-safe.
class SessionLease {
 public:
  using Body = absl::FunctionRef<absl::Status(Session&)>;

  // With no lease, the session lapses as soon as the call that holds it has gone.
  SessionLease(SharedResources& shared, const std::string& id, User user, absl::Duration lease,
               v1::Client client);
  // If this fails, the image is as it was. Otherwise its file is the session's again.
  static absl::StatusOr<std::shared_ptr<SessionLease>> Restore(SharedResources& shared,
                                                               const SessionImage& image);

  const std::string& id() const { return id_; }
  std::string_view label() const { return LabelOf(id_); }
  const User& user() const { return user_; }
  absl::Duration duration() const { return lease_; }
  uint64_t incarnation() const { return incarnation_; }
  Session& session() { return session_; }
  // Expires once all that the session held has been freed.
  std::weak_ptr<void> lifetime() const { return lifetime_; }

  // Takes the session over, and runs batches until the stream ends. A failure ends the session.
  absl::Status Serve(BatchStream& batches, uint64_t confirmed);
  // Runs `body` as the call that holds the session, once the previous holder has finished.
  absl::Status Hold(ActiveCall& caller, Body body);
  // Runs `body` for another call of the session, such as a transfer, while the holder goes on.
  absl::Status Visit(ActiveCall& caller, Body body);

  v1::SessionSummary Summary();

  // Poll this: the holder's own thread may be deep in a wait, and not notice that its client left.
  bool HasExpired(absl::Time now);
  // Stops the session's work, and hangs up on its calls.
  void End(const absl::Status& reason);

  // The steps of falling asleep, in order.

  // From now on calls get `notice`, and the session does not wake. It stops at a good moment.
  void Recall(const absl::Status& notice);
  // Stops between two commands, and hangs up. Unless it was recalled, Wake undoes this.
  void BeginSleep();
  // Waits for its work, and spills its tensors. Work is abandoned once no kernel has finished for
  // `patience`, or at `deadline`. Fails with CANCELLED if the session has woken or ended.
  absl::Status FallAsleep(absl::Duration patience, absl::Time deadline);
  // From now on calls are told to try again.
  void Seal();
  // After this, the session is only fit to be destroyed.
  absl::StatusOr<SessionImage> Save();

  bool is_asleep();
  // Starts the lease of a sleeping session again. Fails if it is too late for that.
  absl::Status Wake();

 private:
  absl::Status Admit() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void HangUpAll(const absl::Status& reason) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StartLease() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CheckAsleep() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  SessionLease(SharedResources& shared, std::string id, User user, absl::Duration lease,
               v1::Client client, absl::Time opened, std::shared_ptr<SpillFile> file);

  const std::shared_ptr<void> lifetime_ = std::make_shared<char>();  // First, so as to go last.
  const std::string id_;
  const User user_;
  const absl::Duration lease_;
  const v1::Client client_;
  const absl::Time opened_;
  const uint64_t incarnation_ = absl::GetCurrentTimeNanos();
  const SharedResources& shared_;
  Session session_;
  BatchRunner runner_;  // It belongs to the running body.
  std::atomic<bool> was_recalled_ = false;

  absl::Mutex mutex_;
  ActiveCall* holder_ ABSL_GUARDED_BY(mutex_) = nullptr;
  bool is_busy_ ABSL_GUARDED_BY(mutex_) = false;  // Whether a holder's body is running.
  std::vector<ActiveCall*> visitors_ ABSL_GUARDED_BY(mutex_);
  absl::Time deadline_ ABSL_GUARDED_BY(mutex_);
  bool is_asleep_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status notice_ ABSL_GUARDED_BY(mutex_);  // If set, it sleeps for good.
  absl::Status ending_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_SESSION_LEASE_H_
