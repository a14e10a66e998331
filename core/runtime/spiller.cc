#include "core/runtime/spiller.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/time/clock.h"
#include "core/base/status.h"

namespace tensord {
namespace {

using Tier = StoragePool::Tier;

constexpr absl::Duration kIdleAfter = absl::Seconds(1);
constexpr absl::Duration kPoll = absl::Milliseconds(1);
// So long, the kernels of a user who has more are waited for, before others are spilled.
constexpr absl::Duration kFairWait = absl::Milliseconds(200);
// After so long without progress, others get a turn. After kPatience, the request fails.
constexpr absl::Duration kTurn = absl::Milliseconds(500), kPatience = absl::Seconds(60);
// Each shortage drains the session's streams, so it frees at least this part of the device.
constexpr int64_t kLeastShare = 32;

struct Shortfall {
  size_t device;
  int64_t bytes;
};

std::optional<Shortfall> TakeShortfall(Tenant& tenant) {
  std::optional<Shortfall> found;
  for (size_t d = 0; d < tenant.pools.size(); ++d) {
    if (const int64_t bytes = tenant.pools[d].account().TakeShortfall()) found = {d, bytes};
  }
  return found;
}

bool IsIdle(const Tenant& tenant, absl::Time now) {
  return now - absl::FromUnixNanos(tenant.active_at) > kIdleAfter;
}

absl::Status Explained(const absl::Status& refusal, std::string_view why) {
  return Exhausted(refusal.message(), "; ", why);
}

}  // namespace

// One session's turn at making room on one device.
class Spiller::Shortage {
 public:
  Shortage(Spiller& spiller, Tenant& needy, size_t device)
      : spiller_(spiller), needy_(needy), device_(device) {}

  ~Shortage() {
    for (const std::shared_ptr<Tenant>& tenant : held_) --tenant->holds;
    absl::MutexLock lock(spiller_.mutex_);
    if (has_turn_) spiller_.turns_[device_] = false;
  }

  bool AwaitTurn() {
    auto is_free = [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return !spiller_.turns_[device_]; };
    absl::MutexLock lock(spiller_.mutex_);
    has_turn_ = spiller_.mutex_.AwaitWithTimeout(absl::Condition(&is_free), kTurn);
    if (has_turn_) spiller_.turns_[device_] = true;
    return has_turn_;
  }

  // `waited` is how long nothing has been spilled.
  StoragePool::Eviction Relieve(Shortfall lack, const Pins& pins, absl::Duration waited,
                                StoragePool::Health health) {
    const absl::Time now = absl::Now();
    const Tenants tenants = InOrderOfEviction(lack.device, now);
    Allocator& allocator = spiller_.devices_[lack.device]->allocator();
    const int64_t own_pins = pins.BytesIn(needy_.pools[lack.device]);
    if (lack.bytes + own_pins > allocator.capacity() - Immovable(tenants, lack.device)) return {};

    const int64_t wanted = std::max(lack.bytes, allocator.capacity() / kLeastShare);
    StoragePool::Eviction total = {.is_busy = allocator.AwaitsStreams()};
    auto evict = [&](Tenant& tenant, size_t device, Tier tier) {
      if (total.bytes >= wanted || tenant.pools[device].bytes_in(tier) == 0) return false;
      StoragePool::Eviction done = tenant.pools[device].Evict(tier, wanted - total.bytes, health);
      done.is_busy &= &tenant != &needy_ && total.bytes + done.bytes < lack.bytes;
      total.bytes += done.bytes;
      total.is_busy |= done.is_busy;
      total.failure.Update(done.failure);
      return done.is_busy;
    };
    for (const std::shared_ptr<Tenant>& tenant : tenants) {
      for (size_t gpu = 1; lack.device == 0 && gpu < tenant->pools.size(); ++gpu)
        evict(*tenant, gpu, Tier::kHostCopy);
    }
    for (const std::shared_ptr<Tenant>& tenant : tenants) {
      if (evict(*tenant, lack.device, Tier::kDevice)) {
        Hold(tenant);
        if (waited < kFairWait && !IsIdle(*tenant, now)) break;
      }
      if (total.bytes >= lack.bytes) break;
    }
    return total;
  }

 private:
  Tenants InOrderOfEviction(size_t device, absl::Time now) const {
    Tenants tenants = spiller_.All();
    absl::flat_hash_map<std::string_view, int64_t> shares;
    for (const std::shared_ptr<Tenant>& tenant : tenants)
      shares[tenant->user] += tenant->pools[device].bytes_in(Tier::kDevice);
    absl::flat_hash_map<const Tenant*, std::tuple<bool, int64_t, bool, int64_t>> ranks;
    for (const std::shared_ptr<Tenant>& tenant : tenants) {
      const bool is_needy = tenant.get() == &needy_, is_active = is_needy || !IsIdle(*tenant, now);
      ranks[tenant.get()] = {is_active, is_active ? -shares[tenant->user] : 0, is_needy,
                             tenant->active_at};
    }
    std::ranges::sort(tenants, {}, [&](const auto& tenant) { return ranks[tenant.get()]; });
    return tenants;
  }

