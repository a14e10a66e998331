#include "client/cpp/connection.h"

#include <atomic>
#include <thread>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "grpcpp/create_channel.h"
#include "tensord/v1/tensor_service.grpc.pb.h"

namespace tensord::internal {
namespace {

constexpr uint32_t kProtocolVersion = 1;
// A batch leaves at this size. One more command of the largest size keeps it under gRPC's limit.
constexpr size_t kBatchBytes = 64 << 10;
constexpr size_t kMaxCommandBytes = 2 << 20;
constexpr uint64_t kMaxUnacknowledged = 8;
constexpr absl::Duration kIdleTime = absl::Milliseconds(1);
constexpr absl::Duration kOpenTimeout = absl::Seconds(10);

std::shared_ptr<grpc::Channel> NewChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A daemon that stops answering is given up within 15 seconds.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 5'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 10'000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 10'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

class GrpcConnection final : public Connection {
 public:
  explicit GrpcConnection(const std::string& address)
      : address_(address),
        stub_(v1::TensorService::NewStub(NewChannel(address))),
        receiver_([this] { Receive(); }) {}

  ~GrpcConnection() override {
    call_.TryCancel();
    receiver_.join();
  }

  absl::Status AwaitOpening() {
    auto settled = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return !session_.empty() || !failure_.ok();
    };
    absl::MutexLock lock(mutex_);
    if (mutex_.AwaitWithTimeout(absl::Condition(&settled), kOpenTimeout)) return failure_;
    return absl::UnavailableError(absl::StrCat("nothing at ", address_,
                                               " answered as tensord within ",
                                               absl::FormatDuration(kOpenTimeout)));
  }

  void Send(Site site, Writer write) override {
    absl::MutexLock lock(mutex_);
    v1::Command* command = Enqueue(write);
    if (command != nullptr && command->has_call())
      command->mutable_call()->set_site(NumberOf(site));
  }

  absl::StatusOr<v1::Reply> Ask(Writer write) override {
    absl::MutexLock lock(mutex_);
    const uint64_t tag = ++last_tag_;
    if (v1::Command* command = Enqueue(write)) {
      command->set_tag(tag);
      round_trips_ += !command->has_stats();
    }
    urgent_ = true;
    auto answered = [&, this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return replies_.contains(tag) || !failure_.ok();
    };
    mutex_.Await(absl::Condition(&answered));
    auto node = replies_.extract(tag);
    if (node.empty()) return failure_;
    if (node.mapped().has_error()) return ToStatus(node.mapped().error());
    if (!late_error_.ok() && !node.mapped().has_usage()) return std::exchange(late_error_, {});
    return std::move(node.mapped());
  }

  uint64_t NumberFor(Site site) override {
    absl::MutexLock lock(mutex_);
    return NumberOf(site);
  }

  void ReportLate(const absl::Status& error) override {
    absl::MutexLock lock(mutex_);
    late_error_.Update(error);
  }

  absl::Status Upload(v1::UploadHeader header, std::string_view bytes) override {
    ++round_trips_;
    grpc::ClientContext call;
    v1::UploadResponse response;
    const auto writer = stub_->Upload(&call, &response);
    v1::UploadRequest request;
    header.set_session(session());
    *request.mutable_header() = std::move(header);
    for (size_t at = 0; at < bytes.size(); at += kPieceBytes, request.clear_header()) {
      request.set_data(bytes.substr(at, kPieceBytes));
      if (!writer->Write(request)) break;
    }
    writer->WritesDone();
    return FromGrpc(writer->Finish());
  }

  absl::Status Download(uint64_t handle, absl::Span<char> destination) override {
    ++round_trips_;
    grpc::ClientContext call;
    v1::DownloadRequest request;
    request.set_session(session());
    request.set_tensor(handle);
    const auto reader = stub_->Download(&call, request);
    for (v1::DownloadResponse response; reader->Read(&response);) {
      destination.remove_prefix(response.data().copy(destination.data(), destination.size()));
    }
    return FromGrpc(reader->Finish());
  }

  uint64_t ReserveHandles(int count) override { return next_handle_.fetch_add(count); }
  int64_t round_trips() const override { return round_trips_; }

 private:
  using Stream = grpc::ClientReaderWriter<v1::SessionRequest, v1::SessionResponse>;

  std::string session() {
    absl::MutexLock lock(mutex_);
    return session_;
  }

