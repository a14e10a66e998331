// Turns the arguments of a call into a command, and its results into tensors.
#ifndef CLIENT_CPP_CALL_H_
#define CLIENT_CPP_CALL_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/cpp/connection.h"
#include "tensord/tensor.h"

namespace tensord::internal {

// Releases a tensor in the daemon when it goes.
struct Handle {
  Handle(std::shared_ptr<Connection> connection, uint64_t id)
      : connection(std::move(connection)), id(id) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  const std::shared_ptr<Connection> connection;
  const uint64_t id;
};

struct Access {
  static Tensor Adopt(std::shared_ptr<Connection> connection, uint64_t id);
  static Tensor Failed(absl::Status error);
  static absl::StatusOr<const Handle*> HandleOf(const Tensor& tensor);
};

// Sends a call that has `results.size()` results. `connection` may be null if an argument is a
// tensor.
void Invoke(std::shared_ptr<Connection> connection, std::string_view op,
            std::initializer_list<Argument> args, Site site, absl::Span<Tensor> results);

absl::StatusOr<std::vector<Tensor>> InvokeAndCount(std::string_view op,
                                                   std::initializer_list<Argument> args);

}  // namespace tensord::internal

#endif  // CLIENT_CPP_CALL_H_
