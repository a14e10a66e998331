#include "tensord/session.h"

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cpp/bulk.h"
#include "client/cpp/call.h"

namespace tensord {
namespace {

void DefaultTo(const char* variable, std::string& setting) {
  if (const char* value = std::getenv(variable); setting.empty() && value != nullptr)
    setting = value;
}

bool HasElements(const Dims& shape, size_t count) {
  int64_t product = 1;
  for (int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(product, size, &product)) return false;
  }
  return std::cmp_equal(product, count);
}

}  // namespace

absl::StatusOr<Session> Session::Connect(std::string address, Credentials credentials) {
  DefaultTo("TENSORD_ADDRESS", address);
  DefaultTo("TENSORD_TOKEN", credentials.token);
  DefaultTo("TENSORD_CA", credentials.ca);
  DefaultTo("TENSORD_CERT", credentials.cert);
  DefaultTo("TENSORD_KEY", credentials.key);
  auto connection =
      internal::Connection::Open(address.empty() ? "127.0.0.1:7460" : address, credentials);
  if (!connection.ok()) return connection.status();
  return Session(*std::move(connection));
}

Tensor Session::Call(std::string_view op, std::initializer_list<Argument> args, Site site) const {
  Tensor result;
  internal::Invoke(connection_, op, args, site, {&result, 1});
  return result;
}

void Session::ManualSeed(int64_t seed, Site site) const {
  internal::Invoke(connection_, "manual_seed", {seed}, site, {});
}

void Session::AllowTf32(bool allowed, Site site) const {
  internal::Invoke(connection_, "set_float32_matmul_precision", {allowed ? "high" : "highest"},
                   site, {});
}

absl::Status Session::Synchronize() const {
  return connection_->Ask([](v1::Command& command) { command.mutable_synchronize(); }).status();
}

absl::Status Session::Cancel() const { return connection_->Cancel(); }

absl::StatusOr<Stats> Session::GetStats() const {
  const absl::StatusOr<v1::Reply> reply =
      connection_->Ask([](v1::Command& command) { command.mutable_stats(); });
  if (!reply.ok()) return reply.status();
  const v1::Usage& usage = reply->usage();
  return Stats{usage.live_bytes(), usage.live_handles(), usage.kernel_launches(),
               connection_->round_trips(), usage.daemon_live_bytes()};
}

absl::StatusOr<Tensor> Session::UploadBytes(std::string_view bytes, DType dtype, size_t count,
                                            const Dims& shape, const std::string& device,
                                            Site site) const {
  if (!HasElements(shape, count)) {
    return absl::InvalidArgumentError(absl::StrCat("Upload: shape (", absl::StrJoin(shape, ", "),
                                                   ") does not fit the ", count,
                                                   " elements given"));
  }
  const uint64_t id = connection_->ReserveHandles(1);
  Tensor result = internal::Access::Adopt(connection_, id);
  auto describe = [&](auto& message) {
    message.set_dtype(static_cast<v1::DataType>(dtype));
    message.mutable_shape()->Assign(shape.begin(), shape.end());
    message.set_device(device);
  };
  if (bytes.size() <= internal::kPieceBytes) {
    connection_->Send(site, [&](v1::Command& command) {
      v1::Call& call = *command.mutable_call();
      call.set_op("tensor");
      call.set_result(id);
      v1::Literal& literal = *call.add_args()->mutable_literal();
      describe(literal);
      literal.set_data(bytes);
    });
  } else {
    v1::Stage stage;
    stage.set_result(id);
    describe(stage);
    if (absl::Status sent = internal::Upload(*connection_, std::move(stage), bytes); !sent.ok())
      return sent;
  }
  return result;
}

}  // namespace tensord
