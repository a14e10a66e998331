#include "server/service.h"

#include <chrono>
#include <functional>
#include <utility>
#include <vector>

#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/health_check_service_interface.h"
#include "server/wire.h"
#include "spdlog/spdlog.h"
#include "tensord/v1/tensor_service.grpc.pb.h"

namespace tensord::server {
namespace {

constexpr uint32_t kProtocolVersion = 1;
constexpr size_t kArenaBytes = 256 << 10;
// A client that vanished without closing its connection is given up after two of these.
constexpr int kKeepaliveMs = 20'000;
// Clients ping every 5 seconds, and gRPC hangs up on those that ping more often than this.
constexpr int kMinClientPingMs = 1'000;

grpc::Status ToGrpc(const absl::Status& status) {
  v1::Error error;
  ToWire(status, error);
  return {static_cast<grpc::StatusCode>(error.code()), error.message()};
}

using Stream = grpc::ServerReaderWriter<v1::SessionResponse, v1::SessionRequest>;

// Lets the housekeeper's farewell share a stream with the session's own thread.
class Outbox {
 public:
  explicit Outbox(Stream& stream) : stream_(stream) {}

  bool Send(const v1::SessionResponse& response) {
    absl::MutexLock lock(mutex_);
    return stream_.Write(response);
  }

  void SendFarewell(const absl::Status& reason) {
    v1::SessionResponse response;
    ToWire(reason, *response.mutable_farewell());
    Send(response);
  }

 private:
  absl::Mutex mutex_;
  Stream& stream_;
};

class TensorService final : public v1::TensorService::Service {
 public:
  explicit TensorService(Daemon& daemon) : daemon_(daemon) {}

  grpc::Status Session(grpc::ServerContext* call, Stream* stream) override {
    v1::SessionRequest request;
    if (!stream->Read(&request) || !request.has_open())
      return ToGrpc(Invalid("a session must begin with `open`"));
    const v1::Open& open = request.open();
    if (open.min_version() > kProtocolVersion || open.max_version() < kProtocolVersion) {
      return ToGrpc(absl::FailedPreconditionError(
          absl::StrCat("the client speaks protocol versions ", open.min_version(), " to ",
                       open.max_version(), ", and the daemon ", kProtocolVersion)));
    }
    if (const absl::Status health = daemon_.health(); !health.ok()) return ToGrpc(health);
    Outbox outbox(*stream);
    const Daemon::Tenancy tenancy(
        daemon_, [call] { return call->IsCancelled(); },
        [&](const absl::Status& reason) { outbox.SendFarewell(reason); });
    v1::SessionResponse response;
    v1::Opened& opened = *response.mutable_opened();
    opened.set_session(tenancy.id());
    opened.set_version(kProtocolVersion);
    opened.set_shares_memory(daemon_.shares_memory());
    for (Device* device : daemon_.devices()) ToWire(*device, *opened.add_devices());
    outbox.Send(response);

    // The whole id would let a reader of the log use the session.
    const std::string label = tenancy.id().substr(0, 8);
    spdlog::debug("session {} opened by {}", label, call->peer());
    const absl::Status status = RunBatches(tenancy.session(), *stream, outbox);
    if (!status.ok()) spdlog::warn("session {} broke the protocol: {}", label, status.message());
    spdlog::debug("session {} closed", label);
    return ToGrpc(status);
  }

  grpc::Status Execute(grpc::ServerContext* call, const v1::ExecuteRequest* request,
                       v1::ExecuteResponse* response) override {
    auto run = [&](server::Session& session) {
      return session.Execute(request->commands(), usage_, *response->mutable_replies());
    };
    if (!request->session().empty()) return WithSession(request->session(), run);
    return ToGrpc(run(Daemon::Tenancy(daemon_, [call] { return call->IsCancelled(); }).session()));
  }

  grpc::Status Upload(grpc::ServerContext* /*call*/, grpc::ServerReader<v1::UploadRequest>* reader,
                      v1::UploadResponse* /*response*/) override {
    v1::UploadRequest request;
    if (!reader->Read(&request) || !request.has_header())
      return ToGrpc(Invalid("an upload must begin with a header"));
    const v1::UploadHeader header = request.header();
    return WithSession(header.session(), [&](server::Session& session) {
      bool first = true;
      return session.Upload(header, [&](std::string& piece) {
        if (!std::exchange(first, false) && !reader->Read(&request)) return false;
        piece = std::move(*request.mutable_data());
        return true;
      });
    });
  }

