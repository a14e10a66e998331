#include "core/base/status.h"

#include <optional>
#include <string>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"

namespace tensord {
namespace {

constexpr std::string_view kKindKey = "tensord/kind";
constexpr std::string_view kSiteKey = "tensord/site";

void SetNumber(absl::Status& status, std::string_view key, uint64_t number) {
  status.SetPayload(key, absl::Cord(absl::StrCat(number)));
}

std::optional<uint64_t> GetNumber(const absl::Status& status, std::string_view key) {
  const std::optional<absl::Cord> payload = status.GetPayload(key);
  uint64_t number = 0;
  if (payload && absl::SimpleAtoi(std::string(*payload), &number)) return number;
  return std::nullopt;
}

}  // namespace

absl::Status OfKind(ErrorKind kind, absl::Status status) {
  SetNumber(status, kKindKey, static_cast<uint64_t>(kind));
  return status;
}

absl::Status InvalidArgumentOfKind(ErrorKind kind, std::string_view message) {
  return OfKind(kind, absl::InvalidArgumentError(message));
}

ErrorKind KindOf(const absl::Status& status) {
  return static_cast<ErrorKind>(GetNumber(status, kKindKey).value_or(0));
}

absl::Status Blame(const absl::Status& status, const Origin& origin) {
  if (status.ok() || GetNumber(status, kSiteKey)) return status;
  absl::Status blamed(status.code(), absl::StrCat(origin.op, ": ", status.message()));
  SetNumber(blamed, kKindKey, static_cast<uint64_t>(KindOf(status)));
  SetNumber(blamed, kSiteKey, origin.site);
  return blamed;
}

uint64_t SiteOf(const absl::Status& status) { return GetNumber(status, kSiteKey).value_or(0); }

}  // namespace tensord
