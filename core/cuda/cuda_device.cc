#include "core/cuda/cuda_device.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <variant>

#include "core/cuda/backend.h"
#include "core/cuda/collective/nccl_communicator.h"
#include "core/cuda/cuda_stream.h"
#include "core/cuda/tuned/plans.h"

namespace tensord::cuda {
namespace {

constexpr int kOldestDriver = 13000;

// Tensors leave room for loaded kernels, the libraries and each stream's scratch memory, whose lack
// would end a session.
int64_t Capacity(const Gpu& gpu, int64_t limit) {
  const int64_t most = gpu.free_bytes() - std::min<int64_t>(gpu.free_bytes() / 8, 3LL << 29);
  return limit > 0 ? std::min(limit, most) : most;
}

class CudaDevice final : public Backend, private Libraries {
 public:
  CudaDevice(std::unique_ptr<Gpu> opened, const Cublas& cublas,
             std::shared_ptr<const Compiler> compiler, int64_t capacity, Options options,
             std::shared_ptr<GroupDirectory> groups)
      : Backend(std::move(opened), cublas, std::move(compiler), capacity),
        options_(std::move(options)),
        groups_(std::move(groups)) {}

  std::string_view name() const override { return gpu().name(); }
  std::string description() const override {
    return absl::StrCat(gpu().model(), ", sm_", gpu().architecture());
  }
  bool is_host() const override { return false; }
  absl::Status health() const override { return gpu().health(); }
  std::unique_ptr<Stream> NewStream() override { return cuda::NewStream(*this); }

  std::shared_ptr<const KernelPlan> PlanFor(const TunedOp& op, const Task& task) override {
    if (!options_.tuned_kernels) return nullptr;
    return std::visit([&](const auto& each) { return cuda::PlanFor(each, task, *this); }, op);
  }

  absl::StatusOr<std::string> NewGroup(std::string_view user) override {
    return groups_->NewGroup(user, gpu());
  }
  absl::StatusOr<std::shared_ptr<Communicator>> Join(const Membership& membership) override {
    TD_ASSIGN(std::shared_ptr<Roster> roster, groups_->Enter(membership, gpu()));
    return std::make_shared<NcclCommunicator>(*this, gpu(), membership, std::move(roster));
  }

 private:
  std::shared_ptr<LibraryPlan> PlanFor(const Problem& problem, const Route& route) override {
    std::shared_ptr<LibraryPlan> plan = library_plans().Find(problem);
    return plan && options_.admits && options_.admits(*this, route) ? plan : nullptr;
  }

  const Options options_;
  const std::shared_ptr<GroupDirectory> groups_;
};

absl::Status CheckVersion(const Driver& driver, Discovery& found) {
  int version = 0;
  driver.cuDriverGetVersion(&version);
  found.driver = absl::StrCat(version / 1000, ".", version % 1000 / 10);
  if (version >= kOldestDriver) return absl::OkStatus();
  return absl::FailedPreconditionError("CUDA 13 needs driver 580 or later");
}

absl::StatusOr<int> CountGpus(const Driver& driver) {
  int count = 0;
  CUresult result = driver.cuInit(0);
  if (result == CUDA_SUCCESS) result = driver.cuDeviceGetCount(&count);
  if (result == CUDA_SUCCESS) return count;
  const char* error = nullptr;
  driver.cuGetErrorName(result, &error);
  return absl::UnavailableError(
      absl::StrCat("the driver gave ", error ? error : "an unknown error"));
}

absl::Status Discover(const Options& options, Discovery& found) {
  TD_ASSIGN(const Driver driver, Driver::Load());
  TD_RETURN_IF_ERROR(CheckVersion(driver, found));
  TD_ASSIGN(const int count, CountGpus(driver));
  TD_ASSIGN(const Nvrtc nvrtc, Nvrtc::Load());
  TD_ASSIGN(const Cublas cublas, Cublas::Load());
  const auto compiler = std::make_shared<const Compiler>(nvrtc, options.cache_folder);
  const auto groups = std::make_shared<GroupDirectory>(options.groups_span_daemons);
  std::vector<Gpu*> gpus;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    absl::StatusOr<std::unique_ptr<Gpu>> gpu = Gpu::Open(driver, ordinal);
    if (!gpu.ok()) {
      found.problems.emplace_back(gpu.status().message());
      continue;
    }
    for (Gpu* peer : gpus) {
      (*gpu)->EnablePeerAccess(*peer);
      peer->EnablePeerAccess(**gpu);
    }
    gpus.push_back(gpu->get());
    const int64_t capacity = Capacity(**gpu, options.memory_bytes);
    found.devices.push_back(
        std::make_unique<CudaDevice>(*std::move(gpu), cublas, compiler, capacity, options, groups));
  }
  if (!gpus.empty()) found.cudnn = CheckCudnn();
  return absl::OkStatus();
}

}  // namespace

Discovery FindDevices(const Options& options) {
  Discovery found;
  if (const absl::Status status = Discover(options, found); !status.ok())
    found.problems.emplace_back(status.message());
  return found;
}

std::string DefaultCacheFolder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache && *cache)
    return absl::StrCat(cache, "/tensord/kernels");
  const char* home = std::getenv("HOME");
  return home && *home ? absl::StrCat(home, "/.cache/tensord/kernels") : "";
}

}  // namespace tensord::cuda
