// Storages whose memory is in the daemon.
#ifndef TENSORD_TORCH_CSRC_ALLOCATOR_H_
#define TENSORD_TORCH_CSRC_ALLOCATOR_H_

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>

#include "link.h"

namespace tensord::core {

// A storage of the daemon. PyTorch knows it by an address that no process can have. So a tensor
// that PyTorch makes from a bare pointer leads to the same buffer.
struct Buffer {
  std::shared_ptr<Link> link;
  uint64_t handle = 0;
  c10::DeviceIndex device = 0;
};

struct Location {
  const Buffer* buffer = nullptr;  // Null if the address is in none. Valid until one is made.
  int64_t byte_offset = 0;
};
Location Locate(const void* address);

// The storage releases the handle when it goes.
c10::Storage Adopt(Buffer buffer, size_t bytes);
at::Tensor TensorOn(c10::Storage storage, c10::ScalarType dtype, c10::IntArrayRef sizes,
                    c10::IntArrayRef strides, int64_t offset = 0);

// Keeps the contents that fit. The storage's views follow it.
void Resize(const c10::Storage& storage, size_t bytes);

void RegisterAllocator();

}  // namespace tensord::core

#endif  // TENSORD_TORCH_CSRC_ALLOCATOR_H_
