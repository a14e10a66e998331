// The gRPC channel to a daemon, with the credentials that go with each call.
#ifndef CLIENT_CPP_CHANNEL_H_
#define CLIENT_CPP_CHANNEL_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tensord/types.h"
#include "tensord/v1/tensor_service.grpc.pb.h"

namespace tensord::internal {

absl::Status FromGrpc(const grpc::Status& status);

// Whether a lost connection could be the cause, so that another attempt may succeed.
bool IsOutage(const absl::Status& status);

// Thread-safe.
class Channel {
 public:
  static absl::StatusOr<Channel> To(const std::string& address, const Credentials& credentials);

  const std::string& address() const { return address_; }
  v1::TensorService::Stub& stub() const { return *stub_; }

  std::unique_ptr<grpc::ClientContext> NewCall(
      absl::Duration timeout = absl::InfiniteDuration()) const;
  bool AwaitConnection(absl::Duration timeout) const;

 private:
  std::string address_;
  std::string token_;
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<v1::TensorService::Stub> stub_;
};

}  // namespace tensord::internal

#endif  // CLIENT_CPP_CHANNEL_H_
