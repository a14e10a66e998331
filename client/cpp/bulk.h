// Moves large tensors in calls of their own, which go on from where a lost connection left them.
#ifndef CLIENT_CPP_BULK_H_
#define CLIENT_CPP_BULK_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "client/cpp/connection.h"

namespace tensord::internal {

// `tensor` has a new handle, a dtype, a shape and a device.
absl::Status Upload(Connection& connection, v1::Stage tensor, std::string_view bytes);
absl::Status Download(Connection& connection, uint64_t handle, absl::Span<char> destination);

}  // namespace tensord::internal

#endif  // CLIENT_CPP_BULK_H_
