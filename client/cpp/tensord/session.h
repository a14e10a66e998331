#ifndef CLIENT_CPP_TENSORD_SESSION_H_
#define CLIENT_CPP_TENSORD_SESSION_H_

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tensord/program.h"
#include "tensord/tensor.h"
#include "tensord/types.h"

namespace tensord {

namespace internal {
class Connection;
}  // namespace internal

using TensorMap = std::map<std::string, Tensor>;

// A session with a daemon. It stays open while a copy of it, or one of its tensors, lives, and
// reconnects by itself. Any thread may use it.
class Session {
 public:
  // `address` is HOST:PORT or unix:PATH. Without one, $TENSORD_ADDRESS is used, or 127.0.0.1:7460.
  // TLS is used with a `ca` or a `cert`, or if the address is tls://HOST:PORT.
  static absl::StatusOr<Session> Connect(std::string address = "", Credentials credentials = {});

  // Copies elements, in row-major order, to a new tensor. They may change once this returns.
  template <Element T>
  absl::StatusOr<Tensor> Upload(absl::Span<const T> elements, const Dims& shape,
                                const std::string& device = "cpu",
                                Site site = Site::current()) const {
    const std::string_view bytes(reinterpret_cast<const char*>(elements.data()),
                                 elements.size() * sizeof(T));
    return UploadBytes(bytes, kDTypeOf<T>, elements.size(), shape, device, site);
  }

  // Like tensord::Call, for an op that takes no tensor.
  Tensor Call(std::string_view op, std::initializer_list<Argument> args,
              Site site = Site::current()) const;

  // Registers the ops that `body` calls on this thread, without running them. It is given `inputs`
  // tensors that stand for the arguments. Other tensors that it uses are held by reference.
  absl::StatusOr<Program> Define(int inputs, Program::Body body) const;

  void ManualSeed(int64_t seed, Site site = Site::current()) const;

  // With true, GPUs may multiply float32 matrices in TF32.
  void AllowTf32(bool allowed, Site site = Site::current()) const;

  // Returns once every tensor is computed.
  absl::Status Synchronize() const;
  // Abandons unfinished work. Tensors that it was to write hold an error, and the others stay good.
  absl::Status Cancel() const;
  absl::StatusOr<Stats> GetStats() const;

  // Keeps a copy in the daemon when the session has ended, in place of this user's earlier one.
  absl::Status Publish(std::string_view name, const Tensor& tensor,
                       Audience audience = Audience::kOwner) const;
  absl::Status Publish(std::string_view name, const TensorMap& tensors,
                       Audience audience = Audience::kOwner) const;
  // The results are read-only, and nothing is copied.
  absl::StatusOr<Tensor> Lookup(std::string_view name) const;
  absl::StatusOr<TensorMap> LookupMap(std::string_view name) const;
  absl::StatusOr<std::vector<std::string>> Published() const;
  absl::Status Unpublish(std::string_view name) const;

 private:
  friend class Group;
  explicit Session(std::shared_ptr<internal::Connection> connection)
      : connection_(std::move(connection)) {}

  absl::StatusOr<Tensor> UploadBytes(std::string_view bytes, DType dtype, size_t count,
                                     const Dims& shape, const std::string& device, Site site) const;

  std::shared_ptr<internal::Connection> connection_;
};

}  // namespace tensord

#endif  // CLIENT_CPP_TENSORD_SESSION_H_
