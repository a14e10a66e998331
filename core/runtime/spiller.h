#ifndef CORE_RUNTIME_SPILLER_H_
#define CORE_RUNTIME_SPILLER_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/node_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "core/device/account.h"
#include "core/tensor/storage.h"
#include "core/tensor/storage_pool.h"

namespace tensord {

// A session, as far as memory goes.
struct Tenant {
  std::string user;
  std::deque<StoragePool> pools;       // For each device.
  std::atomic<int64_t> active_at = 0;  // When it last dispatched work, in nanoseconds.
  // How many others wait for its kernels to finish. Meanwhile it starts no more.
  std::atomic<int> holds = 0;
};

// Shares the devices' memory among sessions. When a device is short, it spills the storages of idle
// sessions, and then those of the user who has most. Thread-safe.
class Spiller {
 public:
  using Attempt = absl::FunctionRef<absl::Status()>;

  // The first device is the host. `user_quota` is for each device, and 0 means none.
  explicit Spiller(absl::Span<Device* const> devices, int64_t user_quota = 0)
      : devices_(devices.begin(), devices.end()), user_quota_(user_quota), turns_(devices.size()) {}

  // `quota` is for each of its Accounts. `space`, if any, must outlive its storages.
  std::shared_ptr<Tenant> Admit(std::string_view user, int64_t quota, SpillSpace* space);
  // Whether the tenant's memory counts toward its user's quota. It must not be allocating.
  void SetCounted(Tenant& tenant, bool is_counted);

  // Repeats `attempt`, and spills for as long as it is a device that refuses it memory. `pins` are
  // released on entry, and held on return. The tenant's streams must have drained.
  absl::Status MakeRoom(Tenant& tenant, Pins& pins, Attempt attempt, StoragePool::Health health);

  const SpillCounters& counters() const { return counters_; }
  // The size of what all sessions have in that tier.
  int64_t BytesIn(StoragePool::Tier tier) const;

 private:
  using Tenants = std::vector<std::shared_ptr<Tenant>>;
  class Shortage;

  Tenants All() const;
  std::deque<UserAccount>& AccountsOf(std::string_view user) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::vector<Device*> devices_;
  const int64_t user_quota_;
  SpillCounters counters_;

  mutable absl::Mutex mutex_;
  std::vector<std::weak_ptr<Tenant>> tenants_ ABSL_GUARDED_BY(mutex_);
  absl::node_hash_map<std::string, std::deque<UserAccount>> users_ ABSL_GUARDED_BY(mutex_);
  // For each device, whether a session is making room there. Two at once could each pin half of
  // their operands, and leave room for neither.
  std::vector<bool> turns_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord

#endif  // CORE_RUNTIME_SPILLER_H_
