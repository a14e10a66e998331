#include "server/rpc/server.h"

#include <algorithm>
#include <chrono>
#include <future>

#include "absl/base/no_destructor.h"
#include "grpc/health/v1/health.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/generic/callback_generic_service.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server.h"
#include "server/rpc/authenticator.h"
#include "server/rpc/service.h"

namespace tensord::server {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

// Clients ping every 5 seconds, and gRPC hangs up on those that ping more often than this.
constexpr int kMinClientPingMs = 1'000;
// Each call has a thread.
constexpr int64_t kCallsPerSession = 4, kSpareCalls = 512;
constexpr int kWindowBytes = 16 << 20, kFrameBytes = 4 << 20;
constexpr int kHealthRequestBytes = 1024;
constexpr std::chrono::seconds kProbeTimeout(5);

// Reflection is for those who have authenticated.
class WithoutPlugins final : public grpc::ServerBuilderOption {
 public:
  void UpdateArguments(grpc::ChannelArguments* /*arguments*/) override {}
  void UpdatePlugins(std::vector<std::unique_ptr<grpc::ServerBuilderPlugin>>* plugins) override {
    plugins->clear();
  }
};

class GrpcServer : public Server {
 public:
  ~GrpcServer() override { Shut(); }

  absl::Status Start(grpc::ServerBuilder& builder, const std::string& address, const int& port) {
    grpc::EnableDefaultHealthCheckService(true);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    server_ = builder.BuildAndStart();
    if (!server_) return absl::UnavailableError("the address could not be bound");
    server_->GetHealthCheckService()->SetServingStatus(std::string(kServiceName), true);
    address_ = address.starts_with("unix:")
                   ? address
                   : absl::StrCat(address.substr(0, address.rfind(':')), ":", port);
    return absl::OkStatus();
  }

  void StopServing() final { server_->GetHealthCheckService()->Shutdown(); }
  const std::string& address() const final { return address_; }

 protected:
  // The sessions have been ended, so only short calls are left.
  void Shut() {
    if (!server_) return;
    StopServing();
    server_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
    server_ = nullptr;
  }

 private:
  std::string address_;
  std::unique_ptr<grpc::Server> server_;
};

struct TensorServer final : GrpcServer {
  TensorServer(SessionRegistry& registry, const Security& security)
      : authenticator(security, registry.shared().counters),
        service(NewTensorService(registry, authenticator)) {}
  ~TensorServer() override { Shut(); }

  const Authenticator authenticator;
  const std::unique_ptr<grpc::Service> service;
};

void ApplyLimits(const Limits& limits, grpc::ServerBuilder& builder) {
  // gRPC answers pings for an idle client, so these keep its lease. A silent connection counts as
  // lost after two such spans.
  const auto ping_ms = static_cast<int>(
      std::clamp<int64_t>(absl::ToInt64Milliseconds(limits.lease / 6), 1'000, 20'000));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, ping_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, ping_ms);
  builder.AddChannelArgument("grpc.http2.ping_timeout_ms", ping_ms);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kMinClientPingMs);
  // Left to itself, gRPC may hold hundreds of MiB of a call that is being read slowly.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kFrameBytes);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(
      static_cast<int>(limits.sessions * kCallsPerSession + kSpareCalls)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Serve(SessionRegistry& registry, const std::string& address,
                                              const Security& security) {
  auto server = std::make_unique<TensorServer>(registry, security);
  // This affects the builders that are made from now on.
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  int port = 0;
  TD_RETURN_IF_ERROR(server->authenticator.Install(builder, address, port));
  ApplyLimits(registry.shared().limits, builder);
  builder.RegisterService(server->service.get());
  TD_RETURN_IF_ERROR(server->Start(builder, address, port));
  return server;
}

absl::StatusOr<std::unique_ptr<Server>> ServeHealth(const std::string& address) {
  auto server = std::make_unique<GrpcServer>();
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  builder.SetOption(std::make_unique<WithoutPlugins>());
  builder.SetMaxReceiveMessageSize(kHealthRequestBytes);
  // gRPC starts no server that has nothing else to do.
  static absl::NoDestructor<grpc::CallbackGenericService> unimplemented;
  builder.RegisterCallbackGenericService(unimplemented.get());
  TD_RETURN_IF_ERROR(server->Start(builder, address, port));
  return server;
}

absl::Status ProbeHealth(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  grpc::ClientContext call;
  call.set_deadline(std::chrono::system_clock::now() + kProbeTimeout);
  HealthCheckResponse response;
  grpc::TemplatedGenericStub<HealthCheckRequest, HealthCheckResponse> stub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  const HealthCheckRequest request;
  std::promise<grpc::Status> answered;
  stub.UnaryCall(&call, "/grpc.health.v1.Health/Check", {}, &request, &response,
                 [&](const grpc::Status& status) { answered.set_value(status); });
  const grpc::Status status = answered.get_future().get();
  if (!status.ok()) return absl::UnavailableError(status.error_message());
  if (response.status() == HealthCheckResponse::SERVING) return absl::OkStatus();
  return absl::UnavailableError("the daemon is stopping");
}

}  // namespace tensord::server
