#ifndef SERVER_BASE_CRYPTO_H_
#define SERVER_BASE_CRYPTO_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"

struct evp_md_ctx_st;

namespace tensord::server {

// 32 hexadecimal digits that nobody can guess.
std::string RandomName();

// Takes the same time wherever two strings of one length differ.
bool SecretsMatch(std::string_view a, std::string_view b);

// gRPC would start with files that no handshake can succeed with. `client_ca` may be empty.
absl::Status CheckTlsFiles(const std::string& certificate, const std::string& key,
                           const std::string& client_ca);

class Sha256 {
 public:
  static constexpr size_t kBytes = 32;

  Sha256();

  Sha256& Add(std::string_view bytes);
  std::string Finish();

 private:
  const std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> state_;
};

}  // namespace tensord::server

#endif  // SERVER_BASE_CRYPTO_H_
