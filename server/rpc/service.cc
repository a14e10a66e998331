#include "server/rpc/service.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "server/base/log.h"
#include "server/base/version.h"
#include "server/session/wire.h"
#include "tensord/v1/tensor_service.grpc.pb.h"
#include "utf8_validity.h"

namespace tensord::server {
namespace {

constexpr uint32_t kProtocolVersion = 1;

using Context = grpc::ServerContext;
using Stream = grpc::ServerReaderWriter<v1::SessionResponse, v1::SessionRequest>;

// `Base` is ActiveCall or BatchStream.
template <typename Base>
class GrpcCall : public Base {
 public:
  explicit GrpcCall(Context& call) : call_(call) {}

  bool IsGone() const override { return call_.IsCancelled(); }
  void HangUp(const absl::Status& reason) override { server::HangUp(call_, reason); }

 private:
  Context& call_;
};

class GrpcBatchStream final : public GrpcCall<BatchStream> {
 public:
  GrpcBatchStream(Context& call, Stream& stream) : GrpcCall(call), stream_(stream) {}

  bool Read(v1::SessionRequest& request) override { return stream_.Read(&request); }
  void Write(const v1::SessionResponse& response) override { stream_.Write(response); }

 private:
  Stream& stream_;
};

absl::Status Closed() { return absl::NotFoundError("the session has been closed"); }

absl::Status CheckVersions(const v1::Open& open) {
  if (open.min_version() <= kProtocolVersion && open.max_version() >= kProtocolVersion)
    return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the client speaks protocol versions ", open.min_version(), " to ",
                   open.max_version(), ", and the daemon ", kProtocolVersion, "; upgrade the ",
                   open.min_version() > kProtocolVersion ? "daemon" : "client"));
}

v1::Client Shortened(const v1::Client& client) {
  constexpr size_t kMaxText = 256;
  auto shortened = [](std::string_view text) {
    return text.substr(0, utf8_range::SpanStructurallyValid(text.substr(0, kMaxText)));
  };
  v1::Client kept;
  kept.set_host(shortened(client.host()));
  kept.set_process(client.process());
  kept.set_program(shortened(client.program()));
  return kept;
}

void AddTo(v1::UserTotals& totals, const v1::SessionSummary& session, int64_t devices) {
  totals.set_user(session.user());
  totals.set_sessions(totals.sessions() + 1);
  totals.set_asleep(totals.asleep() + (session.state() == v1::SESSION_STATE_ASLEEP));
  totals.mutable_device_bytes()->Resize(static_cast<int>(devices), 0);
  for (int d = 0; d < std::min<int64_t>(devices, session.usage().devices_size()); ++d) {
    const v1::DeviceUsage& usage = session.usage().devices(d);
    totals.set_device_bytes(d, totals.device_bytes(d) + usage.live_bytes() - usage.spilled_bytes());
    totals.set_spilled_bytes(totals.spilled_bytes() + usage.spilled_bytes());
  }
}

class TensorService final : public v1::TensorService::Service {
 public:
  TensorService(SessionRegistry& registry, const Authenticator& authenticator)
      : registry_(registry), shared_(registry.shared()), authenticator_(authenticator) {}

  grpc::Status Session(Context* call, Stream* stream) override {
    return AsUser(call, [&](const User& user) { return ServeSession(*call, *stream, user); });
  }

  grpc::Status Close(Context* call, const v1::CloseRequest* request,
                     v1::CloseResponse* /*response*/) override {
    return AsUser(
        call, [&](const User& user) { return registry_.End(request->session(), user, Closed()); });
  }

  grpc::Status Cancel(Context* call, const v1::CancelRequest* request,
                      v1::CancelResponse* /*response*/) override {
    return AsUser(call, [&](const User& user) {
      TD_ASSIGN(const std::shared_ptr<SessionLease> lease,
                registry_.Find(request->session(), user));
      ++shared_.counters.cancellations;
      lease->session().Interrupt();
      return absl::OkStatus();
    });
  }

