#ifndef SERVER_AUTH_FIRST_SECRETS_H_
#define SERVER_AUTH_FIRST_SECRETS_H_

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace tensord::server {

// Writes a self-signed certificate for `hosts` and for loopback (tls.crt), its key (tls.key), and a
// token for the user "admin" (tokens). It replaces no file.
absl::Status MakeFirstSecrets(const std::filesystem::path& folder,
                              absl::Span<const std::string> hosts);

}  // namespace tensord::server

#endif  // SERVER_AUTH_FIRST_SECRETS_H_
