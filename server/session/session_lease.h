#ifndef SERVER_SESSION_SESSION_LEASE_H_
#define SERVER_SESSION_SESSION_LEASE_H_

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/auth/tokens.h"
#include "server/session/session.h"

namespace tensord::server {

// A call in progress. Any thread may use these methods, and neither blocks.
class ActiveCall {
 public:
  virtual ~ActiveCall() = default;

  virtual bool IsGone() const = 0;
  // Ends the call with this status, and so any read or write that it is waiting for.
  virtual void HangUp(const absl::Status& reason) = 0;
};

// The call that carries a session's batches. One thread may read while another writes.
class BatchStream : public ActiveCall {
 public:
  virtual bool Read(v1::SessionRequest& request) = 0;
  virtual void Write(const v1::SessionResponse& response) = 0;
};

// A session's life across calls: who holds it, its lease, and the acknowledgements that its client
// may have missed. Each batch is run once and in full, whatever happens to the call. Thread-safe.
class SessionLease {
 public:
  using Body = absl::FunctionRef<absl::Status(Session&)>;

  // With no lease, the session lapses as soon as the call that holds it has gone.
  SessionLease(SharedResources& shared, std::string id, User user, absl::Duration lease);

  const std::string& id() const { return id_; }
  // For the log. The whole id is kept from its readers.
  std::string_view label() const { return std::string_view(id_).substr(id_.size() - 8); }
  const User& user() const { return user_; }
  absl::Duration duration() const { return lease_; }
  Session& session() { return session_; }

  // Takes the session over, and runs batches until the stream ends. A failure ends the session.
  absl::Status Serve(BatchStream& batches, uint64_t confirmed);
  // Runs `body` as the call that holds the session, once the previous holder has finished.
  absl::Status Hold(ActiveCall& caller, Body body);
  // Runs `body` for another call of the session, such as a transfer, while the holder goes on.
  absl::Status Visit(ActiveCall& caller, Body body);

  // `summary` has the daemon's figures already.
  void Summarize(v1::SessionSummary& summary);

  // Poll this: the holder's own thread may be deep in a wait, and not notice that its client left.
  bool HasExpired(absl::Time now);
  // Stops the session's work, and hangs up on its calls.
  void End(const absl::Status& reason);

 private:
  void StartLease() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status RunBatches(BatchStream& batches, uint64_t confirmed);
  void Keep(v1::SessionResponse response);
  void DropOldest();

  const std::string id_;
  const User user_;
  const absl::Duration lease_;
  const absl::Time opened_;
  const int64_t max_queued_bytes_;
  Session session_;

  absl::Mutex mutex_;
  ActiveCall* holder_ ABSL_GUARDED_BY(mutex_) = nullptr;
  bool is_busy_ ABSL_GUARDED_BY(mutex_) = false;  // Whether a holder's body is running.
  std::vector<ActiveCall*> visitors_ ABSL_GUARDED_BY(mutex_);
  absl::Time deadline_ ABSL_GUARDED_BY(mutex_);
  absl::Status ending_ ABSL_GUARDED_BY(mutex_);

  // These belong to the running body.
  uint64_t next_sequence_ = 1;
  std::deque<v1::SessionResponse> unconfirmed_;
  int64_t unconfirmed_bytes_ = 0;
  uint64_t last_dropped_ = 0;
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_SESSION_LEASE_H_