  grpc::Status Execute(Context* call, const v1::ExecuteRequest* request,
                       v1::ExecuteResponse* response) override {
    auto run = [&](server::Session& session) {
      return session.Execute(request->commands(), *response->mutable_replies());
    };
    return AsUser(call, [&](const User& user) {
      if (!request->session().empty()) return Visit(*call, request->session(), user, run);
      TD_ASSIGN(const std::shared_ptr<SessionLease> lease,
                registry_.Open(user, /*resumable=*/false));
      GrpcCall<ActiveCall> caller(*call);
      absl::Status status = lease->Hold(caller, run);
      registry_.End(*lease, Closed());
      return status;
    });
  }

  grpc::Status Upload(Context* call, grpc::ServerReader<v1::UploadRequest>* reader,
                      v1::UploadResponse* /*response*/) override {
    return AsUser(call, [&](const User& user) {
      v1::UploadRequest request;
      if (!reader->Read(&request) || !request.has_header())
        return Invalid("an upload must begin with a header");
      const v1::UploadHeader header = request.header();
      return Visit(*call, header.session(), user, [&](server::Session& session) {
        bool first = true;
        return session.Upload(header, [&](std::string& piece) {
          if (!std::exchange(first, false) && !reader->Read(&request)) return false;
          piece = std::move(*request.mutable_data());
          return true;
        });
      });
    });
  }

  grpc::Status Download(Context* call, const v1::DownloadRequest* request,
                        grpc::ServerWriter<v1::DownloadResponse>* writer) override {
    return AsUser(call, [&](const User& user) {
      return Visit(*call, request->session(), user, [&](server::Session& session) {
        v1::DownloadResponse response;
        return session.Download(*request, [&](std::string piece) {
          response.set_data(std::move(piece));
          return writer->Write(response);
        });
      });
    });
  }

  grpc::Status ListOps(Context* call, const v1::ListOpsRequest* /*request*/,
                       v1::ListOpsResponse* response) override {
    return AsUser(call, [&](const User&) {
      for (const Op& op : AllOps()) ToWire(op, *response->add_ops());
      return absl::OkStatus();
    });
  }

  grpc::Status ListDevices(Context* call, const v1::ListDevicesRequest* /*request*/,
                           v1::ListDevicesResponse* response) override {
    return AsUser(call, [&](const User&) {
      for (Device* device : shared_.devices) ToWire(*device, *response->add_devices());
      return absl::OkStatus();
    });
  }

  grpc::Status GetStats(Context* call, const v1::GetStatsRequest* request,
                        v1::GetStatsResponse* response) override {
    return AsUser(call, [&](const User& user) {
      shared_.ReportUsage(*response->mutable_usage());
      if (request->session().empty()) return absl::OkStatus();
      TD_ASSIGN(const std::shared_ptr<SessionLease> lease,
                registry_.Find(request->session(), user));
      lease->session().ReportUsage(*response->mutable_usage());
      return absl::OkStatus();
    });
  }

  grpc::Status Inspect(Context* call, const v1::InspectRequest* /*request*/,
                       v1::InspectResponse* response) override {
    return AsUser(call, [&](const User& user) {
      response->set_release(kRelease);
      response->set_min_version(kProtocolVersion);
      response->set_max_version(kProtocolVersion);
      response->set_uptime_seconds(absl::ToDoubleSeconds(absl::Now() - started_));
      response->set_user(user.name);
      response->set_problem(registry_.refusal().message());
      response->mutable_cuda()->Assign(shared_.cuda_notes.begin(), shared_.cuda_notes.end());
      for (Device* device : shared_.devices) ToWire(*device, *response->add_devices());
      shared_.ReportUsage(*response->mutable_usage());
      std::map<std::string, v1::UserTotals> totals;
      for (v1::SessionSummary& summary : registry_.Summaries()) {
        AddTo(totals[summary.user()], summary, std::ssize(shared_.devices));
        if (MayManage(user, summary.user())) *response->add_sessions() = std::move(summary);
      }
      for (auto& [name, total] : totals) *response->add_users() = std::move(total);
      return absl::OkStatus();
    });
  }

