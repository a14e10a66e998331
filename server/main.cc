// The tensord daemon.
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <chrono>
#include <cstdlib>
#include <future>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/cpu/machine.h"
#include "core/verify/self_test.h"
#include "server/auth/first_secrets.h"
#include "server/base/address.h"
#include "server/base/log.h"
#include "server/devices.h"
#include "server/flags.h"
#include "server/rpc/metrics.h"
#include "server/rpc/server.h"
#include "server/session/session_registry.h"
#include "server/signals.h"

namespace tensord::server {
namespace {

constexpr absl::Duration kHealthPoll = absl::Milliseconds(100);
// After a device fails, this is how long clients and probes have to learn of it.
constexpr absl::Duration kFarewellTime = absl::Seconds(2);
// A factorization cannot be cut short, so the daemon leaves without it after this long.
constexpr absl::Duration kTimeToStop = absl::Seconds(2);
constexpr int kCannotStart = 1, kBadFlags = 2, kDeviceFailed = 3;

using Servers = std::vector<std::unique_ptr<Server>>;

absl::Status Failing(std::string_view action, std::string_view object, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat("cannot ", action, " ", object, ": ", status.message())};
}

absl::Status Stopping(std::string_view cause) {
  return absl::FailedPreconditionError(absl::StrCat("the daemon is stopping: ", cause));
}

absl::Status CheckAddresses(const Flags& flags) {
  const bool is_guarded =
      !flags.tls_cert.empty() && !(flags.tokens.empty() && flags.tls_client_ca.empty());
  const absl::Status open_door = absl::PermissionDeniedError(
      "other machines could connect, so the daemon needs --tls_cert, and --tokens or "
      "--tls_client_ca; pass --insecure to do without");
  TD_RETURN_IF_ERROR(
      Failing("listen on", flags.listen,
              CheckListenAddress(flags.listen,
                                 is_guarded || flags.insecure ? absl::OkStatus() : open_door)));
  if (!flags.health.empty())
    TD_RETURN_IF_ERROR(Failing("listen on", flags.health, CheckListenAddress(flags.health, {})));
  if (flags.metrics.empty()) return absl::OkStatus();
  const absl::Status open_window = absl::PermissionDeniedError(
      "other machines could read them, with no authentication; pass --public_metrics to accept "
      "that");
  const bool may_be_public = flags.public_metrics || flags.insecure;
  return Failing("serve metrics on", flags.metrics,
                 CheckListenAddress(flags.metrics, may_be_public ? absl::OkStatus() : open_window));
}

// Connections, shared memory and the upload cache all take descriptors.
void RaiseDescriptorLimit() {
  if (rlimit limit = {}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

// For a part that the daemon can do without.
template <typename Part>
std::unique_ptr<Part> OrWarn(absl::StatusOr<std::unique_ptr<Part>> part, std::string_view loss) {
  if (part.ok()) return *std::move(part);
  Log(Severity::kWarning, absl::StrCat(loss, ": ", part.status().message()));
  return nullptr;
}

std::unique_ptr<FdServer> OpenHandover(std::string_view address) {
  const std::optional<std::string_view> path = SocketPathOf(address);
  if (!path) return nullptr;
  return OrWarn(FdServer::Listen(absl::StrCat(*path, ".memory")), "not sharing memory");
}

std::unique_ptr<UploadCache> OpenCache(const Flags& flags) {
  if (flags.cache_bytes == 0) return nullptr;
  using enum UploadCache::Lifetime;
  const bool lasts = !flags.data_dir.empty();
  std::filesystem::path folder = flags.cache_dir;
  if (folder.empty()) folder = lasts ? flags.data_dir : "/var/tmp";
  if (lasts) folder /= "uploads";
  return OrWarn(UploadCache::Open(folder, flags.cache_bytes, lasts ? kLasting : kTransient),
                absl::StrCat("not caching uploads in ", folder.string()));
}

std::unique_ptr<SpillFolder> OpenSpill(const Flags& flags) {
  const bool lasts = !flags.data_dir.empty();
  if (flags.spill_bytes == 0 && !lasts) return nullptr;
  std::filesystem::path folder = flags.cache_dir.empty() ? "/var/tmp" : flags.cache_dir;
  if (lasts) folder = std::filesystem::path(flags.data_dir) / "sessions";
  return OrWarn(SpillFolder::Open(folder, flags.spill_bytes, lasts),
                absl::StrCat("not spilling to ", folder.string()));
}

absl::StatusOr<Servers> Listen(const Flags& flags, SessionRegistry& registry,
                               const Tokens* tokens) {
  Servers servers;
  auto tensors =
      Serve(registry, flags.listen, {flags.tls_cert, flags.tls_key, flags.tls_client_ca, tokens});
  TD_RETURN_IF_ERROR(Failing("listen on", flags.listen, tensors.status()));
  servers.push_back(*std::move(tensors));
  if (!flags.health.empty()) {
    auto health = ServeHealth(flags.health);
    TD_RETURN_IF_ERROR(Failing("listen on", flags.health, health.status()));
    Log(Severity::kInfo, absl::StrCat("answering probes on ", (*health)->address()));
    servers.push_back(*std::move(health));
  }
  Log(Severity::kInfo, absl::StrCat("listening on ", servers[0]->address()));
  return servers;
}

void EndRevoked(const Tokens& tokens, SessionRegistry& registry) {
  registry.EndIf(
      [&](std::string_view /*label*/, const User& user) { return !tokens.IsCurrent(user); },
      absl::UnauthenticatedError("the session's token has been revoked"));
}

void Reload(Tokens& tokens, SessionRegistry& registry) {
  const absl::StatusOr<size_t> count = tokens.Reload();
  if (!count.ok())
    return Log(Severity::kError,
               absl::StrCat("keeping the old tokens: ", count.status().message()));
  EndRevoked(tokens, registry);
  Log(Severity::kInfo, absl::StrCat("reloaded ", *count, " tokens"));
}

// Returns when it is time to stop: whether to save the sessions first, or the failure of a device.
absl::StatusOr<bool> Supervise(const Flags& flags, SessionRegistry& registry,
                               const Servers& servers, Tokens* tokens) {
  std::optional<absl::Time> drain_ends;
  while (!drain_ends || (absl::Now() < *drain_ends && registry.shared().open_sessions > 0)) {
    const Request request = AwaitRequest(kHealthPoll, flags.lifeline);
    TD_RETURN_IF_ERROR(registry.health());
    if (request == Request::kStop || (request == Request::kDrain && drain_ends)) return false;
    if (request == Request::kReload && tokens != nullptr) Reload(*tokens, registry);
    if (request != Request::kDrain) continue;
    drain_ends = absl::Now() + flags.drain;
    for (const auto& server : servers) server->StopServing();
    registry.RefuseSessions(Stopping("it takes no new sessions"));
    Log(Severity::kInfo, absl::StrCat("draining ", registry.shared().open_sessions.load(),
                                      " sessions for up to ", absl::FormatDuration(flags.drain)));
  }
  return registry.shared().spill != nullptr && registry.shared().spill->lasts();
}

// The files are in order at every moment, so nothing needs its destructor.
[[noreturn]] void ExitAtOnce(std::string_view why, int status) {
  Log(Severity::kWarning, absl::StrCat("leaving at once: ", why));
  std::_Exit(status);
}

void SaveSessions(SessionRegistry& registry) {
  const std::future<void> saved = std::async(std::launch::async, [&] { registry.SaveAll(); });
  while (saved.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
    const Request request = AwaitRequest(absl::ZeroDuration(), /*lifeline=*/false);
    if (request == Request::kDrain || request == Request::kStop)
      ExitAtOnce("the sessions that have not been saved yet are lost", 0);
  }
}

// Kernels keep their tiles on the stack. Without a limit on its size, glibc would give only 2 MiB.
void SetThreadStackSize() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 << 20);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

absl::StatusOr<int> RunSelfTest(const Flags& flags) {
  SetThreadStackSize();
  Devices devices(flags);
  TD_RETURN_IF_ERROR(Failing("test", "the GPUs", devices.RequireGpus()));
  const int threads = flags.cpu.threads > 0 ? flags.cpu.threads : cpu::UsableCpus();
  return verify::SelfTest(*devices.all()[0], devices.all().subspan(1), devices.guard(), threads,
                          std::cout)
             ? 0
             : kDeviceFailed;
}

// Returns the exit status, unless the daemon cannot start.
absl::StatusOr<int> RunDaemon(const Flags& flags) {
  SetThreadStackSize();
  CatchSignals();
  TD_RETURN_IF_ERROR(CheckAddresses(flags));
  const auto tokens = flags.tokens.empty() ? nullptr : std::make_unique<Tokens>(flags.tokens);
  if (tokens) TD_RETURN_IF_ERROR(Failing("load", flags.tokens, tokens->Reload().status()));
  umask(S_IRWXG | S_IRWXO);  // Sockets and files are for their owner alone.
  RaiseDescriptorLimit();

  Devices found(flags);
  if (flags.require_gpu)
    TD_RETURN_IF_ERROR(Failing("start", "without a GPU (--require_gpu)", found.RequireGpus()));
  const absl::Span<Device* const> devices = found.all();
  Residents residents(devices, flags.limits.resident_bytes);
  std::unique_ptr<UploadCache> cache;  // It may lie in the data folder, which must be locked first.
  auto shrink_cache = [&cache](std::filesystem::path beside) {
    return [&cache, beside = std::move(beside)](int64_t bytes) {
      return cache && cache->Shrink(beside, bytes);
    };
  };
  if (!flags.data_dir.empty()) {
    TD_RETURN_IF_ERROR(Failing("use", flags.data_dir,
                               residents.KeepIn(flags.data_dir, shrink_cache(flags.data_dir))));
  }
  const std::unique_ptr<FdServer> fd_server = OpenHandover(flags.listen);
  cache = OpenCache(flags);
  const std::unique_ptr<SpillFolder> spill = OpenSpill(flags);
  if (spill) spill->reclaimers().shrink_cache = shrink_cache(spill->path());
  SharedResources shared = {.devices = devices,
                            .residents = residents,
                            .fd_server = fd_server.get(),
                            .cache = cache.get(),
                            .limits = flags.limits,
                            .fuses = flags.fusion,
                            .cuda_notes = found.cuda_notes(),
                            .spill = spill.get(),
                            .admins = flags.admins};
  SessionRegistry registry(shared);
  if (tokens) EndRevoked(*tokens, registry);

  absl::StatusOr<std::unique_ptr<MetricsServer>> metrics;
  if (!flags.metrics.empty()) {
    metrics = MetricsServer::Start(registry, found.guard(), flags.metrics);
    TD_RETURN_IF_ERROR(Failing("serve metrics on", flags.metrics, metrics.status()));
    Log(Severity::kInfo, absl::StrCat("serving metrics on port ", (*metrics)->port()));
  }
  TD_ASSIGN(const Servers servers, Listen(flags, registry, tokens.get()));

  const absl::StatusOr<bool> saves = Supervise(flags, registry, servers, tokens.get());
  const absl::Status reason = Stopping(saves.ok() ? "it was asked to" : saves.status().message());
  Log(saves.ok() ? Severity::kInfo : Severity::kCritical, reason.message());
  for (const auto& server : servers) server->StopServing();
  if (saves.value_or(false)) SaveSessions(registry);
  const bool has_stopped = registry.Stop(reason, kTimeToStop);
  if (!saves.ok()) absl::SleepFor(kFarewellTime);
  const int status = saves.ok() ? 0 : kDeviceFailed;
  if (!has_stopped) ExitAtOnce("some work cannot be cut short", status);
  return status;
}

absl::StatusOr<int> Run(const Flags& flags) {
  if (!flags.probe.empty()) {
    TD_RETURN_IF_ERROR(Failing("use the daemon at", flags.probe, ProbeHealth(flags.probe)));
    return 0;
  }
  if (flags.self_test) return RunSelfTest(flags);
  if (flags.make_secrets.empty()) return RunDaemon(flags);
  TD_RETURN_IF_ERROR(Failing("make secrets in", flags.make_secrets,
                             MakeFirstSecrets(flags.make_secrets, flags.hosts)));
  Log(Severity::kInfo, absl::StrCat("wrote tls.crt, tls.key and tokens to ", flags.make_secrets));
  return 0;
}

}  // namespace
}  // namespace tensord::server

int main(int argc, char** argv) {
  using namespace tensord::server;
  const absl::StatusOr<Flags> flags = ParseFlags(argc, argv);
  const absl::StatusOr<int> status = flags.ok() ? Run(*flags) : flags.status();
  if (!status.ok()) Log(Severity::kError, status.status().message());
  return status.value_or(flags.ok() ? kCannotStart : kBadFlags);
}
