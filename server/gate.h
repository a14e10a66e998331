#ifndef SERVER_GATE_H_
#define SERVER_GATE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_context.h"
#include "server/counters.h"
#include "server/server.h"
#include "server/tokens.h"

namespace tensord::server {

grpc::Status ToGrpc(const absl::Status& status);
// Ends a call from any thread.
void HangUp(grpc::ServerContextBase& call, const absl::Status& reason);

// Decides who may call, and who they are. Thread-safe.
class Gate {
 public:
  Gate(const Security& security, Counters& counters) : security_(security), counters_(counters) {}

  // Adds the port, with TLS if there is a certificate. Also guards gRPC's own services but health.
  absl::Status Install(grpc::ServerBuilder& builder, const std::string& address, int& port) const;
  absl::StatusOr<User> Identify(const grpc::ServerContextBase& call) const;
  // Whether `user` may list and end the sessions of `other`.
  bool Oversees(const User& user, const User& other) const;

 private:
  const Security security_;
  Counters& counters_;
};

}  // namespace tensord::server

#endif  // SERVER_GATE_H_
