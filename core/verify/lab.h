#ifndef CORE_VERIFY_LAB_H_
#define CORE_VERIFY_LAB_H_

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/status/statusor.h"
#include "core/ops/op.h"

namespace tensord::verify {

// Where a probe makes its inputs and calls its ops. From the same state of the generator, the
// subject and the reference get the same values.
class Lab {
 public:
  enum class Role : uint8_t {
    kSubject,
    kReference,  // It computes in float64, for which no device has tuned kernels.
    kTimed,      // It takes the large sizes, and makes their values on the device.
  };

  struct Arg {
    Arg(const Expr& x) : value(x.ok() ? absl::StatusOr<Value>(x.tensor()) : x.status()) {}
    Arg(Dims dims) : value(std::move(dims)) {}
    Arg(std::monostate none) : value(none) {}
    template <typename T>
      requires std::is_arithmetic_v<T>
    Arg(T number) : value(Scalar(number)) {}
    Arg(std::string_view keyword, Value given) : name(keyword), value(std::move(given)) {}

    std::string_view name;
    absl::StatusOr<Value> value;
  };
  static constexpr std::monostate kNone = {};

  Lab(Context& context, Device& device, Role role)
      : context_(context), device_(device), role_(role) {}

  Device& device() const { return device_; }
  int64_t Size(int64_t small, int64_t large) const { return role_ == Role::kTimed ? large : small; }

  // float32 from -1 to 1, which must yet be placed.
  Expr Uniform(const Dims& shape) const;
  // `x` rounded to `dtype`, on the device.
  Expr Place(const Expr& x, DType dtype) const;
  Expr Random(const Dims& shape, DType dtype) const { return Place(Uniform(shape), dtype); }
  // From `low` to just below `high`.
  Expr Integers(const Dims& shape, int64_t low, int64_t high, DType dtype = DType::kInt64) const;

  // The first `count` results of an op of the table.
  Exprs Call(std::string_view op, std::initializer_list<Arg> args, int count = 1) const;

 private:
  Context& context_;
  Device& device_;
  const Role role_;
};

}  // namespace tensord::verify

#endif  // CORE_VERIFY_LAB_H_
