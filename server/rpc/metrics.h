#ifndef SERVER_RPC_METRICS_H_
#define SERVER_RPC_METRICS_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/verify/route_guard.h"
#include "server/session/session_registry.h"

namespace tensord::server {

// Answers Prometheus at /metrics, until it is destroyed.
class MetricsServer {
 public:
  static absl::StatusOr<std::unique_ptr<MetricsServer>> Start(const SessionRegistry& registry,
                                                              const verify::RouteGuard& guard,
                                                              const std::string& address);
  virtual ~MetricsServer() = default;

  virtual int port() const = 0;
};

}  // namespace tensord::server

#endif  // SERVER_RPC_METRICS_H_
