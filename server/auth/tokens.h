#ifndef SERVER_AUTH_TOKENS_H_
#define SERVER_AUTH_TOKENS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"

namespace tensord::server {

// Who makes a call. On a daemon with no authentication, everyone is the user with no name.
struct User {
  std::string name;
  std::string digest;  // Of the token that was shown, if one was.

  bool operator==(const User&) const = default;
};

// Each line that is neither blank nor a # comment has a name and a token. No error quotes the text.
absl::StatusOr<std::vector<User>> ParseTokens(std::string_view text);

// The bearer tokens of a file. Only their digests are kept. Thread-safe.
class Tokens {
 public:
  explicit Tokens(std::string path) : path_(std::move(path)) {}

  // Returns how many there are. If it fails, the earlier ones stay.
  absl::StatusOr<size_t> Reload();
  // `authorization` is the value of that header.
  absl::StatusOr<User> Identify(std::string_view authorization) const;
  bool IsCurrent(const User& user) const;

 private:
  const std::string path_;
  mutable absl::Mutex mutex_;
  std::vector<User> users_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensord::server

#endif  // SERVER_AUTH_TOKENS_H_
