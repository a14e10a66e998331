#include "client/cpp/bulk.h"

#include <openssl/sha.h>

#include <string>
#include <utility>

#include "client/cpp/channel.h"

namespace tensord::internal {
namespace {

constexpr size_t kHintBytes = 64 << 10;

std::string Sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

absl::StatusOr<v1::Staged> Stage(Connection& connection, const v1::Stage& stage) {
  const absl::StatusOr<v1::Reply> reply =
      connection.Ask([&](v1::Command& command) { *command.mutable_stage() = stage; });
  if (!reply.ok()) return reply.status();
  return reply->staged();
}

absl::Status Send(Connection& connection, uint64_t handle, std::string_view bytes, size_t offset) {
  connection.CountRoundTrip();
  const auto call = connection.channel().NewCall();
  v1::UploadResponse response;
  const auto writer = connection.channel().stub().Upload(call.get(), &response);
  v1::UploadRequest request;
  request.mutable_header()->set_session(connection.session());
  request.mutable_header()->set_result(handle);
  request.mutable_header()->set_offset(static_cast<int64_t>(offset));
  for (; offset < bytes.size(); offset += kPieceBytes, request.clear_header()) {
    request.set_data(bytes.substr(offset, kPieceBytes));
    if (!writer->Write(request)) break;
  }
  writer->WritesDone();
  return FromGrpc(writer->Finish());
}

}  // namespace

absl::Status Upload(Connection& connection, v1::Stage tensor, std::string_view bytes) {
  // Over a Unix socket, hashing takes as long as sending.
  if (!connection.channel().address().starts_with("unix:"))
    tensor.set_hint(Sha256(bytes.substr(0, kHintBytes)));
  absl::StatusOr<v1::Staged> staged = Stage(connection, tensor);
  v1::Stage query;
  query.set_result(tensor.result());
  if (staged.ok() && staged->may_be_cached()) {
    query.set_digest(Sha256(bytes));
    staged = Stage(connection, query);
  }
  for (int failures = 0; staged.ok() && staged->received() < std::ssize(bytes); ++failures) {
    const int64_t before = staged->received();
    const absl::Status sent = Send(connection, tensor.result(), bytes, before);
    if (sent.ok()) break;
    if (absl::Status given_up = connection.AwaitRetry(sent, failures); !given_up.ok())
      return given_up;
    staged = Stage(connection, query);
    if (staged.ok() && staged->received() > before) failures = 0;
  }
  return staged.status();
}

absl::Status Download(Connection& connection, uint64_t handle, absl::Span<char> destination) {
  v1::DownloadRequest request;
  request.set_session(connection.session());
  request.set_tensor(handle);
  for (int failures = 0;; ++failures) {
    connection.CountRoundTrip();
    const auto call = connection.channel().NewCall();
    const auto reader = connection.channel().stub().Download(call.get(), request);
    for (v1::DownloadResponse response; reader->Read(&response); failures = 0) {
      destination.remove_prefix(response.data().copy(destination.data(), destination.size()));
      request.set_offset(request.offset() + std::ssize(response.data()));
    }
    const absl::Status status = FromGrpc(reader->Finish());
    if (status.ok()) return absl::OkStatus();
    if (absl::Status given_up = connection.AwaitRetry(status, failures); !given_up.ok())
      return given_up;
  }
}

}  // namespace tensord::internal
