#include "client/cpp/release.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace tensord::internal {
namespace {

// Its daemon does not name its release when a session opens.
constexpr std::string_view kFirstRelease = "0.1.0";

// How a daemon of any release refuses a command, an op, a parameter or a dtype that it lacks.
constexpr std::array kNotKnown = {"a kind that this daemon does not know", "unknown op '",
                                  "there is no parameter '", " arguments, and ", "is not a dtype"};

std::vector<int> NumbersIn(std::string_view release) {
  std::vector<int> numbers;
  for (const std::string_view part : absl::StrSplit(release, '.')) {
    if (int number; absl::SimpleAtoi(part, &number)) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace

std::string Explained(std::string_view message, std::string_view daemon_release) {
  if (daemon_release.empty()) daemon_release = kFirstRelease;
  const bool is_not_known = std::ranges::any_of(
      kNotKnown, [&](const char* phrase) { return absl::StrContains(message, phrase); });
  if (!is_not_known || NumbersIn(daemon_release) >= NumbersIn(kRelease))
    return std::string(message);
  return absl::StrCat(message, "; the client is tensord ", kRelease, " and the daemon is ",
                      daemon_release, ": upgrade the daemon");
}

}  // namespace tensord::internal
