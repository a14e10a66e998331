#ifndef SERVER_DAEMON_H_
#define SERVER_DAEMON_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "core/runtime/device.h"
#include "server/session.h"

namespace tensord::server {

// What all calls share: the devices and the open sessions. Thread-safe.
class Daemon {
 public:
  using Farewell = std::function<void(const absl::Status&)>;

  // Keeps a session open. When it goes, the session's work stops and its memory is freed.
  class Tenancy {
   public:
    // `gone` is polled from another thread. Once it is true, the session's work is cancelled.
    // That thread calls `farewell` if a device fails for good.
    Tenancy(Daemon& daemon, std::function<bool()> gone, Farewell farewell = nullptr);
    Tenancy(const Tenancy&) = delete;
    Tenancy& operator=(const Tenancy&) = delete;
    ~Tenancy();

    const std::string& id() const { return id_; }
    Session& session() const { return *session_; }

   private:
    Daemon& daemon_;
    const std::string id_;
    const std::shared_ptr<Session> session_;
  };

  // The CPU comes first. `handover` may be null.
  Daemon(std::vector<std::unique_ptr<Device>> devices, std::unique_ptr<Handover> handover,
         bool fuses);
  ~Daemon();

  absl::Span<Device* const> devices() const { return devices_; }
  bool shares_memory() const { return handover_ != nullptr; }
  absl::StatusOr<std::shared_ptr<Session>> FindSession(std::string_view id) const;
  void ReportUsage(v1::Usage& usage) const;
  // Not OK once a device has failed in a way that only a restart clears.
  absl::Status health() const;

 private:
  struct Entry {
    std::shared_ptr<Session> session;
    std::function<bool()> gone;
    Farewell farewell;
  };

  // Stops the work of clients that have left, and returns idle memory to the system.
  void KeepHouse();

  const std::vector<std::unique_ptr<Device>> owned_devices_;
  const std::unique_ptr<Handover> handover_;
  const Session::Options options_;
  std::vector<Device*> devices_;
  mutable absl::Mutex mutex_;
  absl::flat_hash_map<std::string, Entry> sessions_ ABSL_GUARDED_BY(mutex_);
  absl::Notification stopping_;
  std::thread housekeeper_;
};

}  // namespace tensord::server

#endif  // SERVER_DAEMON_H_
