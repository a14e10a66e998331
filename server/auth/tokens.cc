#include "server/auth/tokens.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "server/base/crypto.h"
#include "server/base/file.h"

namespace tensord::server {
namespace {

constexpr size_t kMaxName = 64, kMinToken = 16;
constexpr std::string_view kScheme = "Bearer ";

bool IsVisible(std::string_view word) { return std::ranges::all_of(word, absl::ascii_isgraph); }

}  // namespace

absl::StatusOr<std::vector<User>> ParseTokens(std::string_view text) {
  std::vector<User> users;
  absl::flat_hash_set<std::string_view> seen;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    const std::vector<std::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.empty() || words[0].starts_with('#')) continue;
    if (words.size() != 2 || !IsVisible(words[0]) || !IsVisible(words[1]))
      return Invalid("line ", number, " must have a name and a token, in ASCII");
    if (words[0].size() > kMaxName)
      return Invalid("the name on line ", number, " has more than ", kMaxName, " characters");
    if (words[1].size() < kMinToken)
      return Invalid("the token on line ", number, " has fewer than ", kMinToken, " characters");
    if (!seen.insert(words[1]).second)
      return Invalid("the token on line ", number, " is on an earlier line too");
    users.push_back({std::string(words[0]), Sha256().Add(words[1]).Finish()});
  }
  return users;
}

absl::StatusOr<size_t> Tokens::Reload() {
  TD_ASSIGN(const std::string text, File::ReadText(path_));
  TD_ASSIGN(std::vector<User> users, ParseTokens(text));
  absl::MutexLock lock(mutex_);
  // That is what a slip of the shell or a full disk leaves.
  if (!users_.empty() && absl::StripAsciiWhitespace(text).empty())
    return Invalid("the file is empty; to revoke every token, leave a # comment in it");
  users_ = std::move(users);
  return users_.size();
}

absl::StatusOr<User> Tokens::Identify(std::string_view authorization) const {
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError(
        "the daemon needs a token: set TENSORD_TOKEN, or send `authorization: Bearer TOKEN`");
  }
  const std::string digest = Sha256().Add(authorization.substr(kScheme.size())).Finish();
  absl::MutexLock lock(mutex_);
  const User* found = nullptr;
  for (const User& user : users_) {
    if (SecretsMatch(user.digest, digest)) found = &user;
  }
  if (found == nullptr) return absl::UnauthenticatedError("the daemon does not know this token");
  return *found;
}

bool Tokens::IsCurrent(const User& user) const {
  absl::MutexLock lock(mutex_);
  return std::ranges::find(users_, user) != users_.end();
}

}  // namespace tensord::server
