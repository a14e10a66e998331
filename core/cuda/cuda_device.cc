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

 private:
  Gpu& gpu_;
};

// Tensors leave room for the context, loaded kernels and each stream's workspace, whose lack would
// end a session.
int64_t Capacity(const Gpu& gpu) {
  return gpu.memory_bytes() - std::min<int64_t>(gpu.memory_bytes() / 8, 3LL << 29);
}

class CudaDevice final : public Backend {
 public:
  using Backend::Backend;

  std::string_view name() const override { return gpu().name(); }
  std::string description() const override {
    return absl::StrCat(gpu().model(), ", sm_", gpu().architecture());
  }
  bool is_host() const override { return false; }
  absl::Status health() const override { return gpu().health(); }
  Allocator& allocator() override { return allocator_; }
  std::unique_ptr<Stream> NewStream() override { return cuda::NewStream(*this); }

 private:
  Allocator allocator_{std::make_unique<GpuMemory>(gpu()), Capacity(gpu()),
                       Allocator::Choice::kLowest};
};

absl::StatusOr<int> CountGpus(const Driver& driver) {
  int version = 0, count = 0;
  driver.cuDriverGetVersion(&version);
  if (version < kOldestDriver) {
    return absl::FailedPreconditionError(absl::StrCat("the driver supports CUDA ", version / 1000,
                                                      ".", version % 1000 / 10,
                                                      ", and CUDA 13 needs driver 580 or later"));
  }
  CUresult result = driver.cuInit(0);
  if (result == CUDA_SUCCESS) result = driver.cuDeviceGetCount(&count);
  if (result == CUDA_SUCCESS) return count;
  const char* error = nullptr;
  driver.cuGetErrorName(result, &error);
  return absl::UnavailableError(
      absl::StrCat("the driver gave ", error ? error : "an unknown error"));
}

absl::Status Discover(const std::string& cache_folder, Discovery& found) {
  TD_ASSIGN(const Driver driver, Driver::Load());
  TD_ASSIGN(const int count, CountGpus(driver));
  TD_ASSIGN(const Nvrtc nvrtc, Nvrtc::Load());
  TD_ASSIGN(const Cublas cublas, Cublas::Load());
  const auto compiler = std::make_shared<const Compiler>(nvrtc, cache_folder);
  std::vector<Gpu*> gpus;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    absl::StatusOr<std::unique_ptr<Gpu>> gpu = Gpu::Open(driver, ordinal);
    if (!gpu.ok()) {
      found.problems.emplace_back(gpu.status().message());
      continue;
    }
    for (Gpu* peer : gpus) {
      (*gpu)->OpenTo(*peer);
      peer->OpenTo(**gpu);
    }
    gpus.push_back(gpu->get());
    found.devices.push_back(std::make_unique<CudaDevice>(*std::move(gpu), cublas, compiler));
  }
  return absl::OkStatus();
}

}  // namespace

Discovery FindDevices(const std::string& cache_folder) {
  Discovery found;
  if (const absl::Status status = Discover(cache_folder, found); !status.ok())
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
