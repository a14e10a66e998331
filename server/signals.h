#ifndef SERVER_SIGNALS_H_
#define SERVER_SIGNALS_H_

#include "absl/time/time.h"

namespace tensord::server {

enum class Request { kNone, kReload, kDrain, kStop };

// From now on SIGHUP asks to reload, SIGTERM to drain and SIGINT to stop.
void CatchSignals();

// With `lifeline`, the end of standard input asks to stop too.
Request AwaitRequest(absl::Duration timeout, bool lifeline);

}  // namespace tensord::server

#endif  // SERVER_SIGNALS_H_
