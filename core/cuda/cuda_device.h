// The CUDA back end's only public header. It includes none of CUDA's.
#ifndef CORE_CUDA_CUDA_DEVICE_H_
#define CORE_CUDA_CUDA_DEVICE_H_

#include <memory>
#include <string>
#include <vector>

#include "core/runtime/device.h"

namespace tensord::cuda {

struct Discovery {
  std::vector<std::unique_ptr<Device>> devices;
  std::vector<std::string> problems;  // Why a GPU, or any, cannot be used.
};

// Compiled kernels are kept in `cache_folder`, unless it is empty.
Discovery FindDevices(const std::string& cache_folder);

// Under the user's cache folder. Empty if there is none.
std::string DefaultCacheFolder();

}  // namespace tensord::cuda

#endif  // CORE_CUDA_CUDA_DEVICE_H_
