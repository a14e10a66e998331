#include "server/session/wire.h"

#include <cstring>
#include <utility>

#include "core/autograd/tape.h"
#include "core/ops/copy/transfer.h"
#include "core/ops/table.h"

namespace tensord::server {
namespace {

// The engine's enums are those of the wire without the value for "unspecified".
static_assert(static_cast<int>(DType::kFloat8E5M2) + 1 == v1::DATA_TYPE_FLOAT8_E5M2);
static_assert(static_cast<int>(Type::kDevice) + 1 == v1::PARAMETER_TYPE_DEVICE);
static_assert(static_cast<int>(ErrorKind::kDisk) == v1::ERROR_KIND_DISK);

// gRPC drops a status whose text is longer than a few kilobytes.
constexpr size_t kMaxErrorText = 2000;

template <typename Numbers>
std::string Encode(const Numbers& numbers, DType dtype) {
  return VisitStoredType(RealOf(dtype), [&]<typename T>(T) {
    std::string bytes(numbers.size() * sizeof(T), '\0');
    for (int i = 0; i < numbers.size(); ++i) {
      const T element = Convert<T>(numbers[i]);
      std::memcpy(&bytes[i * sizeof(T)], &element, sizeof(T));
    }
    return bytes;
  });
}

}  // namespace

absl::StatusOr<DType> FromWire(v1::DataType dtype) {
  if (dtype < 1 || dtype > kDTypeCount) return Invalid(static_cast<int>(dtype), " is not a dtype");
  return static_cast<DType>(dtype - 1);
}

v1::DataType ToWire(DType dtype) { return static_cast<v1::DataType>(static_cast<int>(dtype) + 1); }

absl::StatusOr<Tensor> FromWire(Context& context, const v1::Literal& literal) {
  const int numbers = literal.values_size() + literal.integers_size();
  if (!literal.data().empty() + !literal.values().empty() + !literal.integers().empty() > 1) {
    return Invalid("a literal takes only one of data, values and integers");
  }
  DType dtype = literal.integers().empty() ? DType::kFloat32 : DType::kInt64;
  if (literal.dtype() != v1::DATA_TYPE_UNSPECIFIED) {
    TD_ASSIGN(dtype, FromWire(literal.dtype()));
  }
  const Dims shape(literal.shape().begin(), literal.shape().end());
  TD_ASSIGN(Device* const device, FindDevice(context, literal.device()));
  TD_RETURN_IF_ERROR(CheckShape(shape));
  if (const int parts = IsComplex(dtype) ? 2 : 1;
      literal.data().empty() && numbers != parts * Numel(shape)) {
    return Invalid("shape ", Show(shape), " has ", Numel(shape),
                   parts == 2 ? " elements of two numbers each" : " elements", ", and ", numbers,
                   " were given");
  }
  TD_ASSIGN(Uploader uploader, Uploader::Start(context, *device, dtype, shape));
  TD_RETURN_IF_ERROR(uploader.Append(numbers == 0               ? literal.data()
                                     : literal.values().empty() ? Encode(literal.integers(), dtype)
                                                                : Encode(literal.values(), dtype)));
  return uploader.Finish();
}

void ToWire(const Tensor& tensor, std::string bytes, bool raw, v1::Literal& literal) {
  literal.set_dtype(ToWire(tensor.dtype()));
  literal.mutable_shape()->Assign(tensor.shape().begin(), tensor.shape().end());
  if (raw) return literal.set_data(std::move(bytes));
  VisitStoredType(RealOf(tensor.dtype()), [&]<typename T>(T element) {
    for (size_t at = 0; at < bytes.size(); at += sizeof(T)) {
      std::memcpy(&element, &bytes[at], sizeof(T));
      if (!IsInexact(tensor.dtype())) {
        literal.add_integers(Convert<int64_t>(element));
      } else {
        literal.add_values(Convert<double>(element));
      }
    }
  });
}

void Describe(const Tensor& result, const Tensor& first, v1::Description& description) {
  if (!result) return;
  const Layout& layout = result.layout();
  description.set_dtype(ToWire(result.dtype()));
  description.mutable_shape()->Assign(layout.shape.begin(), layout.shape.end());
  description.mutable_strides()->Assign(layout.strides.begin(), layout.strides.end());
  description.set_storage_offset(layout.offset);
  description.set_storage_size(result.storage_size());
  description.set_device(result.device().name());
  description.set_requires_grad(RequiresGrad(result));
  description.set_is_leaf(IsLeaf(result));
  description.set_read_only(result.storage()->read_only());
  if (first && first.storage() == result.storage()) {
    description.set_aliasing(result.Is(first)        ? v1::ALIASING_SAME
                             : result.history().base ? v1::ALIASING_VIEW
                                                     : v1::ALIASING_DETACHED);
  }
}

void ToWire(const absl::Status& status, v1::Error& error) {
  std::string text(status.message().substr(0, kMaxErrorText));
  // A message may quote part of a client's string, and one cut inside a character would not parse.
  for (char& c : text) {
    if (c < ' ' || c > '~') c = '?';
  }
  error.set_code(static_cast<int>(status.code()));
  error.set_message(std::move(text));
  error.set_kind(static_cast<v1::ErrorKind>(KindOf(status)));
  error.set_site(SiteOf(status));
}

void ToWire(const Profiler& profiler, v1::Timeline& timeline) {
  timeline.set_missed(profiler.missed());
  for (const Profiler::Span& span : profiler.Finish()) {
    v1::Span& message = *timeline.add_spans();
    message.set_ops(span.name);
    message.set_stream(span.stream);
    message.set_start(span.start);
    message.set_end(span.end);
  }
}

void ToWire(const Op& op, v1::Op& message) {
  message.set_name(op.name);
  message.set_summary(op.summary);
  message.set_in_place(op.in_place);
  message.set_view(op.is_view);
  message.set_random(op.is_random);
  message.set_uses_other_tensors(op.runs_backward || op.runs_program);
  message.set_variadic(op.variadic);
  message.set_data_dependent(op.data_dependent);
  for (const std::string_view result : op.results) message.add_results(result);
  for (const Parameter& parameter : op.parameters) {
    v1::Parameter& entry = *message.add_parameters();
    entry.set_name(parameter.name);
    entry.set_type(static_cast<v1::ParameterType>(static_cast<int>(parameter.type) + 1));
    entry.set_default_value(parameter.default_text);
    entry.set_optional(parameter.optional);
    entry.set_keyword_only(parameter.keyword_only);
  }
}

void ToWire(Device& device, v1::Device& message) {
  message.set_name(device.name());
  message.set_description(device.description());
  message.set_memory_bytes(device.allocator().capacity());
}

}  // namespace tensord::server
