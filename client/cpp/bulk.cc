#include "client/cpp/bulk.h"

#include <openssl/sha.h>

#include <string>
#include <utility>

#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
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

// One call of Upload. Unlike a blocking writer, it hears a proxy's refusal while a write is stuck.
class PartWriter final : public grpc::ClientWriteReactor<v1::UploadRequest> {
 public:
  PartWriter(v1::UploadHeader header, std::string_view bytes) : rest_(bytes) {
    *request_.mutable_header() = std::move(header);
  }

  absl::Status Run(const Channel& channel) {
    const auto call = channel.NewCall();
    v1::UploadResponse response;
    channel.stub().async()->Upload(call.get(), &response, this);
    WriteNext();
    StartCall();
    done_.WaitForNotification();
    return status_;
  }

 private:
  void WriteNext() {
    request_.set_data(rest_.substr(0, kPieceBytes));
    rest_.remove_prefix(request_.data().size());
    rest_.empty() ? StartWriteLast(&request_, {}) : StartWrite(&request_);
  }

  void OnWriteDone(bool ok) override {
    request_.clear_header();
    if (ok && !rest_.empty()) WriteNext();
  }

  void OnDone(const grpc::Status& status) override {
    status_ = FromGrpc(status);
    done_.Notify();
  }

  std::string_view rest_;
  v1::UploadRequest request_;
  absl::Status status_;
  absl::Notification done_;
};

// Sends as much as the pace allows, and moves `offset` past that.
absl::Status SendPart(Connection& connection, uint64_t handle, std::string_view bytes,
                      size_t& offset) {
  connection.CountRoundTrip();
  Pace* const pace = connection.PaceOf(/*is_upload=*/true);
  const absl::Time start = absl::Now();
  const std::string_view part =
      bytes.substr(offset, pace != nullptr ? pace->bytes() : bytes.size());
  v1::UploadHeader header;
  header.set_session(connection.session());
  header.set_result(handle);
  header.set_offset(static_cast<int64_t>(offset));
  offset += part.size();
  header.set_more(offset < bytes.size());
  absl::Status status = PartWriter(std::move(header), part).Run(connection.channel());
  if (pace != nullptr)
    status.ok() ? pace->Note(std::ssize(part), absl::Now() - start) : pace->NoteOutage();
  return status;
}

absl::Status Send(Connection& connection, uint64_t handle, std::string_view bytes, size_t offset) {
  absl::Status status;
  while (status.ok() && offset < bytes.size()) status = SendPart(connection, handle, bytes, offset);
  return status;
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
  Pace* const pace = connection.PaceOf(/*is_upload=*/false);
  for (int failures = 0;;) {
    connection.CountRoundTrip();
    const absl::Time start = absl::Now();
    const int64_t first = request.offset();
    if (pace != nullptr) request.set_limit(pace->bytes());
    const auto call = connection.channel().NewCall();
    const auto reader = connection.channel().stub().Download(call.get(), request);
    for (v1::DownloadResponse response; reader->Read(&response); failures = 0) {
      destination.remove_prefix(response.data().copy(destination.data(), destination.size()));
      request.set_offset(request.offset() + std::ssize(response.data()));
    }
    const absl::Status status = FromGrpc(reader->Finish());
    const int64_t moved = request.offset() - first;
    if (pace != nullptr) status.ok() ? pace->Note(moved, absl::Now() - start) : pace->NoteOutage();
    if (status.ok() && (destination.empty() || moved == 0)) return absl::OkStatus();
    if (status.ok()) continue;
    if (absl::Status given_up = connection.AwaitRetry(status, failures++); !given_up.ok())
      return given_up;
  }
}

}  // namespace tensord::internal
