#include "core/cuda/cuda_device.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/cuda/backend.h"
#include "core/cuda/cuda_stream.h"

namespace tensord::cuda {
namespace {

constexpr int kOldestDriver = 13000;

class GpuMemory final : public MemorySource {
 public:
  explicit GpuMemory(Gpu& gpu) : gpu_(gpu) {}

  std::byte* Acquire(int64_t bytes) override { return gpu_.Allocate(bytes).value_or(nullptr); }
  void Release(std::byte* data, int64_t /*bytes*/) override { gpu_.Free(data); }
  absl::Status Clear(std::byte* data, int64_t bytes, bool /*fresh*/) override {
    return gpu_.Clear(data, bytes);
  }

 private:
  Gpu& gpu_;
};

// Tensors leave room for the context, loaded kernels and each stream's workspace, whose lack would
// end a session.
int64_t Capacity(const Gpu& gpu, int64_t limit) {
  const int64_t most = gpu.memory_bytes() - std::min<int64_t>(gpu.memory_bytes() / 8, 3LL << 29);
  return limit > 0 ? std::min(limit, most) : most;
}

class CudaDevice final : public Backend {
 public:
  CudaDevice(std::unique_ptr<Gpu> opened, const Cublas& cublas,
             std::shared_ptr<const Compiler> compiler, int64_t memory_bytes)
      : Backend(std::move(opened), cublas, std::move(compiler)),
        allocator_(std::make_unique<GpuMemory>(gpu()), Capacity(gpu(), memory_bytes),
                   Allocator::Choice::kLowest) {}

  std::string_view name() const override { return gpu().name(); }
  std::string description() const override {
    return absl::StrCat(gpu().model(), ", sm_", gpu().architecture());
  }
  bool is_host() const override { return false; }
  absl::Status health() const override { return gpu().health(); }
  Allocator& allocator() override { return allocator_; }
  std::unique_ptr<Stream> NewStream() override { return cuda::NewStream(*this); }

 private:
  Allocator allocator_;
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
    found.devices.push_back(
        std::make_unique<CudaDevice>(*std::move(gpu), cublas, compiler, options.memory_bytes));
  }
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
