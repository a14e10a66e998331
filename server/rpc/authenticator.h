#ifndef SERVER_RPC_AUTHENTICATOR_H_
#define SERVER_RPC_AUTHENTICATOR_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_context.h"
#include "server/auth/tokens.h"
#include "server/base/counters.h"
#include "server/rpc/server.h"

namespace tensord::server {

grpc::Status ToGrpc(const absl::Status& status);
// Ends a call from any thread.
void HangUp(grpc::ServerContextBase& call, const absl::Status& reason);

// Authenticates calls. Thread-safe.
class Authenticator {
 public:
  Authenticator(const Security& security, Counters& counters)
      : security_(security), counters_(counters) {}

  // Adds the port, with TLS if there is a certificate. Also guards gRPC's own services but health.
  absl::Status Install(grpc::ServerBuilder& builder, const std::string& address, int& port) const;
  absl::StatusOr<User> Identify(const grpc::ServerContextBase& call) const;

 private:
  const Security security_;
  Counters& counters_;
};

}  // namespace tensord::server

#endif  // SERVER_RPC_AUTHENTICATOR_H_
