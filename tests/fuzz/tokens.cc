// The parser of token files, on a good one with a few edits.
#include "server/auth/tokens.h"

#include <array>

#include "absl/strings/match.h"
#include "tests/fuzz/fuzz_input.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using tensord::fuzz::Require;
  tensord::fuzz::FuzzInput input(data, size);
  std::string text =
      "# The team\nann SECRET-0123456789abcdef\r\n\n  bob\tSECRET-fedcba9876543210\n";
  do {
    input.Edit(text, std::array{"\n", " ", "\t", "#", "\r\n", "\xEF\xBB\xBF", "SECRET"});
  } while (input.OneIn(2));

  const auto users = tensord::server::ParseTokens(text);
  if (!users.ok()) {
    Require(absl::StrContains(users.status().message(), "line "));
    Require(!absl::StrContains(users.status().message(), "SECRET"));
    return 0;
  }
  for (const tensord::server::User& user : *users) {
    Require(!user.name.empty() && absl::StrContains(text, user.name));
    Require(user.digest.size() == 32);
  }
  return 0;
}
