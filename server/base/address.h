#ifndef SERVER_BASE_ADDRESS_H_
#define SERVER_BASE_ADDRESS_H_

#include <optional>
#include <string_view>

#include "absl/status/status.h"

namespace tensord::server {

// The PATH of unix:PATH.
std::optional<std::string_view> SocketPathOf(std::string_view address);

// Checks that the daemon can listen on HOST:PORT or unix:PATH. If other machines could connect to
// that, the result is `if_remote`.
//
// gRPC alone would not do: it takes over the socket file of a running daemon, is content to bind
// some of a host's addresses, and does not say why binding failed.
absl::Status CheckListenAddress(std::string_view address, const absl::Status& if_remote);

}  // namespace tensord::server

#endif  // SERVER_BASE_ADDRESS_H_
