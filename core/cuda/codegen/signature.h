#ifndef CORE_CUDA_CODEGEN_SIGNATURE_H_
#define CORE_CUDA_CODEGEN_SIGNATURE_H_

#include <string>

#include "core/device/task.h"

namespace tensord::cuda {

// Keys for caches, which are far cheaper to make than plans are. Tasks with the same form come to
// much the same kernels, and with the same arguments too, to the very same launches.
struct Signature {
  std::string form, arguments;

  void Add(const TunedOp& op);
  void Add(const Region& region);
  // All but its fault.
  void Add(const Task& task);
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_CODEGEN_SIGNATURE_H_