  grpc::Status Download(grpc::ServerContext* /*call*/, const v1::DownloadRequest* request,
                        grpc::ServerWriter<v1::DownloadResponse>* writer) override {
    return WithSession(request->session(), [&](server::Session& session) {
      v1::DownloadResponse response;
      return session.Download(request->tensor(), [&](std::string piece) {
        response.set_data(std::move(piece));
        return writer->Write(response);
      });
    });
  }

  grpc::Status ListOps(grpc::ServerContext* /*call*/, const v1::ListOpsRequest* /*request*/,
                       v1::ListOpsResponse* response) override {
    for (const Op& op : AllOps()) ToWire(op, *response->add_ops());
    return grpc::Status::OK;
  }

  grpc::Status ListDevices(grpc::ServerContext* /*call*/, const v1::ListDevicesRequest* /*request*/,
                           v1::ListDevicesResponse* response) override {
    for (Device* device : daemon_.devices()) ToWire(*device, *response->add_devices());
    return grpc::Status::OK;
  }

  grpc::Status GetStats(grpc::ServerContext* /*call*/, const v1::GetStatsRequest* request,
                        v1::GetStatsResponse* response) override {
    daemon_.ReportUsage(*response->mutable_usage());
    if (request->session().empty()) return grpc::Status::OK;
    return WithSession(request->session(), [&](server::Session& session) {
      session.ReportUsage(*response->mutable_usage());
      return absl::OkStatus();
    });
  }

 private:
  grpc::Status WithSession(std::string_view id,
                           absl::FunctionRef<absl::Status(server::Session&)> body) {
    const absl::StatusOr<std::shared_ptr<server::Session>> session = daemon_.FindSession(id);
    return ToGrpc(session.ok() ? body(**session) : session.status());
  }

  absl::Status RunBatches(server::Session& session, Stream& stream, Outbox& outbox) {
    // A batch is thousands of small messages. In an arena they cost no calls to the allocator.
    std::vector<char> block(kArenaBytes);
    google::protobuf::Arena arena(block.data(), block.size());
    for (uint64_t sequence = 1;; ++sequence, arena.Reset()) {
      auto& request = *google::protobuf::Arena::Create<v1::SessionRequest>(&arena);
      if (!stream.Read(&request)) return absl::OkStatus();
      const v1::Batch& batch = request.batch();
      if (batch.sequence() != sequence)
        return Invalid("expected batch ", sequence, ", and got ", batch.sequence());
      int next = 0;
      do {
        v1::SessionResponse response;
        v1::Acknowledgement& acknowledgement = *response.mutable_acknowledgement();
        next = session.Run(batch.commands(), next, usage_, *acknowledgement.mutable_replies());
        acknowledgement.set_sequence(sequence);
        acknowledgement.set_more(next < batch.commands_size());
        if (!outbox.Send(response)) return absl::OkStatus();
      } while (next < batch.commands_size());
    }
  }

  Daemon& daemon_;
  const std::function<void(v1::Usage&)> usage_ = std::bind_front(&Daemon::ReportUsage, &daemon_);
};

class GrpcServer final : public Server {
 public:
  GrpcServer(Daemon& daemon, const std::string& address) : service_(daemon), address_(address) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMs);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kMinClientPingMs);
    builder.RegisterService(&service_);
    server_ = builder.BuildAndStart();
    if (!server_) return;
    server_->GetHealthCheckService()->SetServingStatus(v1::TensorService::service_full_name(),
                                                       true);
    if (!address.starts_with("unix:"))
      address_ = absl::StrCat(address.substr(0, address.rfind(':')), ":", port);
  }

  // Sessions never end by themselves, so only short calls get a moment to finish.
  ~GrpcServer() override {
    if (!server_) return;
    StopServing();
    server_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
  }

  void StopServing() override { server_->GetHealthCheckService()->Shutdown(); }
  bool started() const { return server_ != nullptr; }
  const std::string& address() const override { return address_; }

 private:
  TensorService service_;
  std::string address_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Serve(Daemon& daemon, const std::string& address) {
  auto server = std::make_unique<GrpcServer>(daemon, address);
  if (!server->started()) return absl::UnavailableError("the address could not be bound");
  return server;
}

}  // namespace tensord::server
