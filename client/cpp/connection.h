// A session's command stream, which outlives a lost connection. This header includes none of
// gRPC's.
#ifndef CLIENT_CPP_CONNECTION_H_
#define CLIENT_CPP_CONNECTION_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cpp/pace.h"
#include "tensord/types.h"
#include "tensord/v1/tensor_service.pb.h"

namespace tensord::internal {

// Tensors up to this size travel in the command stream.
inline constexpr size_t kPieceBytes = 1 << 20;

class Channel;

// Thread-safe.
class Connection {
 public:
  using Writer = absl::FunctionRef<void(v1::Command&)>;

  static absl::StatusOr<std::shared_ptr<Connection>> Open(const std::string& address,
                                                          const Credentials& credentials);
  virtual ~Connection() = default;

  // Queues a command, and blocks only while the queue is full. A call is given `site`.
  virtual void Send(Site site, Writer write) = 0;
  virtual void Release(uint64_t handle) = 0;
  // Sends a command at once, and waits for its reply. An error in the reply becomes the status.
  virtual absl::StatusOr<v1::Reply> Ask(Writer write) = 0;

  // The number that identifies `site` on the wire.
  virtual uint64_t NumberFor(Site site) = 0;

  // Keeps an error that the client found for the next wait.
  virtual void ReportLate(const absl::Status& error) = 0;

  virtual absl::Status Cancel() = 0;

  // For RPCs other than the session's stream, such as Upload.
  virtual const Channel& channel() const = 0;
  virtual std::string session() = 0;
  virtual void CountRoundTrip() = 0;
  // Null if a transfer should be one call.
  virtual Pace* PaceOf(bool is_upload) = 0;
  // Waits until such a call can be made again, or returns why it should not be. `failures` counts
  // the earlier failures since the transfer last made progress.
  virtual absl::Status AwaitRetry(const absl::Status& failure, int failures) = 0;

  // Returns the first of `count` unused handles.
  virtual uint64_t ReserveHandles(int count) = 0;
  virtual int64_t round_trips() const = 0;
};

}  // namespace tensord::internal

#endif  // CLIENT_CPP_CONNECTION_H_