  grpc::Status Kill(Context* call, const v1::KillRequest* request,
                    v1::KillResponse* /*response*/) override {
    return AsUser(call, [&](const User& user) {
      bool found = false;
      auto is_meant = [&](std::string_view label, const User& owner) {
        return label == request->label() && MayManage(user, owner.name) &&
               !std::exchange(found, true);
      };
      const std::string deed = absl::StrCat("killed by '", user.name, "'");
      registry_.EndIf(is_meant, absl::NotFoundError(absl::StrCat("the session was ", deed)));
      if (!found) return absl::NotFoundError("no session that this user may end has that label");
      Log(Severity::kInfo, deed, request->label());
      return absl::OkStatus();
    });
  }

 private:
  // Every method begins here.
  grpc::Status AsUser(Context* call, absl::FunctionRef<absl::Status(const User&)> body) {
    const absl::StatusOr<User> user = authenticator_.Identify(*call);
    return ToGrpc(user.ok() ? body(*user) : user.status());
  }

  bool MayManage(const User& user, std::string_view owner) const {
    return user.name == owner || shared_.IsAdmin(user.name);
  }

  absl::Status Visit(Context& call, std::string_view id, const User& user,
                     SessionLease::Body body) {
    TD_ASSIGN(const std::shared_ptr<SessionLease> lease, registry_.Find(id, user));
    GrpcCall<ActiveCall> caller(call);
    return lease->Visit(caller, body);
  }

  absl::Status ServeSession(Context& call, Stream& stream, const User& user) {
    v1::SessionRequest request;
    if (!stream.Read(&request) || !request.has_open())
      return Invalid("a session must begin with `open`");
    const v1::Open& open = request.open();
    TD_RETURN_IF_ERROR(CheckVersions(open));
    const bool resumes = !open.resume().empty();
    TD_ASSIGN(const std::shared_ptr<SessionLease> lease,
              resumes ? registry_.Find(open.resume(), user)
                      : registry_.Open(user, open.resumable(), Shortened(open.client())));
    shared_.counters.sessions_resumed += resumes;
    Log(Severity::kDebug,
        absl::StrCat(resumes ? "resumed" : "opened", " by '", user.name, "' at ", call.peer()),
        lease->label());

    GrpcBatchStream batches(call, stream);
    batches.Write(Greeting(*lease));
    const absl::Status status = lease->Serve(batches, open.confirmed());
    if (absl::IsUnavailable(status)) return status;  // It is falling asleep, and will be back.
    if (!status.ok()) Log(Severity::kWarning, status.message(), lease->label());
    if (!status.ok() || lease->duration() == absl::ZeroDuration())
      registry_.End(*lease, status.ok() ? Closed() : status);
    return status;
  }

  v1::SessionResponse Greeting(const SessionLease& lease) const {
    v1::SessionResponse response;
    v1::Opened& opened = *response.mutable_opened();
    opened.set_session(lease.id());
    opened.set_incarnation(lease.incarnation());
    opened.set_version(kProtocolVersion);
    opened.set_release(kRelease);
    opened.set_shares_memory(shared_.fd_server != nullptr);
    opened.set_lease_seconds(absl::ToDoubleSeconds(lease.duration()));
    for (Device* device : shared_.devices) ToWire(*device, *opened.add_devices());
    return response;
  }

  SessionRegistry& registry_;
  SharedResources& shared_;
  const Authenticator& authenticator_;
  const absl::Time started_ = absl::Now();
};

}  // namespace

std::unique_ptr<grpc::Service> NewTensorService(SessionRegistry& registry,
                                                const Authenticator& authenticator) {
  return std::make_unique<TensorService>(registry, authenticator);
}

}  // namespace tensord::server
