#include "server/flags.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "core/base/status.h"
#include "server/base/log.h"
#include "server/base/version.h"
#include "server/flag_file.h"

namespace {
constexpr tensord::server::Limits kDefaults;
}  // namespace

// clang-format off
ABSL_FLAG(std::string, listen, "127.0.0.1:7460", "HOST:PORT or unix:PATH. Port 0 takes any free one.");
ABSL_FLAG(std::string, tls_cert, "", "A PEM file with the daemon's certificate chain. Turns TLS on.");
ABSL_FLAG(std::string, tls_key, "", "A PEM file with the key of that certificate.");
ABSL_FLAG(std::string, tls_client_ca, "", "A PEM file with the authorities that must have signed a client's certificate.");
ABSL_FLAG(std::string, tokens, "", "A file with a name and a bearer token on each line. SIGHUP reloads it.");
ABSL_FLAG(std::vector<std::string>, admins, {}, "The users who may list and end the sessions and resident tensors of all.");
ABSL_FLAG(bool, insecure, false, "Listen beyond loopback even without both TLS and authentication.");
ABSL_FLAG(bool, collectives, false, "Let groups of ranks span daemons. NCCL then opens sockets that have no authentication.");

ABSL_FLAG(uint16_t, threads, 0, "Threads for CPU kernels. 0 means the CPUs that the cgroup and affinity allow.");
ABSL_FLAG(uint32_t, memory, 0, "MiB of host memory for all sessions. 0 means 90% of the machine's or the cgroup's.");
ABSL_FLAG(uint32_t, gpu_memory, 0, "MiB of each GPU for all sessions. 0 means all that it can spare.");
ABSL_FLAG(bool, require_gpu, false, "Refuse to start unless there is a GPU, and every GPU can be used.");
ABSL_FLAG(uint32_t, session_memory, 0, "MiB of each device for one session. 0 means 90% of what all may have.");
ABSL_FLAG(uint32_t, user_memory, 0, "MiB of each device for all the sessions of one user. 0 means no limit.");
ABSL_FLAG(uint32_t, spill, 262144, "MiB that may be spilled to the host or to disk, with sleeping sessions. 0 turns both off.");
ABSL_FLAG(uint32_t, resident_memory, 0, "MiB of each device for one user's resident tensors. 0 means half of what all may have.");
ABSL_FLAG(uint16_t, max_sessions, kDefaults.sessions, "Sessions at once.");
ABSL_FLAG(uint32_t, max_handles, kDefaults.handles, "Tensors and programs of one session.");
ABSL_FLAG(uint32_t, max_program, kDefaults.program, "Commands, and values, of one program.");
ABSL_FLAG(uint32_t, max_queued, kDefaults.queued_bytes >> 20, "MiB of one session's unconfirmed replies, and of its transfers' buffers.");
ABSL_FLAG(double, lease, absl::ToDoubleSeconds(kDefaults.lease), "Seconds for which a session stays awake without its connection.");
ABSL_FLAG(double, keep, absl::ToDoubleHours(kDefaults.keep), "Hours for which it then sleeps on the disk. 0 ends it at once.");
ABSL_FLAG(double, drain, 5, "Seconds for which open sessions go on after SIGTERM.");

ABSL_FLAG(std::string, data_dir, "", "The folder that keeps resident tensors and sessions across restarts.");
ABSL_FLAG(uint32_t, cache, 8192, "MiB of disk for each user's recent uploads. 0 turns the cache off.");
ABSL_FLAG(std::string, cache_dir, "", "The folder for that cache and, without --data_dir, for spilling. Empty means --data_dir, or else /var/tmp.");
ABSL_FLAG(std::string, kernels, tensord::cuda::DefaultCacheFolder(), "The folder for compiled CUDA kernels. Empty keeps them in memory only.");
ABSL_FLAG(bool, fusion, true, "Fuse pending ops. With --nofusion, each runs by itself, to the same results.");

ABSL_FLAG(std::string, metrics, "", "IP:PORT on which to answer Prometheus.");
ABSL_FLAG(bool, public_metrics, false, "Let that be beyond loopback. Metrics have no TLS or authentication.");
ABSL_FLAG(std::string, health, "", "HOST:PORT on which to offer the health service alone, without TLS.");
ABSL_FLAG(bool, log_json, false, "Log a JSON object on each line.");
ABSL_FLAG(bool, tuned_kernels, true, "Use tuned kernels. With --notuned_kernels, attention, norms and the like run as their plain composites.");
ABSL_FLAG(bool, verbose, false, "Log each session and each refused call too.");
ABSL_FLAG(bool, lifeline, false, "Stop when standard input closes, so as not to outlive a parent process.");

ABSL_FLAG(std::string, probe, "", "Do not serve. Ask the health service at this address, and exit with 0 if it is serving.");
ABSL_FLAG(bool, self_test, false, "Do not serve. Check every kernel and library route of each GPU against the CPU, print their speed, and exit with 3 on a mismatch.");
ABSL_FLAG(std::string, make_secrets, "", "Do not serve. Write a certificate, its key and a first token to this folder.");
ABSL_FLAG(std::vector<std::string>, hosts, {}, "The names and IP addresses for that certificate, beside those of loopback.");
// clang-format on

