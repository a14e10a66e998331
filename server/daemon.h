#ifndef SERVER_DAEMON_H_
#define SERVER_DAEMON_H_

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
#include "server/session.h"
#include "server/tenancy.h"

namespace tensord::server {

// The open sessions. It ends those that have lapsed, and returns idle memory. Thread-safe.
class Daemon {
 public:
  explicit Daemon(Commons& commons);
  ~Daemon();

  Commons& commons() const { return commons_; }

  // The caller must go on to hold it.
  absl::StatusOr<std::shared_ptr<Tenancy>> Open(User user, bool resumable);
  absl::StatusOr<std::shared_ptr<Tenancy>> Find(std::string_view id, const User& user) const;
  // `visit` must not wait, or call back.
  void ForEach(absl::FunctionRef<void(Tenancy&)> visit) const;

  // The memory is freed once the work has stopped, which these do not wait for.
  void End(const Tenancy& tenancy, const absl::Status& reason);
  void EndIf(absl::FunctionRef<bool(Tenancy&)> chosen, const absl::Status& reason);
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
  void KeepHouse();

  Commons& commons_;
  const std::string instance_;  // Session ids begin with it, which tells a restart from an expiry.
  mutable absl::Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<Tenancy>> tenancies_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::future<void>> endings_ ABSL_GUARDED_BY(mutex_);
  absl::Status refusal_ ABSL_GUARDED_BY(mutex_);
  bool has_stopped_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Notification destroying_;
  std::thread housekeeper_;
};

}  // namespace tensord::server

#endif  // SERVER_DAEMON_H_
