#include "server/rpc/authenticator.h"

#include <string_view>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "grpc/grpc.h"
#include "grpc/grpc_security_constants.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/support/server_interceptor.h"
#include "server/base/crypto.h"
#include "server/base/log.h"
#include "server/session/wire.h"

namespace tensord::server {
namespace {

using grpc::experimental::InterceptionHookPoints;
using grpc::experimental::Interceptor;
using grpc::experimental::InterceptorBatchMethods;
using grpc::experimental::ServerInterceptorFactoryInterface;
using grpc::experimental::ServerRpcInfo;

// Renewed certificates are taken up without a restart.
constexpr unsigned kRereadSeconds = 60;

// gRPC's reflection service has no hook of its own for checking the caller.
class Guard final : public Interceptor {
 public:
  Guard(const Authenticator& authenticator, grpc::ServerContextBase& call)
      : authenticator_(authenticator), call_(call) {}

  void Intercept(InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(InterceptionHookPoints::POST_RECV_INITIAL_METADATA)) {
      if (const absl::Status known = authenticator_.Identify(call_).status(); !known.ok())
        HangUp(call_, known);
    }
    batch->Proceed();
  }

 private:
  const Authenticator& authenticator_;
  grpc::ServerContextBase& call_;
};

class GuardFactory final : public ServerInterceptorFactoryInterface {
 public:
  explicit GuardFactory(const Authenticator& authenticator) : authenticator_(authenticator) {}

  // Our own service asks the authenticator itself, as it needs to know the user.
  Interceptor* CreateServerInterceptor(ServerRpcInfo* info) override {
    const std::string_view method = info->method() != nullptr ? info->method() : "";
    if (method.starts_with("/tensord.v1.") || method.starts_with("/grpc.health.v1."))
      return nullptr;
    return new Guard(authenticator_, *info->server_context());
  }

 private:
  const Authenticator& authenticator_;
};

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> CredentialsFor(const Security& security) {
  if (security.certificate.empty()) return grpc::InsecureServerCredentials();
  const bool is_mutual = !security.client_ca.empty();
  TD_RETURN_IF_ERROR(CheckTlsFiles(security.certificate, security.key, security.client_ca));
  const auto files = std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
      security.key, security.certificate, security.client_ca, kRereadSeconds);
  grpc::experimental::TlsServerCredentialsOptions options(files);
  options.watch_identity_key_cert_pairs();
  if (is_mutual) {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

absl::StatusOr<User> NameInCertificate(const grpc::ServerContextBase& call) {
  const std::vector<grpc::string_ref> names =
      call.auth_context()->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
  if (names.empty() || names[0].empty())
    return absl::UnauthenticatedError("the client's certificate has no common name");
  return User{std::string(names[0].begin(), names[0].end())};
}

std::string_view Authorization(const grpc::ServerContextBase& call) {
  const auto header = call.client_metadata().find("authorization");
  if (header == call.client_metadata().end()) return "";
  return {header->second.data(), header->second.size()};
}

}  // namespace

grpc::Status ToGrpc(const absl::Status& status) {
  v1::Error error;
  ToWire(status, error);
  return {static_cast<grpc::StatusCode>(error.code()), error.message()};
}

// TryCancel would not say why, and writing a message could block on a client that does not read.
void HangUp(grpc::ServerContextBase& call, const absl::Status& reason) {
  grpc_call_cancel_with_status(call.c_call(), static_cast<grpc_status_code>(reason.code()),
                               ToGrpc(reason).error_message().c_str(), nullptr);
}

absl::Status Authenticator::Install(grpc::ServerBuilder& builder, const std::string& address,
                                    int& port) const {
  TD_ASSIGN(const auto credentials, CredentialsFor(security_));
  builder.AddListeningPort(address, credentials, &port);
  if (security_.tokens != nullptr) {
    std::vector<std::unique_ptr<ServerInterceptorFactoryInterface>> factories;
    factories.push_back(std::make_unique<GuardFactory>(*this));
    builder.experimental().SetInterceptorCreators(std::move(factories));
  }
  return absl::OkStatus();
}

absl::StatusOr<User> Authenticator::Identify(const grpc::ServerContextBase& call) const {
  absl::StatusOr<User> user = security_.tokens != nullptr
                                  ? security_.tokens->Identify(Authorization(call))
                              : security_.client_ca.empty() ? User()
                                                            : NameInCertificate(call);
  if (!user.ok()) {
    ++counters_.unauthenticated_calls;
    Log(Severity::kDebug, absl::StrCat("refused ", call.peer(), ": ", user.status().message()));
  }
  return user;
}

}  // namespace tensord::server
