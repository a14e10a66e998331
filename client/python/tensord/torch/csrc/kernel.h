// The device's kernels.
#ifndef TENSORD_TORCH_CSRC_KERNEL_H_
#define TENSORD_TORCH_CSRC_KERNEL_H_

#include <cstdint>
#include <string>

#include "python.h"
#include "signature.h"

namespace tensord::core {

// Gives an op, such as "aten::add.Tensor", a kernel that runs remembered plans. A call with no plan
// goes on to the op's Python kernel, which must be registered for the key PrivateUse2. `name` is
// the op's part of a call site.
void AddKernel(const std::string& op, Traits traits, uint64_t name);

// For that Python kernel: keeps a plan for the call that it is serving.
void Remember(const py::handle& plan);

// Has this thread's calls all go to Python, which is recording them, or stops that.
void SetBypass(bool bypass);

// Has an op that touches no element use the CPU's kernel.
void AddMetadataKernel(const std::string& op);

}  // namespace tensord::core

#endif  // TENSORD_TORCH_CSRC_KERNEL_H_
