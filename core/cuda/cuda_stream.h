#ifndef CORE_CUDA_CUDA_STREAM_H_
#define CORE_CUDA_CUDA_STREAM_H_

#include <memory>

#include "core/cuda/backend.h"
#include "core/device/stream.h"

namespace tensord::cuda {

std::unique_ptr<Stream> NewStream(Backend& backend);

}  // namespace tensord::cuda

#endif  // CORE_CUDA_CUDA_STREAM_H_
