// Turns the arguments of a call into a command, and its results into tensors.
#ifndef CLIENT_CPP_CALL_H_
#define CLIENT_CPP_CALL_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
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

// While one lives, this thread's calls are kept in it, and not sent.
class Recording {
 public:
  explicit Recording(std::shared_ptr<Connection> connection);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  // Tensors that stand for values of the program.
  void NewValues(absl::Span<Tensor> values);
  // Returns the tensor's handle. One from outside is captured, to be a further input.
  uint64_t Use(const Tensor& tensor);

  const std::shared_ptr<Connection> connection;
  std::vector<v1::Command> commands;
  std::vector<Tensor> captured;
  absl::Status status;

 private:
  Recording* const outer_;
  absl::flat_hash_set<uint64_t> known_;
};

// Refuses to wait for a result while calls are only recorded.
absl::Status CheckNotRecording();

// Sends a call that has `results.size()` results. `connection` may be null if an argument is a
// tensor.
void Invoke(std::shared_ptr<Connection> connection, std::string_view op,
            std::initializer_list<Argument> args, Site site, absl::Span<Tensor> results);

absl::StatusOr<std::vector<Tensor>> InvokeAndCount(std::string_view op,
                                                   std::initializer_list<Argument> args);

}  // namespace tensord::internal

#endif  // CLIENT_CPP_CALL_H_
