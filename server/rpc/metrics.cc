#include "server/rpc/metrics.h"

#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "prometheus/collectable.h"
#include "prometheus/exposer.h"
#include "prometheus/metric_family.h"

namespace tensord::server {
namespace {

using prometheus::MetricFamily;

// Counters are told from gauges by their names, as Prometheus would have it.
MetricFamily Family(std::string_view name, std::string_view help) {
  return {
      absl::StrCat("tensord_", name), std::string(help),
      name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge};
}

prometheus::ClientMetric& AddSample(MetricFamily& family, double value) {
  prometheus::ClientMetric& sample = family.metric.emplace_back();
  sample.counter.value = sample.gauge.value = value;
  return sample;
}

// Reads the figures when it is asked, so that they cost nothing in between.
class Collector final : public prometheus::Collectable {
 public:
  Collector(const SessionRegistry& registry, const verify::RouteGuard& guard)
      : registry_(registry), guard_(guard) {}

  std::vector<MetricFamily> Collect() const override {
    const SharedResources& shared = registry_.shared();
    const Counters& count = shared.counters;
    std::vector<MetricFamily> families;
    auto add = [&](std::string_view name, const auto& value, std::string_view help) {
      AddSample(families.emplace_back(Family(name, help)), static_cast<double>(value));
    };
    auto add_by_device = [&](std::string_view name, absl::FunctionRef<int64_t(Device&)> figure,
                             std::string_view help) {
      MetricFamily& family = families.emplace_back(Family(name, help));
      for (Device* device : shared.devices)
        AddSample(family, static_cast<double>(figure(*device))).label = {
            {"device", std::string(device->name())}};
    };
    int64_t resident_bytes = 0, damaged = 0;
    const std::vector<Residents::Pointer> residents = shared.residents.All();
    for (const Residents::Pointer& each : residents) {
      resident_bytes += each->problem.ok() ? each->bytes() : 0;
      damaged += !each->problem.ok();
    }
    const std::vector<v1::SessionSummary> sessions = registry_.Summaries();
    const SpillCounters& moved = shared.spiller.counters();
    // clang-format off
    add("healthy", registry_.health().ok(), "1 unless a device has failed.");
    add("sessions", shared.open_sessions, "Open sessions, with those that wait for their client.");
    add("sessions_opened_total", count.sessions_opened, "Sessions that were opened.");
    add("sessions_resumed_total", count.sessions_resumed, "Times that a client came back.");
    add("sessions_expired_total", count.sessions_expired, "Sessions whose lease ran out.");
    add("sessions_refused_total", count.sessions_refused, "Sessions past the limit.");
    add("sessions_asleep", std::ranges::count(sessions, v1::SESSION_STATE_ASLEEP, &v1::SessionSummary::state), "Sessions whose tensors wait on the disk.");
    add("sessions_slept_total", count.sessions_slept, "Times that a session fell asleep.");
    add("sessions_woken_total", count.sessions_woken, "Times that a session woke.");
    add("sleepers_dropped_total", count.sleepers_dropped, "Sleeping sessions that were given up, for time or for disk.");
    add("spill_bytes", shared.spill != nullptr ? shared.spill->bytes() : 0, "What is spilled or asleep.");
    add("spill_host_bytes", shared.spiller.BytesIn(StoragePool::Tier::kHostCopy), "The part of that which is in host memory.");
    add("spill_limit_bytes", shared.spill != nullptr ? shared.spill->limit() : 0, "The most that may be spilled.");
    add("spilled_bytes_total", moved.spilled_bytes, "Bytes that have left their device.");
    add("restored_bytes_total", moved.restored_bytes, "Bytes that have come back.");
    add("spill_seconds_total", static_cast<double>(moved.nanoseconds) / 1e9, "The time that both took.");
    add("commands_total", count.commands, "Commands that were taken.");
    add("failed_commands_total", count.failed_commands, "Commands that ended in an error.");
    add("cancellations_total", count.cancellations, "Times that a client cancelled its work.");
    add("unauthenticated_calls_total", count.unauthenticated_calls, "Calls with no good token.");
    add("uploaded_bytes_total", count.uploaded_bytes, "Bytes that came by Upload.");
    add("downloaded_bytes_total", count.downloaded_bytes, "Bytes that left by Download.");
    add("cache_hit_bytes_total", count.recalled_bytes, "Bytes that the cache spared an upload of.");
    add("cache_bytes", shared.cache != nullptr ? shared.cache->bytes() : 0, "The size of the upload cache.");
    add("residents", std::ssize(residents), "Published names.");
    add("residents_damaged", damaged, "Published names that could not be loaded.");
    add("resident_bytes", resident_bytes, "The size of the published tensors.");
    add_by_device("memory_live_bytes", [](Device& d) { return d.allocator().live_bytes(); }, "Memory that tensors take.");
    add_by_device("memory_reserved_bytes", [](Device& d) { return d.allocator().reserved_bytes(); }, "The same, with overhead and freed blocks.");
    add_by_device("memory_limit_bytes", [](Device& d) { return d.allocator().capacity(); }, "The most that may be reserved.");
    add_by_device("routes_turned_off", [&](Device& d) { return guard_.turned_off(d); }, "Routes to cuDNN or cuBLASLt that failed their check.");
    // clang-format on
    return families;
  }

 private:
  const SessionRegistry& registry_;
  const verify::RouteGuard& guard_;
};

class PrometheusServer final : public MetricsServer {
 public:
  PrometheusServer(const SessionRegistry& registry, const verify::RouteGuard& guard,
                   const std::string& address)
      : collector_(std::make_shared<Collector>(registry, guard)), exposer_(address) {
    exposer_.RegisterCollectable(collector_);
  }

  int port() const override { return exposer_.GetListeningPorts().at(0); }

 private:
  const std::shared_ptr<Collector> collector_;
  prometheus::Exposer exposer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MetricsServer>> MetricsServer::Start(const SessionRegistry& registry,
                                                                    const verify::RouteGuard& guard,
                                                                    const std::string& address) {
  try {
    return std::make_unique<PrometheusServer>(registry, guard, address);
  } catch (const std::exception&) {
    return absl::UnavailableError("the address could not be bound; it must be IP:PORT");
  }
}

}  // namespace tensord::server
