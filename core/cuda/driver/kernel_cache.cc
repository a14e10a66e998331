#include "core/cuda/driver/kernel_cache.h"

#include <algorithm>

namespace tensord::cuda {
namespace {

constexpr size_t kMaxLoaded = 1024;

}  // namespace

absl::StatusOr<LoadedKernel> KernelCache::Get(const Variant& variant) {
  const std::string key = KeyOf(variant);
  {
    absl::MutexLock lock(mutex_);
    if (const auto found = entries_.find(key); found != entries_.end()) {
      found->second.last_use = ++uses_;
      return found->second.kernel;
    }
  }
  TD_ASSIGN(LoadedKernel kernel, Load(variant));
  absl::MutexLock lock(mutex_);
  if (entries_.size() >= kMaxLoaded) {
    entries_.erase(std::ranges::min_element(
        entries_, {}, [](const auto& entry) { return entry.second.last_use; }));
  }
  entries_.try_emplace(key, Entry{kernel, ++uses_});
  return kernel;
}

absl::StatusOr<LoadedKernel> KernelCache::Load(const Variant& variant) {
  TD_ASSIGN(const std::string cubin, compiler_->Compile(SourceOf(variant), gpu_.architecture()));
  CUmodule raw = nullptr;
  TD_RETURN_IF_ERROR(TD_CU(gpu_, cuModuleLoadData, &raw, cubin.data()));
  const std::shared_ptr<CUmod_st> module(
      raw, [&gpu = gpu_](CUmodule m) { TD_CU(gpu, cuModuleUnload, m).IgnoreError(); });
  CUfunction function = nullptr;
  TD_RETURN_IF_ERROR(
      TD_CU(gpu_, cuModuleGetFunction, &function, raw, NameOf(variant.form).c_str()));
  return LoadedKernel(module, function);
}

}  // namespace tensord::cuda
