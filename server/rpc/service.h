#ifndef SERVER_RPC_SERVICE_H_
#define SERVER_RPC_SERVICE_H_

#include <memory>
#include <string_view>

#include "grpcpp/impl/service_type.h"
#include "server/rpc/authenticator.h"
#include "server/session/session_registry.h"

namespace tensord::server {

inline constexpr std::string_view kServiceName = "tensord.v1.TensorService";

std::unique_ptr<grpc::Service> NewTensorService(SessionRegistry& registry,
                                                const Authenticator& authenticator);

}  // namespace tensord::server

#endif  // SERVER_RPC_SERVICE_H_