  // Returns null if the command cannot be sent, which the next wait reports.
  v1::Command* Enqueue(Writer write) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    auto has_room = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return pending_bytes_ < kBatchBytes || !failure_.ok();
    };
    mutex_.Await(absl::Condition(&has_room));
    if (!failure_.ok()) return nullptr;
    v1::Command* command = pending_.add_commands();
    write(*command);
    const size_t bytes = command->ByteSizeLong();
    if (bytes > kMaxCommandBytes) {
      late_error_.Update(absl::InvalidArgumentError(
          absl::StrCat(command->call().op(), ": the arguments take more than 2 MiB")));
      pending_.mutable_commands()->RemoveLast();
      return nullptr;
    }
    pending_bytes_ += bytes;
    return command;
  }

  uint64_t NumberOf(Site site) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto [entry, is_new] =
        site_numbers_.try_emplace({site.file_name(), site.line()}, sites_.size() + 1);
    if (is_new) sites_.push_back(site);
    return entry->second;
  }

  absl::Status ToStatus(const v1::Error& error) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::string message = error.message();
    if (error.site() > 0 && error.site() <= sites_.size()) {
      const Site& site = sites_[error.site() - 1];
      absl::StrAppend(&message, " (called at ", site.file_name(), ":", site.line(), ")");
    }
    return {static_cast<absl::StatusCode>(error.code()), message};
  }

  // Waits for commands, and for a reason to send them. Returns false when the stream has ended.
  bool TakeBatch(uint64_t sequence, v1::Batch& batch) {
    auto sendable = [&, this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return ended_ || (pending_bytes_ > 0 && sequence - acknowledged_ <= kMaxUnacknowledged);
    };
    auto due = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return urgent_ || pending_bytes_ >= kBatchBytes;
    };
    absl::MutexLock lock(mutex_, absl::Condition(&sendable));
    if (ended_) return false;
    mutex_.AwaitWithTimeout(absl::Condition(&due), kIdleTime);
    batch.Swap(&pending_);
    batch.set_sequence(sequence);
    pending_bytes_ = 0;
    urgent_ = false;
    return true;
  }

  void Transmit(Stream& stream) {
    v1::SessionRequest request;
    for (uint64_t sequence = 1; TakeBatch(sequence, *request.mutable_batch()); ++sequence) {
      if (!stream.Write(request)) return;
      request.mutable_batch()->Clear();
    }
  }

  void Receive() {
    const std::unique_ptr<Stream> stream = stub_->Session(&call_);
    v1::SessionRequest request;
    request.mutable_open()->set_min_version(kProtocolVersion);
    request.mutable_open()->set_max_version(kProtocolVersion);
    stream->Write(request);
    std::thread transmitter([&] { Transmit(*stream); });
    for (v1::SessionResponse response; stream->Read(&response);) {
      absl::MutexLock lock(mutex_);
      if (response.has_opened()) session_ = response.opened().session();
      if (response.has_farewell()) failure_ = ToStatus(response.farewell());
      v1::Acknowledgement& acknowledgement = *response.mutable_acknowledgement();
      if (acknowledgement.sequence() > 0 && !acknowledgement.more())
        acknowledged_ = acknowledgement.sequence();
      for (v1::Reply& reply : *acknowledgement.mutable_replies()) {
        const uint64_t tag = reply.tag();
        replies_[tag] = std::move(reply);
      }
    }
    {
      absl::MutexLock lock(mutex_);
      ended_ = true;
    }
    transmitter.join();
    const grpc::Status status = stream->Finish();
    absl::MutexLock lock(mutex_);
    if (!failure_.ok()) return;
    failure_ = absl::UnavailableError(
        absl::StrCat(session_.empty() ? "cannot connect to tensord at " : "lost the daemon at ",
                     address_, ": ", status.error_message()));
  }

  const std::string address_;
  const std::unique_ptr<v1::TensorService::Stub> stub_;
  grpc::ClientContext call_;
  std::atomic<uint64_t> next_handle_ = 1;
  std::atomic<int64_t> round_trips_ = 0;

  absl::Mutex mutex_;
  std::string session_ ABSL_GUARDED_BY(mutex_);
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  absl::Status late_error_ ABSL_GUARDED_BY(mutex_);
  v1::Batch pending_ ABSL_GUARDED_BY(mutex_);
  size_t pending_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool urgent_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t acknowledged_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t last_tag_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_map<uint64_t, v1::Reply> replies_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::pair<const void*, uint32_t>, uint64_t> site_numbers_
      ABSL_GUARDED_BY(mutex_);
  std::vector<Site> sites_ ABSL_GUARDED_BY(mutex_);

  std::thread receiver_;  // Last, as it uses all the rest.
};

}  // namespace

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(const std::string& address) {
  auto connection = std::make_shared<GrpcConnection>(address);
  if (absl::Status status = connection->AwaitOpening(); !status.ok()) return status;
  return connection;
}

}  // namespace tensord::internal
