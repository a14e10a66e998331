#include "core/verify/self_test.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"

namespace tensord::verify {
namespace {

// On its small input, the pilot is several times as fast as this on any card, and as much slower
// on an emulator, which would take hours over the large sizes.
constexpr double kMinBytesPerSecond = 1.5e9;

struct Row {
  Probe probe;
  std::optional<Route> route;
  Finding finding;
  std::optional<Speed> speed;

  bool is_skipped() const {
    return absl::IsUnimplemented(finding.status) || absl::IsNotFound(finding.status);
  }
  bool was_compared() const { return finding.status.ok() || absl::IsDataLoss(finding.status); }
  bool has_failed() const { return !finding.status.ok() && !is_skipped(); }
};

struct Table {
  Device& gpu;
  std::vector<Row> rows;
  bool is_large = false;
};

std::vector<Row> AllRows() {
  std::vector<Row> rows;
  for (Probe& probe : KernelProbes()) rows.push_back({std::move(probe)});
  for (const Route& route : AllRoutes()) rows.push_back({ProbeOf(route), route});
  return rows;
}

void ForEach(size_t count, size_t threads, absl::FunctionRef<void(size_t)> job) {
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> workers(std::min(count, threads));
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      for (size_t i = next++; i < count; i = next++) job(i);
    });
  }
}

// Speed is measured where there is room for it, but a failure at a large size counts.
void TimeRows(Device& host, Table& table) {
  const absl::StatusOr<Speed> pilot = Time(PilotProbe(), host, table.gpu, /*is_large=*/false);
  table.is_large = pilot.ok() && pilot->bytes_per_second > kMinBytesPerSecond;
  for (Row& row : table.rows) {
    if (!row.probe.is_timed || !row.finding.status.ok()) continue;
    const absl::StatusOr<Speed> speed = Time(row.probe, host, table.gpu, table.is_large);
    if (speed.ok()) row.speed = *speed;
    if (!absl::IsResourceExhausted(speed.status())) row.finding.status = speed.status();
  }
}

std::string Figure(double value, double unit) {
  return value > 0 ? absl::StrFormat("%.4g", value / unit) : "";
}

std::string Verdict(const Row& row) {
  if (row.finding.status.ok()) return "ok";
  if (absl::IsUnimplemented(row.finding.status)) return "skipped: the composite serves";
  return absl::StrCat(row.is_skipped() ? "skipped: " : "FAILED: ", row.finding.status.message());
}

void Print(const Table& table, std::ostream& out) {
  auto line = [&](const auto&... cells) {
    out << absl::StrFormat("%-42s %-9s %8s %9s %9s  %s\n", cells...);
  };
  out << table.gpu.name() << ": " << table.gpu.description()
      << (table.is_large ? "\n" : " (too slow for the large sizes, so timed on the small ones)\n");
  line("check", "dtype", "error", "GB/s", "TFLOP/s", "result");
  for (const Row& row : table.rows) {
    const Speed speed = row.speed.value_or(Speed{});
    line(row.probe.name, InfoOf(row.probe.dtype).name,
         row.was_compared() ? absl::StrFormat("%.1e", row.finding.error) : "",
         Figure(speed.bytes_per_second, 1e9), Figure(speed.flops_per_second, 1e12), Verdict(row));
  }
  const int64_t failed = std::ranges::count_if(table.rows, &Row::has_failed),
                skipped = std::ranges::count_if(table.rows, &Row::is_skipped);
  out << absl::StrFormat("%s: %d passed, %d skipped, %d failed\n", table.gpu.name(),
                         std::ssize(table.rows) - failed - skipped, skipped, failed)
      << std::flush;
}

}  // namespace

bool SelfTest(Device& host, absl::Span<Device* const> gpus, RouteGuard& guard, int threads,
              std::ostream& out) {
  std::vector<Table> tables;
  for (Device* gpu : gpus) tables.push_back({*gpu, AllRows()});
  // Compiling takes nearly all the time, so all threads share that.
  const size_t rows = tables[0].rows.size();
  ForEach(tables.size() * rows, threads, [&](size_t job) {
    Table& table = tables[job / rows];
    Row& row = table.rows[job % rows];
    row.finding =
        row.route ? guard.Check(table.gpu, *row.route) : Compare(row.probe, host, table.gpu);
  });
  ForEach(tables.size(), threads, [&](size_t i) { TimeRows(host, tables[i]); });
  for (const Table& table : tables) Print(table, out);
  return std::ranges::none_of(
      tables, [](const Table& table) { return std::ranges::any_of(table.rows, &Row::has_failed); });
}

}  // namespace tensord::verify
