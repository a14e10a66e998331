// The CUDA back end's only public header. It includes none of CUDA's.
#ifndef CORE_CUDA_CUDA_DEVICE_H_
#define CORE_CUDA_CUDA_DEVICE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/device/device.h"
#include "core/device/route.h"

namespace tensord::cuda {

struct Discovery {
  std::vector<std::unique_ptr<Device>> devices;
  std::string driver;                 // The latest CUDA that it supports, if there is one.
  std::vector<std::string> problems;  // Why a GPU, or any, cannot be used.
  absl::Status cudnn;  // Why attention and convolution must do without it, if they must.
};

struct Options {
  std::string cache_folder;   // For compiled kernels. With none, they are kept in memory only.
  int64_t memory_bytes = 0;   // Of each GPU. 0 means all that it can spare.
  bool tuned_kernels = true;  // Without them it offers no plans, so every op is its composite.
  RouteFilter admits;         // Without one, cuDNN and cuBLASLt are not used.
  bool groups_span_daemons = false;
};

Discovery FindDevices(const Options& options);

// Under the user's cache folder. Empty if there is none.
std::string DefaultCacheFolder();

}  // namespace tensord::cuda

#endif  // CORE_CUDA_CUDA_DEVICE_H_
