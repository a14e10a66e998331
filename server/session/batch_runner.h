#ifndef SERVER_SESSION_BATCH_RUNNER_H_
#define SERVER_SESSION_BATCH_RUNNER_H_

#include <cstdint>
#include <deque>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/session/image_writer.h"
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

// Runs each of a session's commands exactly once, whatever happens to its calls, and keeps the
// acknowledgements that its client may have missed. Not thread-safe.
class BatchRunner {
 public:
  BatchRunner(Session& session, bool keeps_replies, int64_t max_kept_bytes)
      : session_(session), keeps_replies_(keeps_replies), max_kept_bytes_(max_kept_bytes) {}

  // Runs until the stream ends. If the session pauses, it hangs up with `notice`. That may be
  // within a batch, whose earlier commands are skipped when it comes again.
  absl::Status Run(BatchStream& batches, uint64_t confirmed,
                   absl::FunctionRef<absl::Status()> notice);

  absl::Status Save(ImageWriter& writer) const;
  absl::Status Restore(const image::Record& record);

 private:
  // Returns false if the session has paused.
  bool RunRest(const v1::Batch& batch, BatchStream& batches);
  void Keep(v1::SessionResponse response);
  void DropOldest();

  Session& session_;
  const bool keeps_replies_;
  const int64_t max_kept_bytes_;
  uint64_t next_sequence_ = 1;
  int next_command_ = 0;
  std::deque<v1::SessionResponse> unconfirmed_;
  int64_t unconfirmed_bytes_ = 0;
  uint64_t last_dropped_ = 0;
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_BATCH_RUNNER_H_
