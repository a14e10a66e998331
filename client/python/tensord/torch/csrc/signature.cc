#include "signature.h"

#include <ATen/core/Tensor.h>
#include <c10/core/DefaultDtype.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/graph_task.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "allocator.h"
#include "guard.h"

namespace tensord::core {
namespace {

constexpr size_t kMaxWords = 1 << 16;

// Each part of a key starts with one of these, so that no two calls run together into one key.
enum Tag : int64_t {
  kNone,
  kDefault,
  kFlag,
  kInteger,
  kReal,
  kComplex,
  kList,
  kText,
  kDevice,
  kGenerator,
  kTensor,
  kHostTensor,
};

thread_local bool is_building = false;

// See _results.py.
bool AreResultsBeingBuilt() {
  return is_building ||
         (!c10::GradMode::is_enabled() && torch::autograd::get_current_graph_task_id() >= 0);
}

bool IsNumber(const c10::Argument& argument) {
  const c10::Type* type = argument.type().get();
  if (const auto* optional = type->castRaw<c10::OptionalType>())
    type = optional->getElementType().get();
  return type->kind() == c10::NumberType::Kind || type->kind() == c10::FloatType::Kind;
}

c10::Scalar NumberIn(const at::Tensor& wrapped) {
  switch (wrapped.scalar_type()) {
    case c10::kBool:
      return *wrapped.const_data_ptr<bool>();
    case c10::kLong:
      return *wrapped.const_data_ptr<int64_t>();
    case c10::kDouble:
      return *wrapped.const_data_ptr<double>();
    default:
      return wrapped.item();
  }
}

}  // namespace

void SetBuilding(bool building) { is_building = building; }

Signature::Signature(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments,
                     Traits traits)
    : traits_(traits), words_(kFirstArgumentWord, 0) {
  for (size_t i = 0; i < arguments.size() && is_plain_; ++i) {
    const c10::Argument& argument = schema.arguments()[i];
    const bool is_blank = !traits.reads_numbers && arguments[i].isScalar() && IsNumber(argument);
    // PyTorch does not pass Python an argument that has its default, so the plan has no blank for
    // it.
    if (is_blank && argument.default_value() == arguments[i]) key_.push_back(kDefault);
    Add(arguments[i], is_blank);
  }
  if (is_plain_ && !has_tensors_) AddPlace();
  key_.append({device_, static_cast<int64_t>(c10::get_default_dtype_as_scalartype())});
  key_.push_back(AreResultsBeingBuilt() && schema.is_mutable());
  is_plain_ &= words_.size() <= kMaxWords;
}

void Signature::Add(const c10::IValue& value, bool is_blank) {
  if (value.isTensor()) {
    AddTensor(value.toTensor());
  } else if (value.isNone()) {
    key_.push_back(kNone);
  } else if (value.isScalar()) {
    AddNumber(value.toScalar(), is_blank);
  } else if (value.isList()) {
    key_.append({kList, std::ssize(value.toListRef())});
    for (const c10::IValue& item : value.toListRef()) Add(item, /*is_blank=*/false);
  } else if (value.isString()) {
    AddText(value.toStringView());
  } else if (value.isDevice()) {
    const c10::Device device = value.toDevice();
    named_device_ = device.has_index() ? device.index() : CurrentDevice();
    key_.append({kDevice, static_cast<int64_t>(device.type()), *named_device_});
  } else if (value.isGenerator() && value.toGenerator().device().type() == kDeviceType) {
    key_.push_back(kGenerator);
    generator_ = value.toGenerator();
  } else {
    is_plain_ = false;
  }
}

void Signature::AddText(std::string_view text) {
  key_.append({kText, std::ssize(text)});
  key_.append(text.begin(), text.end());
}

// An op that makes a tensor from nothing runs in the current session.
void Signature::AddPlace() {
  device_ = named_device_.value_or(CurrentDevice());
  const auto [session, name] = Callback<std::pair<py::object, std::string>>("place", int{device_});
  link_ = Link::To(session);
  AddText(name);
}

void Signature::AddNumber(const c10::Scalar& number, bool is_blank) {
  Words& values = is_blank ? words_ : key_;
  if (number.isSymbolic() || number.type() == c10::kUInt64) {
    is_plain_ = false;
  } else if (number.isBoolean()) {
    key_.append({kFlag, number.toBool()});
  } else if (number.isFloatingPoint()) {
    key_.push_back(kReal);
    values.push_back(std::bit_cast<int64_t>(number.toDouble()));
  } else if (number.isComplex()) {
    key_.push_back(kComplex);
    const c10::complex<double> z = number.toComplexDouble();
    values.append({std::bit_cast<int64_t>(z.real()), std::bit_cast<int64_t>(z.imag())});
  } else {
    key_.push_back(kInteger);
    values.push_back(number.toLong());
  }
}

void Signature::AddTensor(const at::Tensor& tensor) {
  if (!tensor.defined()) return key_.push_back(kNone);
  has_tensors_ = true;
  if (tensor.is_cpu()) return AddHostTensor(tensor);
  const bool is_ours = tensor.is_privateuseone() && tensor.has_storage();
  const auto [buffer, byte_offset] = is_ours ? Locate(tensor.storage().data()) : Location();
  if (buffer == nullptr || byte_offset != 0 ||
      (link_ != nullptr && (link_ != buffer->link || device_ != buffer->device))) {
    is_plain_ = false;
    return;
  }
  if (link_ == nullptr) link_ = buffer->link;
  device_ = buffer->device;

  const c10::IntArrayRef sizes = tensor.sizes(), strides = tensor.strides();
  words_.append({static_cast<int64_t>(buffer->handle), tensor.storage_offset()});
  words_.append(sizes.begin(), sizes.end());
  words_.append(strides.begin(), strides.end());
  key_.append({kTensor,
               static_cast<int64_t>(tensor.scalar_type()) << 2 | int64_t{tensor.is_conj()} << 1 |
                   int64_t{tensor.is_neg()},
               std::ssize(sizes)});
  if (traits_.any_size) return AddPattern(sizes, strides);
  key_.append(words_.end() - 2 * sizes.size(), words_.end());
}

// A number that PyTorch has wrapped, or a 0-d tensor, whose bytes travel in the command.
void Signature::AddHostTensor(const at::Tensor& tensor) {
  if (tensor.unsafeGetTensorImpl()->is_wrapped_number())
    return AddNumber(NumberIn(tensor), !traits_.reads_numbers);
  if (tensor.dim() > 0 || tensor.is_conj() || tensor.is_neg() || tensor._is_zerotensor() ||
      !tensor.has_storage()) {
    is_plain_ = false;
    return;
  }
  std::array<int64_t, 2> bytes = {};
  std::memcpy(bytes.data(), tensor.const_data_ptr(), tensor.itemsize());
  words_.append(bytes.begin(), bytes.end());
  key_.append({kHostTensor, static_cast<int64_t>(tensor.scalar_type())});
}

// Which sizes are equal to each other, or to 0 or 1, and the order of the strides.
void Signature::AddPattern(c10::IntArrayRef sizes, c10::IntArrayRef strides) {
  for (size_t d = 0; d < sizes.size(); ++d) {
    const int64_t kind = std::ranges::find(distinct_sizes_, sizes[d]) - distinct_sizes_.begin();
    if (kind == std::ssize(distinct_sizes_)) distinct_sizes_.push_back(sizes[d]);
    const int64_t smaller =
        std::ranges::count_if(strides, [&](int64_t s) { return s < strides[d]; });
    key_.push_back(kind << 32 | smaller << 1 | int64_t{strides[d] == 0});
  }
}

}  // namespace tensord::core
