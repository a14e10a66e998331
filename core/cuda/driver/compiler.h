#ifndef CORE_CUDA_DRIVER_COMPILER_H_
#define CORE_CUDA_DRIVER_COMPILER_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "core/cuda/driver/disk_cache.h"
#include "core/cuda/driver/libraries.h"

namespace tensord::cuda {

// Turns a kernel's source into a cubin, with NVRTC or from the disk. Thread-safe.
class Compiler {
 public:
  Compiler(const Nvrtc& nvrtc, const std::filesystem::path& cache_folder);

  // `architecture` is 90 for sm_90. If NVRTC runs, `log` gets its report on registers and spills.
  absl::StatusOr<std::string> Compile(const std::string& source, int architecture,
                                      std::string* log = nullptr) const;

 private:
  const Nvrtc nvrtc_;
  const DiskCache cache_;
  std::string version_;
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_DRIVER_COMPILER_H_
