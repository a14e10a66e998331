#ifndef SERVER_BASE_LOG_H_
#define SERVER_BASE_LOG_H_

#include <string_view>

namespace tensord::server {

enum class Severity { kDebug, kInfo, kWarning, kError, kCritical };

// Sends the log, gRPC's included, to standard error: as text, or with a JSON object on each line.
void SetUpLog(bool json, bool verbose);

// Whatever a client has put in `message`, it stays on its one line.
void Log(Severity severity, std::string_view message, std::string_view session = "");

}  // namespace tensord::server

#endif  // SERVER_BASE_LOG_H_
