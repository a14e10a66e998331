#include "allocator.h"

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DeviceGuard.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "guard.h"

namespace tensord::core {
namespace {

// An address is this bit, then a slot of the table of buffers, then an offset.
constexpr uint64_t kRemoteBit = uint64_t{1} << 62;
constexpr int kOffsetBits = 40;

struct BufferTable {
  std::vector<Buffer> slots;
  std::vector<size_t> free;
};

BufferTable& Buffers() {
  static auto* table = new BufferTable;
  return *table;
}

size_t SlotOf(const void* address) {
  return (reinterpret_cast<uint64_t>(address) ^ kRemoteBit) >> kOffsetBits;
}

void FreeBuffer(void* address) {
  if (!PythonIsAlive()) return;
  const py::gil_scoped_acquire gil;
  const Buffer buffer = std::move(Buffers().slots[SlotOf(address)]);
  Buffers().free.push_back(SlotOf(address));
  buffer.link->Release(buffer.handle);
}

c10::DataPtr AddressFor(Buffer buffer) {
  auto& [slots, free] = Buffers();
  if (free.empty()) {
    TORCH_CHECK_WITH(OutOfMemoryError, slots.size() < kRemoteBit >> kOffsetBits,
                     "a process may hold ", slots.size(), " storages on the tensord device");
    free.push_back(slots.size());
    slots.emplace_back();
  }
  const size_t slot = free.back();
  free.pop_back();
  const c10::Device device(kDeviceType, buffer.device);
  slots[slot] = std::move(buffer);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing reads through it.
  void* address = reinterpret_cast<void*>(kRemoteBit | slot << kOffsetBits);
  return {address, address, &FreeBuffer, device};
}

// Some bytes at an address, which the tensor does not own.
at::Tensor BytesAt(const void* address, size_t count) {
  const py::gil_scoped_acquire gil;
  const Buffer* buffer = Locate(address).buffer;
  TORCH_CHECK(buffer != nullptr, "the address is not on the tensord device");
  c10::DataPtr data(const_cast<void*>(address), {kDeviceType, buffer->device});
  return TensorOn(c10::Storage({}, count, std::move(data)), c10::kByte,
                  {static_cast<int64_t>(count)}, {1});
}

// The daemon has the real allocator, and this one reports its figures.
class Allocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const py::gil_scoped_acquire gil;
    const c10::DeviceIndex device = CurrentDevice();
    const auto [session, handle] =
        Callback<std::pair<py::object, uint64_t>>("allocate", bytes, int{device});
    return AddressFor({Link::To(session), handle, device});
  }

  c10::DeleterFnPtr raw_deleter() const override { return &FreeBuffer; }

  // This keeps PyTorch from sharing a storage by copy-on-write, which would read its memory.
  bool is_simple_data_ptr(const c10::DataPtr& /*data*/) const override { return false; }

  void copy_data(void* to, const void* from, size_t count) const override {
    if (count > 0) BytesAt(to, count).copy_(BytesAt(from, count));
  }

  bool initialized() override { return Callback<bool>("is_connected"); }

  // The daemon's cache serves all sessions, and gives way when one of them needs the memory.
  void emptyCache(c10::MempoolId_t /*pool*/) override {}

  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex device) override {
    const auto [live, peak] = Callback<std::pair<int64_t, int64_t>>("live_and_peak", int{device});
    c10::CachingDeviceAllocator::DeviceStats stats;
    for (auto* bytes : {&stats.allocated_bytes, &stats.reserved_bytes, &stats.active_bytes,
                        &stats.requested_bytes}) {
      bytes->front().current = live;
      bytes->front().peak = peak;
    }
    return stats;
  }

  void resetAccumulatedStats(c10::DeviceIndex /*device*/) override {}

  void resetPeakStats(c10::DeviceIndex device) override { Callback("reset_peak", int{device}); }

  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex device) override {
    return Callback<std::pair<size_t, size_t>>("free_and_total", int{device});
  }
};

Allocator& TheAllocator() {
  static auto* allocator = new Allocator;
  return *allocator;
}

}  // namespace

Location Locate(const void* address) {
  const std::vector<Buffer>& slots = Buffers().slots;
  const size_t slot = SlotOf(address);
  if (slot >= slots.size() || !slots[slot].link) return {};
  return {&slots[slot], reinterpret_cast<int64_t>(address) & ((int64_t{1} << kOffsetBits) - 1)};
}

c10::Storage Adopt(Buffer buffer, size_t bytes) {
  return c10::Storage({}, bytes, AddressFor(std::move(buffer)), &TheAllocator(),
                      /*resizable=*/true);
}

at::Tensor TensorOn(c10::Storage storage, c10::ScalarType dtype, c10::IntArrayRef sizes,
                    c10::IntArrayRef strides, int64_t offset) {
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
      c10::scalarTypeToTypeMeta(dtype));
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides, offset);
  return tensor;
}

void Resize(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const c10::DeviceGuard guard(storage.device());
  c10::DataPtr data = TheAllocator().allocate(bytes);
  TheAllocator().copy_data(data.get(), storage.data(), std::min(bytes, storage.nbytes()));
  storage.set_data_ptr_noswap(std::move(data));
  storage.set_nbytes(bytes);
}

void RegisterAllocator() { c10::SetAllocator(kDeviceType, &TheAllocator()); }

}  // namespace tensord::core
