#include "server/auth/first_secrets.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <memory>
#include <random>

#include "absl/strings/ascii.h"
#include "core/base/status.h"
#include "server/base/crypto.h"
#include "server/base/file.h"

namespace tensord::server {
namespace {

constexpr int kDays = 825;  // The longest that every TLS client accepts.

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

struct Secret {
  const char* name;
  std::string text;
  mode_t mode;
};

absl::StatusOr<std::string> AlternativeNames(absl::Span<const std::string> hosts) {
  std::string names = "DNS:localhost,IP:127.0.0.1,IP:::1";
  for (const std::string& host : hosts) {
    in6_addr ignored;
    const bool is_ip = inet_pton(AF_INET, host.c_str(), &ignored) == 1 ||
                       inet_pton(AF_INET6, host.c_str(), &ignored) == 1;
    const bool is_name = !host.empty() && std::ranges::all_of(host, [](char c) {
      return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_' || c == '*';
    });
    if (!is_ip && !is_name) return Invalid("'", host, "' is neither a host name nor an IP address");
    absl::StrAppend(&names, is_ip ? ",IP:" : ",DNS:", host);
  }
  return names;
}

bool Extend(X509& certificate, int kind, const std::string& value) {
  const Owned<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str()),
                                        X509_EXTENSION_free);
  return extension && X509_add_ext(&certificate, extension.get(), -1) == 1;
}

bool SelfSign(X509& certificate, EVP_PKEY& key, const std::string& names) {
  X509_NAME* const subject = X509_get_subject_name(&certificate);
  return X509_set_version(&certificate, X509_VERSION_3) == 1 &&
         ASN1_INTEGER_set_uint64(X509_get_serialNumber(&certificate), std::random_device()()) ==
             1 &&
         // From yesterday, for clients whose clocks are behind.
         X509_time_adj_ex(X509_getm_notBefore(&certificate), -1, 0, nullptr) != nullptr &&
         X509_time_adj_ex(X509_getm_notAfter(&certificate), kDays - 1, 0, nullptr) != nullptr &&
         X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC,
                                    reinterpret_cast<const unsigned char*>("tensord"), -1, -1,
                                    0) == 1 &&
         X509_set_issuer_name(&certificate, subject) == 1 &&
         X509_set_pubkey(&certificate, &key) == 1 &&
         Extend(certificate, NID_subject_alt_name, names) &&
         Extend(certificate, NID_ext_key_usage, "serverAuth") &&
         X509_sign(&certificate, &key, EVP_sha256()) > 0;
}

std::string Pem(const auto& write) {
  const Owned<BIO> buffer(BIO_new(BIO_s_mem()), BIO_free_all);
  write(buffer.get());
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(buffer.get(), &text);
  return {text, size};
}

}  // namespace

absl::Status MakeFirstSecrets(const std::filesystem::path& folder,
                              absl::Span<const std::string> hosts) {
  TD_ASSIGN(const std::string names, AlternativeNames(hosts));
  const Owned<EVP_PKEY> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const Owned<X509> certificate(X509_new(), X509_free);
  if (!key || !SelfSign(*certificate, *key, names))
    return absl::InternalError("OpenSSL could not make the certificate");
  const std::array<Secret, 3> secrets = {{
      {"tls.crt", Pem([&](BIO* to) { PEM_write_bio_X509(to, certificate.get()); }), 0644},
      {"tls.key", Pem([&](BIO* to) {
         PEM_write_bio_PrivateKey(to, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
       }),
       0600},
      {"tokens", absl::StrCat("admin ", RandomName(), "\n"), 0600},
  }};

  std::error_code ignored;  // Opening a file will say what is wrong.
  std::filesystem::create_directories(folder, ignored);
  for (const Secret& secret : secrets) {
    if (std::filesystem::exists(folder / secret.name, ignored))
      return absl::AlreadyExistsError(absl::StrCat("it has a file ", secret.name, " already"));
  }
  for (const Secret& secret : secrets) {
    TD_ASSIGN(File file, File::Open(folder / secret.name, O_WRONLY | O_CREAT | O_EXCL));
    TD_RETURN_IF_ERROR(file.Append(secret.text));
    fchmod(file.descriptor(), secret.mode);
  }
  return absl::OkStatus();
}

}  // namespace tensord::server
