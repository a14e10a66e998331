// The current device, streams and events.
#ifndef TENSORD_TORCH_CSRC_GUARD_H_
#define TENSORD_TORCH_CSRC_GUARD_H_

#include <c10/core/Device.h>

namespace tensord::core {

inline constexpr c10::DeviceType kDeviceType = c10::DeviceType::PrivateUse1;

// Each thread has its own.
c10::DeviceIndex CurrentDevice();

// What PyTorch's C++ side takes for the number of devices. It asks even in a program that uses only
// the CPU, so the answer must not need a session.
void SetDeviceCount(c10::DeviceIndex count);

void RegisterGuard();

}  // namespace tensord::core

#endif  // TENSORD_TORCH_CSRC_GUARD_H_
