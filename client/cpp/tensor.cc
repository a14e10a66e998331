#include "tensord/tensor.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "client/cpp/bulk.h"
#include "client/cpp/call.h"

namespace tensord {
namespace {

using internal::Access;
using internal::Handle;
using internal::Invoke;

absl::Status CheckDType(v1::DataType actual, DType wanted) {
  if (actual == static_cast<v1::DataType>(wanted)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the tensor is ", v1::DataType_Name(actual), ", and was read as ",
                   v1::DataType_Name(static_cast<v1::DataType>(wanted)), "; convert it with To"));
}

int64_t Count(const auto& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

const Tensor& InPlace(std::string_view op, const Tensor& a, const Operand& b) {
  Invoke(nullptr, op, {a, b}, b.site(), {});
  return a;
}

}  // namespace

absl::StatusOr<Description> Tensor::Describe() const {
  if (absl::Status allowed = internal::CheckNotRecording(); !allowed.ok()) return allowed;
  const absl::StatusOr<const Handle*> handle = Access::HandleOf(*this);
  if (!handle.ok()) return handle.status();
  const absl::StatusOr<v1::Reply> reply = handle_->connection->Ask([&](v1::Command& command) {
    // With no other argument, `to` returns the tensor itself.
    command.mutable_call()->set_op("to");
    command.mutable_call()->add_args()->set_tensor(handle_->id);
    command.mutable_call()->set_describe(true);
  });
  if (!reply.ok()) return reply.status();
  const v1::Description& d = reply->results().tensors(0);
  return Description{static_cast<DType>(d.dtype()), Dims(d.shape().begin(), d.shape().end()),
                     Dims(d.strides().begin(), d.strides().end()), d.device(), d.requires_grad()};
}

absl::Status Tensor::Read(DType dtype, int64_t element_bytes,
                          absl::FunctionRef<void*(int64_t)> reserve) const {
  if (absl::Status allowed = internal::CheckNotRecording(); !allowed.ok()) return allowed;
  if (const absl::StatusOr<const Handle*> handle = Access::HandleOf(*this); !handle.ok())
    return handle.status();
  internal::Connection& connection = *handle_->connection;
  const absl::StatusOr<v1::Reply> reply = connection.Ask([&](v1::Command& command) {
    command.mutable_read()->set_tensor(handle_->id);
    command.mutable_read()->set_raw(true);
    command.mutable_read()->set_describe_large(true);
  });
  if (!reply.ok()) return reply.status();
  const v1::Literal& literal = reply->tensor();
  if (absl::Status status = CheckDType(literal.dtype(), dtype); !status.ok()) return status;
  const int64_t count = Count(literal.shape());
  const absl::Span<char> bytes(static_cast<char*>(reserve(count)), count * element_bytes);
  if (literal.data().size() != bytes.size()) return Download(connection, handle_->id, bytes);
  std::ranges::copy(literal.data(), bytes.begin());
  return absl::OkStatus();
}

Tensor Tensor::RequireGrad(bool required, Site site) const {
  return Call("requires_grad_", {*this, required}, site);
}

void Tensor::Backward(bool retain_graph, Site site) const {
  Invoke(nullptr, "backward", {*this, {}, retain_graph}, site, {});
}

Tensor Tensor::Grad(Site site) const { return Call("get_grad", {*this}, site); }

void Tensor::ClearGrad(Site site) const { Invoke(nullptr, "set_grad", {*this, {}}, site, {}); }

Tensor Call(std::string_view op, std::initializer_list<Argument> args, Site site) {
  Tensor result;
  Invoke(nullptr, op, args, site, {&result, 1});
  return result;
}

std::vector<Tensor> CallMany(std::string_view op, std::initializer_list<Argument> args, int count,
                             Site site) {
  std::vector<Tensor> results(std::max(count, 0));
  Invoke(nullptr, op, args, site, absl::MakeSpan(results));
  return results;
}

absl::StatusOr<std::vector<Tensor>> CallAndCount(std::string_view op,
                                                 std::initializer_list<Argument> args) {
  return internal::InvokeAndCount(op, args);
}

Tensor operator-(const Operand& x) { return Call("neg", {x}, x.site()); }
Tensor operator+(const Operand& a, const Operand& b) { return Call("add", {a, b}, a.site()); }
Tensor operator-(const Operand& a, const Operand& b) { return Call("sub", {a, b}, a.site()); }
Tensor operator*(const Operand& a, const Operand& b) { return Call("mul", {a, b}, a.site()); }
Tensor operator/(const Operand& a, const Operand& b) { return Call("div", {a, b}, a.site()); }
const Tensor& operator+=(const Tensor& a, const Operand& b) { return InPlace("add_", a, b); }
const Tensor& operator-=(const Tensor& a, const Operand& b) { return InPlace("sub_", a, b); }
const Tensor& operator*=(const Tensor& a, const Operand& b) { return InPlace("mul_", a, b); }
const Tensor& operator/=(const Tensor& a, const Operand& b) { return InPlace("div_", a, b); }

}  // namespace tensord
