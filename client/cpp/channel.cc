#include "client/cpp/channel.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "grpcpp/create_channel.h"

namespace tensord::internal {
namespace {

constexpr std::string_view kTlsScheme = "tls://";

grpc::ChannelArguments Tuning() {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A connection that falls silent counts as lost within 15 seconds.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 7'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 8'000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 8'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Left to itself, gRPC may hold hundreds of MiB of a download that is being read slowly.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 16 << 20);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  return arguments;
}

absl::Status ReadPem(const std::string& path, std::string& text) {
  if (path.empty()) return absl::OkStatus();
  text = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  if (absl::StrContains(text, "-----BEGIN ")) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("cannot read ", path, " as a PEM file"));
}

}  // namespace

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

bool IsOutage(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) || absl::IsInternal(status) ||
         absl::IsUnknown(status);
}

absl::StatusOr<Channel> Channel::To(const std::string& address, const Credentials& credentials) {
  Channel channel;
  channel.address_ = address;
  channel.token_ = absl::StripAsciiWhitespace(credentials.token);
  if (!std::ranges::all_of(channel.token_, absl::ascii_isprint))
    return absl::InvalidArgumentError("a token may hold only printable ASCII characters");
  if (credentials.cert.empty() != credentials.key.empty())
    return absl::InvalidArgumentError("a client's certificate and its key go together");

  grpc::SslCredentialsOptions tls;
  absl::Status read = ReadPem(credentials.ca, tls.pem_root_certs);
  read.Update(ReadPem(credentials.cert, tls.pem_cert_chain));
  read.Update(ReadPem(credentials.key, tls.pem_private_key));
  if (!read.ok()) return read;
  const bool is_encrypted =
      address.starts_with(kTlsScheme) || !credentials.ca.empty() || !credentials.cert.empty();
  channel.channel_ = grpc::CreateCustomChannel(
      std::string(absl::StripPrefix(address, kTlsScheme)),
      is_encrypted ? grpc::SslCredentials(tls) : grpc::InsecureChannelCredentials(), Tuning());
  channel.stub_ = v1::TensorService::NewStub(channel.channel_);
  return channel;
}

std::unique_ptr<grpc::ClientContext> Channel::NewCall(absl::Duration timeout) const {
  auto call = std::make_unique<grpc::ClientContext>();
  call->set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  if (!token_.empty()) call->AddMetadata("authorization", absl::StrCat("Bearer ", token_));
  return call;
}

bool Channel::AwaitConnection(absl::Duration timeout) const {
  return channel_->WaitForConnected(absl::ToChronoTime(absl::Now() + timeout));
}

}  // namespace tensord::internal
