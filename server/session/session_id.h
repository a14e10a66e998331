#ifndef SERVER_SESSION_SESSION_ID_H_
#define SERVER_SESSION_SESSION_ID_H_

#include <cstddef>
#include <string_view>

namespace tensord::server {

// An id begins with that of the daemon's process, which tells a restart from an expiry.
inline constexpr size_t kInstanceDigits = 16, kSessionIdDigits = 48;

// For the log and for listings. The whole id is kept from their readers.
inline std::string_view LabelOf(std::string_view id) { return id.substr(id.size() - 8); }

}  // namespace tensord::server

#endif  // SERVER_SESSION_SESSION_ID_H_
