#include "hooks.h"

#include <ATen/core/CachingHostAllocator.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/alloc_cpu.h>

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>

#include "allocator.h"
#include "generator.h"
#include "guard.h"

namespace tensord::core {
namespace {

// Pinned memory is ordinary memory here, as the daemon has pinned buffers of its own. It is only
// marked, so that `is_pinned` answers as on CUDA and a copy into it may finish later.
class PinnedAllocator final : public at::HostAllocator {
 public:
  static PinnedAllocator& Get() {
    static auto* allocator = new PinnedAllocator;
    return *allocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    bytes = std::max<size_t>(bytes, 1);
    auto* data = static_cast<char*>(c10::alloc_cpu(bytes));
    const std::scoped_lock lock(mutex_);
    ends_[data] = data + bytes;
    return {data, data, &Free, c10::kCPU};
  }

  bool Owns(const void* address) {
    const std::scoped_lock lock(mutex_);
    const auto block = ends_.lower_bound(address);
    return block != ends_.end() && std::less<>()(address, block->second);
  }

  c10::DeleterFnPtr raw_deleter() const override { return &Free; }
  void copy_data(void* to, const void* from, size_t count) const override {
    default_copy_data(to, from, count);
  }
  bool record_event(void* /*data*/, void* /*context*/, c10::Stream /*stream*/) override {
    return true;
  }
  void empty_cache() override {}
  at::HostStats get_stats() override { return {}; }
  void reset_accumulated_stats() override {}
  void reset_peak_stats() override {}

 private:
  static void Free(void* data) {
    {
      const std::scoped_lock lock(Get().mutex_);
      Get().ends_.erase(data);
    }
    c10::free_cpu(data);
  }

  std::mutex mutex_;
  std::map<const void*, const void*, std::greater<>> ends_;  // By each block's start. Under mutex_.
};

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }

  const at::Generator& getDefaultGenerator(c10::DeviceIndex device) const override {
    return DefaultGenerator(device);
  }
  at::Generator getNewGenerator(c10::DeviceIndex device) const override {
    return NewGenerator(device);
  }

  bool isPinnedPtr(const void* address) const override {
    return PinnedAllocator::Get().Owns(address);
  }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &PinnedAllocator::Get(); }

  c10::Device getDeviceFromPtr(void* address) const override {
    const py::gil_scoped_acquire gil;
    const Buffer* buffer = Locate(address).buffer;
    TORCH_CHECK(buffer != nullptr, "the address is not on the tensord device");
    return {kDeviceType, buffer->device};
  }
  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    Resize(storage, bytes);
  }
};

}  // namespace

void RegisterHooks() {
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  at::setHostAllocator(kDeviceType, &PinnedAllocator::Get());
}

}  // namespace tensord::core
