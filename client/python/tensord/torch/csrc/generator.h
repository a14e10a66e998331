// `torch.Generator` for the device.
#ifndef TENSORD_TORCH_CSRC_GENERATOR_H_
#define TENSORD_TORCH_CSRC_GENERATOR_H_

#include <ATen/core/Generator.h>

#include <cstdint>
#include <utility>

namespace tensord::core {

// The state is a seed and an offset, as on CUDA. Both travel with each random op, so the daemon
// keeps no state, and reading or restoring a generator costs no round trip.
at::Generator NewGenerator(c10::DeviceIndex device);
const at::Generator& DefaultGenerator(c10::DeviceIndex device);

// Returns the seed and the offset for one op, and moves the offset on.
std::pair<uint64_t, uint64_t> Draw(const at::Generator& generator);

}  // namespace tensord::core

#endif  // TENSORD_TORCH_CSRC_GENERATOR_H_
