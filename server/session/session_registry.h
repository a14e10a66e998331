#ifndef SERVER_SESSION_SESSION_REGISTRY_H_
#define SERVER_SESSION_SESSION_REGISTRY_H_

#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "server/session/session.h"
#include "server/session/session_lease.h"

namespace tensord::server {

// The open sessions. It ends those that have lapsed, and returns idle memory. Thread-safe.
class SessionRegistry {
 public:
  explicit SessionRegistry(SharedResources& shared);
  ~SessionRegistry();

  SharedResources& shared() const { return shared_; }

  // The caller must go on to hold it.
  absl::StatusOr<std::shared_ptr<SessionLease>> Open(User user, bool resumable);
  absl::StatusOr<std::shared_ptr<SessionLease>> Find(std::string_view id, const User& user) const;
  // `visit` must not wait, or call back.
  void ForEach(absl::FunctionRef<void(SessionLease&)> visit) const;

  // The memory is freed once the work has stopped, which these do not wait for.
  void End(const SessionLease& lease, const absl::Status& reason);
  void EndIf(absl::FunctionRef<bool(SessionLease&)> chosen, const absl::Status& reason);
  // Gives `reason` to all who would open a session from now on.
  void RefuseSessions(const absl::Status& reason);
  // Likewise, and to all who have one, or would resume one.
  void Stop(const absl::Status& reason);

  // Not OK once a device has failed in a way that only a restart clears.
  absl::Status health() const;
  // Not OK once new sessions are refused.
  absl::Status refusal() const;

 private:
  absl::Status Expired() const;
  void RunHousekeeping();

  SharedResources& shared_;
  const std::string instance_;  // Session ids begin with it, which tells a restart from an expiry.
  mutable absl::Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<SessionLease>> leases_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::future<void>> endings_ ABSL_GUARDED_BY(mutex_);
  absl::Status refusal_ ABSL_GUARDED_BY(mutex_);
  bool has_stopped_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Notification destroying_;
  std::thread housekeeper_;
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_SESSION_REGISTRY_H_
