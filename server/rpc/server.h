// The gRPC face of the daemon. This header keeps gRPC's own, which are slow to compile, to itself.
#ifndef SERVER_RPC_SERVER_H_
#define SERVER_RPC_SERVER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/auth/tokens.h"
#include "server/session/session_registry.h"

namespace tensord::server {

// All of it is optional. The first three are the paths of PEM files.
struct Security {
  std::string certificate, key, client_ca;
  const Tokens* tokens = nullptr;
};

// Serves until it is destroyed.
class Server {
 public:
  virtual ~Server() = default;

  // With the port filled in, if 0 was asked for.
  virtual const std::string& address() const = 0;
  // Makes the health service answer NOT_SERVING.
  virtual void StopServing() = 0;
};

// Offers tensord.v1.TensorService, with gRPC's health and reflection services.
absl::StatusOr<std::unique_ptr<Server>> Serve(SessionRegistry& registry, const std::string& address,
                                              const Security& security);

// Offers the health service alone, without TLS, which the probes of Kubernetes do not speak.
absl::StatusOr<std::unique_ptr<Server>> ServeHealth(const std::string& address);
// Asks such a service, which spares a container image a second program.
absl::Status ProbeHealth(const std::string& address);

}  // namespace tensord::server

#endif  // SERVER_RPC_SERVER_H_
