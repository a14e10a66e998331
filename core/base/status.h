// Making and passing on errors. Whatever a request can cause is an absl::Status.
#ifndef CORE_BASE_STATUS_H_
#define CORE_BASE_STATUS_H_

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace tensord {

// Tells apart the errors of one code for which Python has exception classes of their own.
enum class ErrorKind { kGeneral, kType, kValue, kLinAlg, kDisk };

absl::Status OfKind(ErrorKind kind, absl::Status status);
absl::Status InvalidArgumentOfKind(ErrorKind kind, std::string_view message);
ErrorKind KindOf(const absl::Status& status);

// The command on whose behalf work is done.
struct Origin {
  std::string_view op;       // Lives as long as the process.
  uint64_t site = 0;         // The client's token for its source line.
  std::string_view derived;  // In a backward pass, the op whose derivative is being taken.
};

// Puts the op's name before the message and attaches the site. An error is blamed only once.
absl::Status Blame(const absl::Status& status, const Origin& origin);
uint64_t SiteOf(const absl::Status& status);

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status WrongType(const Parts&... parts) {
  return InvalidArgumentOfKind(ErrorKind::kType, absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status WrongValue(const Parts&... parts) {
  return InvalidArgumentOfKind(ErrorKind::kValue, absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status OutOfRange(const Parts&... parts) {
  return absl::OutOfRangeError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status Exhausted(const Parts&... parts) {
  return absl::ResourceExhaustedError(absl::StrCat(parts...));
}

}  // namespace tensord

#define TD_RETURN_IF_ERROR(expression)                                            \
  do {                                                                            \
    if (absl::Status td_status = (expression); !td_status.ok()) return td_status; \
  } while (false)

// Returns the error of an absl::StatusOr, or moves its value into `target`.
#define TD_ASSIGN(target, expression) \
  TD_ASSIGN_VIA(TD_JOIN(td_result, __LINE__), target, expression)

#define TD_ASSIGN_VIA(result, target, expression) \
  auto result = (expression);                     \
  if (!result.ok()) return result.status();       \
  target = *std::move(result)
#define TD_JOIN(a, b) TD_JOIN_EXPANDED(a, b)
#define TD_JOIN_EXPANDED(a, b) a##b

#endif  // CORE_BASE_STATUS_H_
