#ifndef CLIENT_CPP_TENSORD_TENSOR_H_
#define CLIENT_CPP_TENSORD_TENSOR_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tensord/types.h"

namespace tensord {

namespace internal {
struct Access;
struct Handle;
}  // namespace internal

// A handle to a tensor in a daemon. Copies refer to the same tensor, which is freed with the last.
//
// Ops never wait, so they return a Tensor and not a status. The first failure is returned by the
// session's next call that does wait, and names the op and its source line. Whatever was computed
// from the failed op fails in the same way. Any thread may use a Tensor.
class Tensor {
 public:
  // Holds no tensor. Using it is an error.
  Tensor() = default;

  // Waits for the daemon, but not for the arithmetic.
  absl::StatusOr<Description> Describe() const;

  // These wait for the elements, in row-major order. T must match the dtype.
  template <Element T>
  absl::StatusOr<std::vector<T>> ToVector() const;
  template <Element T>
  absl::StatusOr<T> Item() const;

  // Makes gradients flow to this leaf, or stops them. Returns the tensor itself.
  Tensor RequireGrad(bool required = true, Site site = Site::current()) const;
  // Adds the gradient of this scalar to the Grad of each leaf. The graph is freed unless retained.
  void Backward(bool retain_graph = false, Site site = Site::current()) const;
  // If no backward pass has reached this tensor, using the result is an error.
  Tensor Grad(Site site = Site::current()) const;
  void ClearGrad(Site site = Site::current()) const;

 private:
  friend struct internal::Access;

  // Gives the bytes to the memory that `reserve` returns for the number of elements.
  absl::Status Read(DType dtype, int64_t element_bytes,
                    absl::FunctionRef<void*(int64_t)> reserve) const;

  std::shared_ptr<const internal::Handle> handle_;
  absl::Status error_;  // One that the client found by itself.
};

// A tensor or a number. It notes where it was made, as an operator has no room for a Site.
class Operand {
 public:
  Operand(Tensor tensor, Site site = Site::current()) : value_(std::move(tensor)), site_(site) {}
  template <typename T>
    requires std::is_arithmetic_v<T> || Element<T>
  Operand(T number, Site site = Site::current()) : value_(Number(number)), site_(site) {}

  const std::variant<Tensor, Number>& value() const { return value_; }
  Site site() const { return site_; }

 private:
  std::variant<Tensor, Number> value_;
  Site site_;
};

// Refers to an argument of Call, for the length of that call. The default is None.
class Argument {
 public:
  using Value = std::variant<std::monostate, const Tensor*, const std::vector<Tensor>*, Number,
                             const Dims*, std::string_view, DType>;

  Argument() = default;
  Argument(const Tensor& tensor) : value_(&tensor) {}
  Argument(const std::vector<Tensor>& tensors) : value_(&tensors) {}
  Argument(const Operand& operand)
      : Argument(std::visit([](const auto& v) { return Argument(v); }, operand.value())) {}
  Argument(Number number) : value_(number) {}
  template <typename T>
    requires std::is_arithmetic_v<T> || Element<T>
  Argument(T number) : value_(Number(number)) {}
  Argument(const Dims& dims) : value_(&dims) {}
  Argument(const std::string& text) : value_(std::string_view(text)) {}
  Argument(const char* text) : value_(std::string_view(text)) {}
  Argument(DType dtype) : value_(dtype) {}
  template <typename T>
  Argument(const std::optional<T>& maybe) : Argument(maybe ? Argument(*maybe) : Argument()) {}

  const Value& value() const { return value_; }

 private:
  Value value_;
};

// Runs an op by name, in the session of its tensors. tensord/ops.h has a function for most.
Tensor Call(std::string_view op, std::initializer_list<Argument> args, Site site = Site::current());
// Likewise, for an op with `count` results.
std::vector<Tensor> CallMany(std::string_view op, std::initializer_list<Argument> args, int count,
                             Site site = Site::current());
template <size_t kCount>
std::array<Tensor, kCount> CallMany(std::string_view op, std::initializer_list<Argument> args,
                                    Site site = Site::current()) {
  std::array<Tensor, kCount> results;
  std::ranges::move(CallMany(op, args, kCount, site), results.begin());
  return results;
}
// Likewise, for an op such as split. This waits for the daemon to say how many results there are.
absl::StatusOr<std::vector<Tensor>> CallAndCount(std::string_view op,
                                                 std::initializer_list<Argument> args);

// While one lives, this thread's ops are not recorded for autograd.
class NoGradGuard {
 public:
  NoGradGuard();
  NoGradGuard(const NoGradGuard&) = delete;
  NoGradGuard& operator=(const NoGradGuard&) = delete;
  ~NoGradGuard();

 private:
  const bool outer_;
};

// These broadcast and promote. The compound forms write in place.
Tensor operator-(const Operand& x);
Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);
const Tensor& operator+=(const Tensor& a, const Operand& b);
const Tensor& operator-=(const Tensor& a, const Operand& b);
const Tensor& operator*=(const Tensor& a, const Operand& b);
const Tensor& operator/=(const Tensor& a, const Operand& b);

template <Element T>
absl::StatusOr<std::vector<T>> Tensor::ToVector() const {
  std::vector<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>> elements;
  absl::Status status = Read(kDTypeOf<T>, sizeof(T), [&](int64_t count) {
    elements.resize(count);
    return elements.data();
  });
  if (!status.ok()) return status;
  if constexpr (std::is_same_v<T, bool>) {
    return std::vector<bool>(elements.begin(), elements.end());
  } else {
    return elements;
  }
}

template <Element T>
absl::StatusOr<T> Tensor::Item() const {
  const absl::StatusOr<std::vector<T>> elements = ToVector<T>();
  if (!elements.ok()) return elements.status();
  if (elements->size() == 1) return elements->front();
  return absl::InvalidArgumentError("Item: the tensor has " + std::to_string(elements->size()) +
                                    " elements");
}

}  // namespace tensord

#endif  // CLIENT_CPP_TENSORD_TENSOR_H_
