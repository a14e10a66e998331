// Translates between the engine's values and the wire's messages.
#ifndef SERVER_SESSION_WIRE_H_
#define SERVER_SESSION_WIRE_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/ops/op.h"
#include "tensord/v1/tensor_service.pb.h"

namespace tensord::server {

using Commands = google::protobuf::RepeatedPtrField<v1::Command>;
using Replies = google::protobuf::RepeatedPtrField<v1::Reply>;

absl::StatusOr<DType> FromWire(v1::DataType dtype);
v1::DataType ToWire(DType dtype);

// Uploads a tensor given in place.
absl::StatusOr<Tensor> FromWire(Context& context, const v1::Literal& literal);
// `bytes` are the tensor's elements. Unless `raw`, they are spelled out as numbers.
void ToWire(const Tensor& tensor, std::string bytes, bool raw, v1::Literal& literal);

// `first` is the call's first argument if that is a tensor, and else None.
void Describe(const Tensor& result, const Tensor& first, v1::Description& description);

void ToWire(const absl::Status& status, v1::Error& error);
void ToWire(const Profiler& profiler, v1::Timeline& timeline);
void ToWire(const Op& op, v1::Op& message);
void ToWire(Device& device, v1::Device& message);

}  // namespace tensord::server

#endif  // SERVER_SESSION_WIRE_H_
