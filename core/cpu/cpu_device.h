#ifndef CORE_CPU_CPU_DEVICE_H_
#define CORE_CPU_CPU_DEVICE_H_

#include <cstdint>
#include <memory>

#include "core/device/device.h"

namespace tensord::cpu {

struct Options {
  int threads = 0;            // 0 means as many as the process may keep busy.
  int64_t memory_bytes = 0;   // For tensors. 0 means 90% of what the process may use.
  bool tuned_kernels = true;  // Without them it offers no plans, so every op is its composite.
};

std::unique_ptr<Device> NewDevice(Options options = {});

}  // namespace tensord::cpu

#endif  // CORE_CPU_CPU_DEVICE_H_
