// The plain values of the C++ client.
#ifndef CLIENT_CPP_TENSORD_TYPES_H_
#define CLIENT_CPP_TENSORD_TYPES_H_

#include <complex>
#include <concepts>
#include <cstddef>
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
  kFloat8E4M3Fn,
  kFloat8E5M2,
};

// The dtype whose elements are moved as T. The floats of 8 and 16 bits have no C++ type: convert
// them with To.
template <typename T>
inline constexpr std::nullptr_t kDTypeOf = nullptr;
// clang-format off
template <> inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <> inline constexpr DType kDTypeOf<int8_t> = DType::kInt8;
template <> inline constexpr DType kDTypeOf<int16_t> = DType::kInt16;
template <> inline constexpr DType kDTypeOf<int32_t> = DType::kInt32;
template <> inline constexpr DType kDTypeOf<int64_t> = DType::kInt64;
template <> inline constexpr DType kDTypeOf<uint8_t> = DType::kUInt8;
template <> inline constexpr DType kDTypeOf<uint16_t> = DType::kUInt16;
template <> inline constexpr DType kDTypeOf<uint32_t> = DType::kUInt32;
template <> inline constexpr DType kDTypeOf<uint64_t> = DType::kUInt64;
template <> inline constexpr DType kDTypeOf<float> = DType::kFloat32;
template <> inline constexpr DType kDTypeOf<double> = DType::kFloat64;
template <> inline constexpr DType kDTypeOf<std::complex<float>> = DType::kComplex64;
template <> inline constexpr DType kDTypeOf<std::complex<double>> = DType::kComplex128;
// clang-format on

template <typename T>
concept Element = std::same_as<decltype(kDTypeOf<T>), const DType>;

// A shape, or a list of dimensions.
using Dims = std::vector<int64_t>;

// The line of a call, which an error will name.
using Site = std::source_location;

// A bool, an integer, a float or a complex number. As in Python, it adapts to the dtype of the
// tensors beside it.
class Number {
 public:
  using Value = std::variant<bool, int64_t, double, std::complex<double>>;

  Number(bool value) : value_(value) {}
  template <std::integral T>
  Number(T value) : value_(static_cast<int64_t>(value)) {}
  Number(std::floating_point auto value) : value_(static_cast<double>(value)) {}

  template <std::floating_point T>
  Number(std::complex<T> value) : value_(std::complex<double>(value)) {}

  const Value& value() const { return value_; }

 private:
  Value value_;
};

// Each that is empty is taken from the environment: $TENSORD_TOKEN, $TENSORD_CA, and so on.
struct Credentials {
  std::string token;
  std::string ca;    // The PEM file of the authority that signed the daemon's certificate.
  std::string cert;  // The PEM files of this client's own certificate and key.
  std::string key;
};

// Who may look a resident tensor up.
enum class Audience { kOwner, kEveryone };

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
