#ifndef SERVER_SESSION_SESSION_REGISTRY_H_
#define SERVER_SESSION_SESSION_REGISTRY_H_

#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "server/session/session.h"
#include "server/session/session_lease.h"
#include "server/session/sleepers.h"

namespace tensord::server {

// All sessions, awake or asleep. It puts those whose lease has run out to sleep, wakes them when
// they are asked for, and returns idle memory. Thread-safe.
//
// A sleeping session is an image on the disk. But an image cannot hold an autograd tape. So a
// session that has one *dozes* for as long as that is cheap: it stays here, with its tensors
// spilled.
class SessionRegistry {
 public:
  using Choice = absl::FunctionRef<bool(std::string_view label, const User& user)>;

  explicit SessionRegistry(SharedResources& shared);
  ~SessionRegistry();

  SharedResources& shared() const { return shared_; }

  // The caller must go on to hold it.
  absl::StatusOr<std::shared_ptr<SessionLease>> Open(User user, bool resumable,
                                                     v1::Client client = {});
  // Wakes it if need be.
  absl::StatusOr<std::shared_ptr<SessionLease>> Find(std::string_view id, const User& user);
  // With those that are asleep, and those whose work has outlasted their end.
  std::vector<v1::SessionSummary> Summaries() const;

  // The memory is freed once the work has stopped, which these do not wait for.
  void End(const SessionLease& lease, const absl::Status& reason);
  absl::Status End(std::string_view id, const User& user, const absl::Status& reason);
  // Returns how many there were.
  int EndIf(Choice chosen, const absl::Status& reason);

  // Gives `reason` to all who would open a session from now on.
  void RefuseSessions(const absl::Status& reason);
  // Saves the resumable sessions for the next daemon, and tells their clients to wait for that.
  void SaveAll();
  // Ends the sessions that are awake, and gives `reason` to all who would have one. Returns false
  // if some work has not stopped within `patience`.
  bool Stop(const absl::Status& reason, absl::Duration patience = {});

  // Not OK once a device has failed in a way that only a restart clears.
  absl::Status health() const;
  // Not OK once new sessions are refused.
  absl::Status refusal() const;

 private:
  using Lease = std::shared_ptr<SessionLease>;

  struct Entry {
    Lease lease;
    bool is_in_transit = false;  // Whether a task is putting it to sleep.
    std::optional<absl::Time> dozing_since;
  };

  struct Ending {
    v1::SessionSummary summary;
    absl::Time since;
    std::weak_ptr<void> lifetime;
  };

  absl::Status CheckRoom() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Missing(std::string_view id) const;
  absl::Status Expired() const;
  absl::StatusOr<Lease> Wake(SessionImage image);
  void Remove(const SessionLease& lease) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Start(absl::AnyInvocable<void() &&> task) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // These three are tasks.
  void PutToSleep(const Lease& lease, bool may_doze, absl::Time deadline);
  absl::Status SaveAway(SessionLease& lease, std::optional<absl::Time> asleep_since);
  void CopyUnpublished(SessionImage image);

  bool MayDoze(SessionLease& lease) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Review(absl::Time now);
  // Returns false if no sleeper needs that.
  bool StartCopyingUnpublished() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RunHousekeeping();

  SharedResources& shared_;
  const std::string instance_;
  Sleepers sleepers_;

  mutable absl::Mutex mutex_;
  absl::flat_hash_map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::string> waking_ ABSL_GUARDED_BY(mutex_);  // In neither place.
  std::vector<Ending> endings_ ABSL_GUARDED_BY(mutex_);
  absl::Status refusal_ ABSL_GUARDED_BY(mutex_);
  absl::Status farewell_ ABSL_GUARDED_BY(mutex_);  // For all who ask for a session that has been.
  std::vector<std::future<void>> tasks_ ABSL_GUARDED_BY(mutex_);
  absl::Notification destroying_;
  std::thread housekeeper_;
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_SESSION_REGISTRY_H_
