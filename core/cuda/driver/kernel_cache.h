#ifndef CORE_CUDA_DRIVER_KERNEL_CACHE_H_
#define CORE_CUDA_DRIVER_KERNEL_CACHE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/cuda/codegen/source.h"
#include "core/cuda/driver/compiler.h"
#include "core/cuda/driver/gpu.h"

namespace tensord::cuda {

// A kernel stays loaded while one of these lives. Hold it until its launches have finished.
using LoadedKernel = std::shared_ptr<CUfunc_st>;

// The kernels loaded on one GPU, of which the least recently used make room. Thread-safe.
class KernelCache {
 public:
  KernelCache(Gpu& gpu, std::shared_ptr<const Compiler> compiler)
      : gpu_(gpu), compiler_(std::move(compiler)) {}

  // Compiles it if need be, which holds up no other thread.
  absl::StatusOr<LoadedKernel> Get(const Variant& variant);

 private:
  struct Entry {
    LoadedKernel kernel;
    uint64_t last_use;
  };

  absl::StatusOr<LoadedKernel> Load(const Variant& variant);

  Gpu& gpu_;
  const std::shared_ptr<const Compiler> compiler_;
  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  uint64_t uses_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_DRIVER_KERNEL_CACHE_H_
