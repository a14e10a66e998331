#ifndef SERVER_SERVICE_H_
#define SERVER_SERVICE_H_

#include <memory>
#include <string_view>

#include "grpcpp/impl/service_type.h"
#include "server/daemon.h"
#include "server/gate.h"

namespace tensord::server {

inline constexpr std::string_view kServiceName = "tensord.v1.TensorService";

std::unique_ptr<grpc::Service> NewTensorService(Daemon& daemon, const Gate& gate);

}  // namespace tensord::server

#endif  // SERVER_SERVICE_H_
