// The client's release, and what to say when the daemon's is older.
#ifndef CLIENT_CPP_RELEASE_H_
#define CLIENT_CPP_RELEASE_H_

#include <string>
#include <string_view>

namespace tensord::internal {

inline constexpr std::string_view kRelease = "0.2.0";

// Adds the advice to upgrade the daemon to an error that its age may have caused.
std::string Explained(std::string_view message, std::string_view daemon_release);

}  // namespace tensord::internal

#endif  // CLIENT_CPP_RELEASE_H_
