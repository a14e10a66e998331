#ifndef SERVER_TENANCY_H_
#define SERVER_TENANCY_H_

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
#include "server/session.h"
#include "server/tokens.h"

namespace tensord::server {

// A call in progress. Any thread may use these methods, and neither blocks.
class Caller {
 public:
  virtual ~Caller() = default;

  virtual bool IsGone() const = 0;
  // Ends the call with this status, and so any read or write that it is waiting for.
  virtual void HangUp(const absl::Status& reason) = 0;
};

// The call that carries a session's batches. One thread may read while another writes.
class Line : public Caller {
 public:
  virtual bool Read(v1::SessionRequest& request) = 0;
  virtual void Write(const v1::SessionResponse& response) = 0;
};

// A session's life across calls: who holds it, its lease, and the acknowledgements that its client
// may have missed. Each batch is run once and in full, whatever happens to the call. Thread-safe.
class Tenancy {
 public:
  using Body = absl::FunctionRef<absl::Status(Session&)>;

  // With no lease, the session lapses as soon as the call that holds it has gone.
  Tenancy(Commons& commons, std::string id, User user, absl::Duration lease);

  const std::string& id() const { return id_; }
  // For the log. The whole id is kept from its readers.
  std::string_view label() const { return std::string_view(id_).substr(id_.size() - 8); }
  const User& user() const { return user_; }
  absl::Duration lease() const { return lease_; }
  Session& session() { return session_; }

  // Takes the session over, and runs batches until the line ends. A failure is for good.
  absl::Status Serve(Line& line, uint64_t confirmed);
  // Runs `body` as the call that holds the session, once the previous holder has finished.
  absl::Status Hold(Caller& caller, Body body);
  // Runs `body` beside the holder.
  absl::Status Visit(Caller& caller, Body body);

  // `summary` has the daemon's figures already.
  void Summarize(v1::SessionSummary& summary);

  // Poll this: the holder's own thread may be deep in a wait, and not notice that its client left.
  bool HasLapsed(absl::Time now);
  // Stops the session's work, and hangs up on its calls.
  void End(const absl::Status& reason);

 private:
  void Vacate() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status RunBatches(Line& line, uint64_t confirmed);
  void Keep(v1::SessionResponse response);
  void DropOldest();

  const std::string id_;
  const User user_;
  const absl::Duration lease_;
  const absl::Time opened_;
  const int64_t max_queued_bytes_;
  Session session_;

  absl::Mutex mutex_;
  Caller* holder_ ABSL_GUARDED_BY(mutex_) = nullptr;
  bool is_busy_ ABSL_GUARDED_BY(mutex_) = false;  // Whether a holder's body is running.
  std::vector<Caller*> visitors_ ABSL_GUARDED_BY(mutex_);
  absl::Time deadline_ ABSL_GUARDED_BY(mutex_);
  absl::Status ending_ ABSL_GUARDED_BY(mutex_);

  // These belong to the running body.
  uint64_t next_sequence_ = 1;
  std::deque<v1::SessionResponse> unconfirmed_;
  int64_t unconfirmed_bytes_ = 0;
  uint64_t last_dropped_ = 0;
};

}  // namespace tensord::server

#endif  // SERVER_TENANCY_H_
