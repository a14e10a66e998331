// The plain values of the C++ client.
#ifndef CLIENT_CPP_TENSORD_TYPES_H_
#define CLIENT_CPP_TENSORD_TYPES_H_

#include <concepts>
#include <cstdint>
#include <source_location>
#include <string>
#include <variant>
#include <vector>

namespace tensord {

// The values are those of tensord.v1.DataType.
enum class DType {
  kBool = 1,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};

// The C++ types that a tensor's elements can be moved as.
template <typename T>
concept Element = std::same_as<T, bool> || std::same_as<T, int64_t> || std::same_as<T, float> ||
                  std::same_as<T, double>;

template <Element T>
inline constexpr DType kDTypeOf = std::same_as<T, bool>      ? DType::kBool
                                  : std::same_as<T, int64_t> ? DType::kInt64
                                  : std::same_as<T, float>   ? DType::kFloat32
                                                             : DType::kFloat64;

// A shape, or a list of dimensions.
using Dims = std::vector<int64_t>;

// The line of a call, which an error will name.
using Site = std::source_location;

// A bool, an integer or a float. As in Python, it adapts to the dtype of the tensors beside it.
class Number {
 public:
  Number(bool value) : value_(value) {}
  template <std::integral T>
  Number(T value) : value_(static_cast<int64_t>(value)) {}
  Number(std::floating_point auto value) : value_(static_cast<double>(value)) {}

  const std::variant<bool, int64_t, double>& value() const { return value_; }

 private:
  std::variant<bool, int64_t, double> value_;
};

struct Description {
  DType dtype;
  Dims shape;
  Dims strides;
  std::string device;
  bool requires_grad;
};

struct Stats {
  int64_t live_bytes;
  int64_t live_handles;
  int64_t kernel_launches;
  int64_t round_trips;
  int64_t daemon_live_bytes;
};

}  // namespace tensord

#endif  // CLIENT_CPP_TENSORD_TYPES_H_
