#ifndef SERVER_BASE_VERSION_H_
#define SERVER_BASE_VERSION_H_

#include <string_view>

namespace tensord::server {

// A test holds this equal to the Python client's.
inline constexpr std::string_view kRelease = "0.2.0";

}  // namespace tensord::server

#endif  // SERVER_BASE_VERSION_H_
