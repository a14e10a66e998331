#include "client/cpp/call.h"

#include <algorithm>
#include <variant>
#include <vector>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"

namespace tensord {
namespace {

thread_local bool grad_enabled = true;
thread_local internal::Recording* recording = nullptr;

}  // namespace

NoGradGuard::NoGradGuard() : outer_(std::exchange(grad_enabled, false)) {}
NoGradGuard::~NoGradGuard() { grad_enabled = outer_; }

namespace internal {
namespace {

constexpr int kMaxResults = 1 << 16;

absl::Span<const Tensor> TensorsIn(const Argument& argument) {
  if (const auto* one = std::get_if<const Tensor*>(&argument.value())) return {*one, 1};
  if (const auto* list = std::get_if<const std::vector<Tensor>*>(&argument.value())) return **list;
  return {};
}

// Finds the connection that all the tensors share. It is left at the first one's even on failure.
absl::Status FindConnection(std::initializer_list<Argument> args,
                            std::shared_ptr<Connection>& connection) {
  absl::Status status;
  for (const Argument& argument : args) {
    for (const Tensor& tensor : TensorsIn(argument)) {
      const absl::StatusOr<const Handle*> handle = Access::HandleOf(tensor);
      status.Update(handle.status());
      if (!handle.ok()) continue;
      if (!connection) connection = (*handle)->connection;
      if (connection != (*handle)->connection) {
        status.Update(absl::InvalidArgumentError("the tensors belong to different sessions"));
      }
    }
  }
  if (!connection)
    status.Update(absl::InvalidArgumentError("no argument is a tensor; use Session::Call"));
  return status;
}

uint64_t IdOf(const Tensor& tensor) { return (*Access::HandleOf(tensor))->id; }

void Encode(const Argument& argument, v1::Argument& out) {
  const absl::Overload encode_number{[&](bool flag) { out.set_flag(flag); },
                                     [&](int64_t integer) { out.set_integer(integer); },
                                     [&](double real) { out.set_real(real); },
                                     [&](std::complex<double> z) {
                                       out.mutable_complex()->set_real(z.real());
                                       out.mutable_complex()->set_imag(z.imag());
                                     }};
  std::visit(absl::Overload{
                 [](std::monostate) {},
                 [&](const Tensor* tensor) { out.set_tensor(IdOf(*tensor)); },
                 [&](const std::vector<Tensor>* tensors) {
                   v1::TensorList& list = *out.mutable_tensors();
                   for (const Tensor& tensor : *tensors) list.add_handles(IdOf(tensor));
                 },
                 [&](Number number) { std::visit(encode_number, number.value()); },
                 [&](const Dims* dims) {
                   out.mutable_integers()->mutable_values()->Assign(dims->begin(), dims->end());
                 },
                 [&](std::string_view text) { out.set_text(text); },
                 [&](DType dtype) { out.set_dtype(static_cast<v1::DataType>(dtype)); },
             },
             argument.value());
}

v1::Call& WriteCall(std::string_view op, std::initializer_list<Argument> args, uint64_t result,
                    v1::Command& command) {
  v1::Call& call = *command.mutable_call();
  call.set_op(op);
  for (const Argument& argument : args) Encode(argument, *call.add_args());
  call.set_result(result);
  call.set_no_grad(!grad_enabled);
  return call;
}

}  // namespace

Handle::~Handle() { connection->Release(id); }

Tensor Access::Adopt(std::shared_ptr<Connection> connection, uint64_t id) {
  Tensor tensor;
  tensor.handle_ = std::make_shared<Handle>(std::move(connection), id);
  return tensor;
}

Tensor Access::Failed(absl::Status error) {
  Tensor tensor;
  tensor.error_ = std::move(error);
  return tensor;
}

absl::StatusOr<const Handle*> Access::HandleOf(const Tensor& tensor) {
  if (tensor.handle_) return tensor.handle_.get();
  return tensor.error_.ok() ? absl::InvalidArgumentError("a Tensor holds no tensor")
                            : tensor.error_;
}

Recording::Recording(std::shared_ptr<Connection> connection)
    : connection(std::move(connection)), outer_(std::exchange(recording, this)) {}

Recording::~Recording() { recording = outer_; }

void Recording::NewValues(absl::Span<Tensor> values) {
  uint64_t id = connection->ReserveHandles(values.size());
  for (Tensor& value : values) {
    known_.insert(id);
    value = Access::Adopt(connection, id++);
  }
}

uint64_t Recording::Use(const Tensor& tensor) {
  const absl::StatusOr<const Handle*> handle = Access::HandleOf(tensor);
  status.Update(handle.status());
  if (!handle.ok()) return 0;
  if ((*handle)->connection != connection)
    status.Update(absl::InvalidArgumentError("the tensors belong to different sessions"));
  if (known_.insert((*handle)->id).second) captured.push_back(tensor);
  return (*handle)->id;
}

absl::Status CheckNotRecording() {
  if (recording == nullptr) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "ops do not run inside Session::Define, so their results cannot be waited for; return the "
      "tensor from the program");
}

void Invoke(std::shared_ptr<Connection> connection, std::string_view op,
            std::initializer_list<Argument> args, Site site, absl::Span<Tensor> results) {
  if (const absl::Status found = FindConnection(args, connection); !found.ok()) {
    const absl::Status error(found.code(), absl::StrCat(op, ": ", found.message(), " (called at ",
                                                        site.file_name(), ":", site.line(), ")"));
    std::ranges::fill(results, Access::Failed(error));
    if (recording != nullptr) return recording->status.Update(error);
    if (connection) connection->ReportLate(error);
    return;
  }
  if (recording != nullptr) {
    for (const Argument& argument : args) {
      for (const Tensor& tensor : TensorsIn(argument)) recording->Use(tensor);
    }
    recording->NewValues(results);
    v1::Call& call = WriteCall(op, args, results.empty() ? 0 : IdOf(results[0]),
                               recording->commands.emplace_back());
    call.set_result_count(results.size());
    call.set_site(connection->NumberFor(site));
    return;
  }
  const uint64_t first = results.empty() ? 0 : connection->ReserveHandles(results.size());
  connection->Send(site, [&](v1::Command& command) {
    WriteCall(op, args, first, command).set_result_count(results.size());
  });
  for (size_t i = 0; i < results.size(); ++i) results[i] = Access::Adopt(connection, first + i);
}

absl::StatusOr<std::vector<Tensor>> InvokeAndCount(std::string_view op,
                                                   std::initializer_list<Argument> args) {
  if (absl::Status allowed = CheckNotRecording(); !allowed.ok()) return allowed;
  std::shared_ptr<Connection> connection;
  if (absl::Status found = FindConnection(args, connection); !found.ok()) return found;
  const uint64_t first = connection->ReserveHandles(kMaxResults);
  const absl::StatusOr<v1::Reply> reply = connection->Ask(
      [&](v1::Command& command) { WriteCall(op, args, first, command).set_describe(true); });
  if (!reply.ok()) return reply.status();
  std::vector<Tensor> results(reply->results().tensors_size());
  for (size_t i = 0; i < results.size(); ++i) results[i] = Access::Adopt(connection, first + i);
  return results;
}

}  // namespace internal
}  // namespace tensord
