#include "guard.h"

#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <array>
#include <atomic>
#include <limits>
#include <utility>

#include "python.h"

namespace tensord::core {
namespace {

thread_local c10::DeviceIndex current_device = 0;
thread_local std::array<c10::StreamId, std::numeric_limits<c10::DeviceIndex>::max() + 1>
    current_streams;
std::atomic<c10::DeviceIndex> device_count = 1;
std::atomic<c10::StreamId> streams_made = 0;

c10::Device Resolved(c10::Device device) {
  return device.has_index() ? device : c10::Device(kDeviceType, current_device);
}

// An event is a Python object, of the class `_streams.Marker`.
py::handle MarkerOf(void* event) { return static_cast<PyObject*>(event); }

// All of a session's work is in one queue, whose order the daemon keeps. So a stream is only a
// number, and waiting for another stream is free.
class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return kDeviceType; }
  c10::DeviceIndex deviceCount() const noexcept override { return device_count; }

  c10::Device getDevice() const override { return {kDeviceType, current_device}; }
  void setDevice(c10::Device device) const override { uncheckedSetDevice(device); }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) current_device = device.index();
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device previous = getDevice();
    setDevice(device);
    return previous;
  }

  c10::DeviceCapability getDeviceCapability(c10::Device /*device*/) const override {
    using enum c10::ScalarType;
    c10::DeviceCapability capability;
    capability.capability_data.capability_bits = 0;
    for (const c10::ScalarType dtype :
         {Bool, Char, Short, Int, Long, Byte, UInt16, UInt32, UInt64, Half, BFloat16, Float, Double,
          ComplexFloat, ComplexDouble, Float8_e4m3fn, Float8_e5m2}) {
      capability.capability_data.capability_bits |= uint64_t{1} << static_cast<int>(dtype);
    }
    return capability;
  }

  c10::Stream getStream(c10::Device device) const override {
    device = Resolved(device);
    return c10::Stream(c10::Stream::UNSAFE, device, current_streams[device.index()]);
  }
  c10::Stream getDefaultStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, Resolved(device));
  }
  c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
    return c10::Stream(c10::Stream::UNSAFE, Resolved(device), ++streams_made);
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*urgent*/) const override {
    return getNewStream(device, 0);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    const c10::Stream previous = getStream(stream.device());
    current_streams[previous.device_index()] = stream.id();
    return previous;
  }
  bool queryStream(const c10::Stream& /*stream*/) const override {
    return Callback<bool>("is_idle");
  }
  void synchronizeStream(const c10::Stream& /*stream*/) const override { Callback("synchronize"); }
  void synchronizeDevice(c10::DeviceIndex /*device*/) const override { Callback("synchronize"); }
  // NOLINTNEXTLINE(modernize-use-override): older versions of PyTorch do not declare it.
  void waitStream(const c10::Stream& /*waiting*/, const c10::Stream& /*awaited*/) const {}

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex device,
              c10::EventFlag flag) const override {
    const bool is_timed = (static_cast<int>(flag) & 1) != 0;  // Versions name this bit differently.
    const py::gil_scoped_acquire gil;
    auto marker = Callback<py::object>("Marker", int{stream.device_index()}, is_timed);
    destroyEvent(std::exchange(*event, marker.release().ptr()), device);
  }
  void destroyEvent(void* event, c10::DeviceIndex /*device*/) const noexcept override {
    if (event == nullptr || !PythonIsAlive()) return;
    const py::gil_scoped_acquire gil;
    MarkerOf(event).dec_ref();
  }
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  bool queryEvent(void* event) const override {
    const py::gil_scoped_acquire gil;
    return event == nullptr || MarkerOf(event).attr("query")().cast<bool>();
  }
  void synchronizeEvent(void* event) const override {
    const py::gil_scoped_acquire gil;
    if (event != nullptr) MarkerOf(event).attr("synchronize")();
  }
  double elapsedTime(void* start, void* end, c10::DeviceIndex /*device*/) const override {
    const py::gil_scoped_acquire gil;
    return MarkerOf(start).attr("milliseconds_until")(MarkerOf(end)).cast<double>();
  }
};

}  // namespace

c10::DeviceIndex CurrentDevice() { return current_device; }

void SetDeviceCount(c10::DeviceIndex count) { device_count = count; }

void RegisterGuard() { c10::impl::DeviceGuardImplRegistrar(kDeviceType, new Guard); }

}  // namespace tensord::core
