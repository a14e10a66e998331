// The tensord daemon.
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/log/initialize.h"
#include "absl/time/clock.h"
#include "core/cpu/cpu_device.h"
#include "core/cuda/cuda_device.h"
#include "server/address.h"
#include "server/daemon.h"
#include "server/service.h"
#include "spdlog/sinks/stdout_color_sinks.h"
#include "spdlog/spdlog.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:7460",
          "HOST:PORT or unix:PATH. Port 0 takes any free one.");
ABSL_FLAG(bool, insecure, false,
          "Allow an address that other machines can reach. Whoever connects can use the daemon.");
ABSL_FLAG(uint16_t, threads, 0,
          "Threads for CPU kernels. 0 means the CPUs that the cgroup and affinity allow.");
ABSL_FLAG(uint32_t, memory, 0,
          "MiB of host memory for tensors. 0 means 90% of the machine's or the cgroup's.");
ABSL_FLAG(std::string, kernels, tensord::cuda::DefaultCacheFolder(),
          "The folder for compiled CUDA kernels. Empty keeps them in memory only.");
ABSL_FLAG(bool, fusion, true,
          "Fuse pending ops. With --nofusion, each runs by itself, to the same results.");
ABSL_FLAG(bool, lifeline, false,
          "Stop when standard input closes, so as not to outlive a parent process.");
ABSL_FLAG(bool, verbose, false, "Log each session too.");

namespace tensord::server {
namespace {

constexpr int kHealthPollMs = 100;
// After a device fails, this is how long clients and probes have to learn of it.
constexpr absl::Duration kFarewellTime = absl::Seconds(2);
constexpr int kDeviceFailed = 3;

// Becomes readable when a stop signal arrives. Blocking the signals and waiting for them would not
// do, because OpenBLAS starts threads before main that would still take them.
const int stop_signalled = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

void CatchStopSignals() {
  for (const int signal : {SIGTERM, SIGINT}) {
    std::signal(signal,
                [](int) { eventfd_write(stop_signalled, 1); });  // NOLINT(bugprone-signal-handler)
  }
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
}

// Returns the reason, or the failure of a device.
absl::StatusOr<std::string_view> AwaitStop(const Daemon& daemon, bool lifeline) {
  pollfd watched[] = {{stop_signalled, POLLIN}, {STDIN_FILENO, POLLIN}};
  while (true) {
    const int ready = poll(watched, lifeline ? 2 : 1, kHealthPollMs);
    TD_RETURN_IF_ERROR(daemon.health());
    if (ready <= 0) continue;
    if (watched[0].revents != 0) return "asked by a signal";
    char ignored[256];
    if (read(STDIN_FILENO, ignored, sizeof(ignored)) <= 0) return "standard input has closed";
  }
}

std::vector<std::unique_ptr<Device>> FindDevices() {
  std::vector<std::unique_ptr<Device>> devices;
  devices.push_back(cpu::NewDevice({.threads = absl::GetFlag(FLAGS_threads),
                                    .memory_bytes = int64_t{absl::GetFlag(FLAGS_memory)} << 20}));
  cuda::Discovery gpus = cuda::FindDevices(absl::GetFlag(FLAGS_kernels));
  std::ranges::move(gpus.devices, std::back_inserter(devices));
  for (const std::unique_ptr<Device>& device : devices) {
    spdlog::info("{}: {}, {} MiB", device->name(), device->description(),
                 device->allocator().capacity() >> 20);
  }
  for (const std::string& problem : gpus.problems) spdlog::info("not using CUDA: {}", problem);
  return devices;
}

std::unique_ptr<Handover> OpenHandover(std::string_view address) {
  const std::optional<std::string_view> path = SocketPathOf(address);
  if (!path) return nullptr;
  absl::StatusOr<std::unique_ptr<Handover>> handover =
      Handover::Listen(absl::StrCat(*path, ".memory"));
  if (handover.ok()) return *std::move(handover);
  spdlog::warn("not sharing memory: {}", handover.status().message());
  return nullptr;
}

// Returns the exit status, unless it cannot listen.
absl::StatusOr<int> Run() {
  const std::string address = absl::GetFlag(FLAGS_listen);
  TD_RETURN_IF_ERROR(CheckListenAddress(address, absl::GetFlag(FLAGS_insecure)));
  umask(S_IRWXG | S_IRWXO);  // The socket file and the kernel cache are for their owner alone.
  Daemon daemon(FindDevices(), OpenHandover(address), absl::GetFlag(FLAGS_fusion));
  TD_ASSIGN(const std::unique_ptr<Server> server, Serve(daemon, address));
  spdlog::info("listening on {}", server->address());

  const absl::StatusOr<std::string_view> reason = AwaitStop(daemon, absl::GetFlag(FLAGS_lifeline));
  if (reason.ok()) {
    spdlog::info("stopping: {}", *reason);
    return 0;
  }
  spdlog::critical("stopping: {}", reason.status().message());
  server->StopServing();
  absl::SleepFor(kFarewellTime);
  return kDeviceFailed;
}

}  // namespace
}  // namespace tensord::server

int main(int argc, char** argv) {
  tensord::server::CatchStopSignals();
  absl::SetProgramUsageMessage("serves tensors and autograd over gRPC");
  const std::vector<char*> operands = absl::ParseCommandLine(argc, argv);
  absl::InitializeLog();
  spdlog::set_default_logger(spdlog::stderr_color_mt("tensord"));
  spdlog::set_pattern("%Y-%m-%d %T.%e %^%l%$ %v");
  spdlog::set_level(absl::GetFlag(FLAGS_verbose) ? spdlog::level::debug : spdlog::level::info);
  if (operands.size() > 1) {
    spdlog::error("unexpected argument '{}'; --help lists the flags", operands[1]);
    return 2;
  }
  const absl::StatusOr<int> status = tensord::server::Run();
  if (!status.ok())
    spdlog::error("cannot listen on {}: {}", absl::GetFlag(FLAGS_listen),
                  status.status().message());
  return status.value_or(1);
}
