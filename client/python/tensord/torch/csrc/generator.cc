#include "generator.h"

#include <ATen/EmptyTensor.h>

#include <cstring>
#include <map>

#include "guard.h"
#include "python.h"

namespace tensord::core {
namespace {

constexpr uint64_t kOffsetStep = 4;  // As in _random.py.

class Generator final : public c10::GeneratorImpl {
 public:
  explicit Generator(c10::Device device)
      : GeneratorImpl(device, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)) {}

  uint64_t current_seed() const override { return state_.seed; }
  void set_current_seed(uint64_t seed) override { state_ = {seed, 0}; }
  uint64_t get_offset() const override { return state_.offset; }
  void set_offset(uint64_t offset) override { state_.offset = offset; }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return state_.seed;
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase bytes = at::detail::empty_cpu({sizeof(State)}, c10::kByte);
    std::memcpy(bytes.mutable_data_ptr(), &state_, sizeof(State));
    return bytes.getIntrusivePtr();
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof(State), "the state of a tensord generator has ",
                sizeof(State), " bytes, not ", bytes.numel());
    std::memcpy(&state_, bytes.data(), sizeof(State));
  }

 private:
  struct State {
    uint64_t seed = c10::default_rng_seed_val;
    uint64_t offset = 0;
  };

  Generator* clone_impl() const override {
    auto* copy = new Generator(device());
    copy->state_ = state_;
    return copy;
  }

  State state_;
};

}  // namespace

at::Generator NewGenerator(c10::DeviceIndex device) {
  return at::make_generator<Generator>(
      c10::Device(kDeviceType, device < 0 ? CurrentDevice() : device));
}

const at::Generator& DefaultGenerator(c10::DeviceIndex device) {
  static auto& known = *new std::map<c10::DeviceIndex, at::Generator>;
  const py::gil_scoped_acquire gil;
  if (device < 0) device = CurrentDevice();
  if (!known.contains(device)) {
    // Python makes it, as it knows the seed that `torch.manual_seed` last gave to all devices.
    const auto made = Callback<py::object>("default_generator", int{device});
    auto* impl = static_cast<c10::GeneratorImpl*>(PyLong_AsVoidPtr(made.attr("_cdata").ptr()));
    known.emplace(device,
                  at::Generator(c10::intrusive_ptr<c10::GeneratorImpl>::reclaim_copy(impl)));
  }
  return known.at(device);
}

std::pair<uint64_t, uint64_t> Draw(const at::Generator& generator) {
  c10::GeneratorImpl& impl = *generator.unsafeGetGeneratorImpl();
  const uint64_t offset = impl.get_offset();
  impl.set_offset(offset + kOffsetStep);
  return {impl.current_seed(), offset};
}

}  // namespace tensord::core
