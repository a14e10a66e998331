// The gRPC face of the daemon. This header keeps gRPC's own, which are slow to compile, to itself.
#ifndef SERVER_SERVICE_H_
#define SERVER_SERVICE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/daemon.h"

namespace tensord::server {

// Serves until it is destroyed, which ends all sessions.
class Server {
 public:
  virtual ~Server() = default;

  // With the port filled in, if 0 was asked for.
  virtual const std::string& address() const = 0;
  // Makes the health service answer NOT_SERVING.
  virtual void StopServing() = 0;
};

// Offers tensord.v1.TensorService, with gRPC's health and reflection services.
absl::StatusOr<std::unique_ptr<Server>> Serve(Daemon& daemon, const std::string& address);

}  // namespace tensord::server

#endif  // SERVER_SERVICE_H_