  // Residents, shared memory and small tensors.
  int64_t Immovable(const Tenants& tenants, size_t device) const {
    int64_t bytes = spiller_.devices_[device]->allocator().live_bytes();
    for (const std::shared_ptr<Tenant>& tenant : tenants) {
      bytes -= tenant->pools[device].bytes_in(Tier::kDevice);
      for (const StoragePool& pool : tenant->pools)
        bytes -= device == 0 ? pool.bytes_in(Tier::kHostCopy) : 0;
    }
    return bytes;
  }

  void Hold(const std::shared_ptr<Tenant>& tenant) {
    if (std::ranges::count(held_, tenant) > 0) return;
    ++tenant->holds;
    held_.push_back(tenant);
  }

  Spiller& spiller_;
  Tenant& needy_;
  const size_t device_;
  bool has_turn_ = false;
  Tenants held_;
};

std::shared_ptr<Tenant> Spiller::Admit(std::string_view user, int64_t quota, SpillSpace* space) {
  auto tenant = std::make_shared<Tenant>();
  tenant->user = user;
  absl::MutexLock lock(mutex_);
  std::deque<UserAccount>& accounts = AccountsOf(user);
  for (size_t d = 0; d < devices_.size(); ++d)
    tenant->pools.emplace_back(*devices_[d], quota, &accounts[d], *devices_[0], space, &counters_);
  std::erase_if(tenants_, [](const std::weak_ptr<Tenant>& each) { return each.expired(); });
  tenants_.push_back(tenant);
  return tenant;
}

void Spiller::SetCounted(Tenant& tenant, bool is_counted) {
  absl::MutexLock lock(mutex_);
  std::deque<UserAccount>& accounts = AccountsOf(tenant.user);
  for (size_t d = 0; d < devices_.size(); ++d)
    tenant.pools[d].account().SetUser(is_counted ? &accounts[d] : nullptr);
}

absl::Status Spiller::MakeRoom(Tenant& tenant, Pins& pins, Attempt attempt,
                               StoragePool::Health health) {
  // A session that is held waits for the turn of the one that holds it.
  while (tenant.holds > 0 && health().ok()) absl::SleepFor(kPoll);
  devices_[0]->allocator().Reconcile();
  pins.Acquire();
  TakeShortfall(tenant);
  absl::Status refusal = attempt();
  std::optional<Shortfall> lack = TakeShortfall(tenant);

  for (absl::Time progress = absl::Now(); !refusal.ok() && lack;) {
    if (absl::Now() > progress + kPatience)
      return Explained(refusal, "other sessions' kernels have been using the rest for a minute");
    TD_RETURN_IF_ERROR(health());
    pins.Release();
    absl::SleepFor(absl::Now() > progress + kTurn ? kPoll : absl::ZeroDuration());
    Shortage shortage(*this, tenant, lack->device);
    const bool has_turn = shortage.AwaitTurn();
    pins.Acquire();
    for (absl::Time since = absl::Now(); has_turn && absl::Now() < since + kTurn;) {
      refusal = attempt();
      lack = TakeShortfall(tenant);
      if (refusal.ok() || !lack) break;
      const StoragePool::Eviction done = shortage.Relieve(*lack, pins, absl::Now() - since, health);
      TD_RETURN_IF_ERROR(health());
      if (done.bytes > 0) {
        progress = since = absl::Now();
      } else if (!done.failure.ok()) {
        return Explained(refusal,
                         absl::StrCat("nothing more can be spilled: ", done.failure.message()));
      } else if (done.is_busy) {
        absl::SleepFor(kPoll);
      } else {
        return attempt();  // Another session may just have let go.
      }
    }
  }
  return refusal;
}

int64_t Spiller::BytesIn(Tier tier) const {
  int64_t bytes = 0;
  for (const std::shared_ptr<Tenant>& tenant : All()) {
    for (const StoragePool& pool : tenant->pools) bytes += pool.bytes_in(tier);
  }
  return bytes;
}

Spiller::Tenants Spiller::All() const {
  Tenants all;
  absl::MutexLock lock(mutex_);
  for (const std::weak_ptr<Tenant>& each : tenants_) {
    if (std::shared_ptr<Tenant> tenant = each.lock()) all.push_back(std::move(tenant));
  }
  return all;
}

std::deque<UserAccount>& Spiller::AccountsOf(std::string_view user) {
  std::deque<UserAccount>& accounts = users_[user];
  while (accounts.size() < devices_.size()) accounts.emplace_back().quota = user_quota_;
  return accounts;
}

}  // namespace tensord