namespace tensord::server {
namespace {

constexpr double kMaxUnits = 1e7;
constexpr int64_t kMinQueuedBytes = 4 << 20;

int64_t Bytes(const absl::Flag<uint32_t>& mebibytes) {
  return int64_t{absl::GetFlag(mebibytes)} << 20;
}

absl::StatusOr<absl::Duration> Span(const absl::Flag<double>& flag,
                                    std::string_view units = "seconds",
                                    absl::Duration unit = absl::Seconds(1)) {
  const double count = absl::GetFlag(flag);
  if (count >= 0 && count <= kMaxUnits) return unit * count;
  return Invalid("--", flag.Name(), " takes a number of ", units, " from 0 to ", kMaxUnits);
}

// Abseil knows only --data_dir, and people also write --data-dir.
std::vector<char*> Respelled(std::vector<std::string>& arguments) {
  std::vector<char*> pointers;
  for (std::string& argument : arguments) {
    char* const text = pointers.emplace_back(argument.data());
    if (argument.starts_with("--"))
      std::replace(text + 2, text + std::strcspn(text, "="), '-', '_');
  }
  return pointers;
}

}  // namespace

absl::StatusOr<Flags> ParseFlags(int argc, char** argv) {
  absl::SetProgramUsageMessage("serves tensors and autograd over gRPC");
  absl::SetFlagsUsageConfig(
      {.contains_help_flags = [](std::string_view file) { return file.ends_with(__FILE__); },
       .version_string = [] { return absl::StrCat("tensord ", kRelease, "\n"); }});
  absl::StatusOr<std::vector<std::string>> arguments = ExpandFlagFiles({argv, argv + argc});
  if (!arguments.ok()) {
    SetUpLog(/*json=*/false, /*verbose=*/false);
    return arguments.status();
  }
  std::vector<char*> pointers = Respelled(*arguments);
  const std::vector<char*> operands =
      absl::ParseCommandLine(static_cast<int>(pointers.size()), pointers.data());
  SetUpLog(absl::GetFlag(FLAGS_log_json), absl::GetFlag(FLAGS_verbose));
  if (operands.size() > 1)
    return Invalid("unexpected argument '", operands[1], "'; --help lists the flags");

  Flags flags = {
      .listen = absl::GetFlag(FLAGS_listen),
      .metrics = absl::GetFlag(FLAGS_metrics),
      .health = absl::GetFlag(FLAGS_health),
      .tls_cert = absl::GetFlag(FLAGS_tls_cert),
      .tls_key = absl::GetFlag(FLAGS_tls_key),
      .tls_client_ca = absl::GetFlag(FLAGS_tls_client_ca),
      .tokens = absl::GetFlag(FLAGS_tokens),
      .admins = absl::GetFlag(FLAGS_admins),
      .insecure = absl::GetFlag(FLAGS_insecure),
      .public_metrics = absl::GetFlag(FLAGS_public_metrics),
      .cpu = {.threads = absl::GetFlag(FLAGS_threads),
              .memory_bytes = Bytes(FLAGS_memory),
              .tuned_kernels = absl::GetFlag(FLAGS_tuned_kernels)},
      .cuda = {.cache_folder = absl::GetFlag(FLAGS_kernels),
               .memory_bytes = Bytes(FLAGS_gpu_memory),
               .tuned_kernels = absl::GetFlag(FLAGS_tuned_kernels),
               .groups_span_daemons = absl::GetFlag(FLAGS_collectives)},
      .require_gpu = absl::GetFlag(FLAGS_require_gpu),
      .limits = {.sessions = absl::GetFlag(FLAGS_max_sessions),
                 .handles = absl::GetFlag(FLAGS_max_handles),
                 .program = absl::GetFlag(FLAGS_max_program),
                 .queued_bytes = Bytes(FLAGS_max_queued),
                 .session_bytes = Bytes(FLAGS_session_memory),
                 .resident_bytes = Bytes(FLAGS_resident_memory),
                 .user_bytes = Bytes(FLAGS_user_memory)},
      .fusion = absl::GetFlag(FLAGS_fusion),
      .data_dir = absl::GetFlag(FLAGS_data_dir),
      .cache_dir = absl::GetFlag(FLAGS_cache_dir),
      .cache_bytes = Bytes(FLAGS_cache),
      .spill_bytes = Bytes(FLAGS_spill),
      .lifeline = absl::GetFlag(FLAGS_lifeline),
      .self_test = absl::GetFlag(FLAGS_self_test),
      .probe = absl::GetFlag(FLAGS_probe),
      .make_secrets = absl::GetFlag(FLAGS_make_secrets),
      .hosts = absl::GetFlag(FLAGS_hosts),
  };
  TD_ASSIGN(flags.limits.lease, Span(FLAGS_lease));
  TD_ASSIGN(flags.limits.keep, Span(FLAGS_keep, "hours", absl::Hours(1)));
  TD_ASSIGN(flags.drain, Span(FLAGS_drain));
  if (flags.limits.queued_bytes < kMinQueuedBytes)
    return Invalid("--max_queued must be at least 4");
  if (flags.tls_cert.empty() != flags.tls_key.empty())
    return Invalid("--tls_cert and --tls_key go together");
  if (flags.tls_cert.empty() && !flags.tls_client_ca.empty())
    return Invalid("--tls_client_ca needs --tls_cert");
  if (flags.make_secrets.empty() && !flags.hosts.empty())
    return Invalid("--hosts needs --make_secrets");
  return flags;
}

}  // namespace tensord::server
