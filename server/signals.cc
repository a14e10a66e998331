#include "server/signals.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>

namespace tensord::server {
namespace {

// Handlers write to this pipe. Blocking the signals and waiting for them would not do, because
// OpenBLAS starts threads before main that would still take them.
int arrived[2] = {-1, -1};

void Note(int signal) {
  const auto number = static_cast<char>(signal);
  [[maybe_unused]] const ssize_t ignored = write(arrived[1], &number, 1);
}

}  // namespace

void CatchSignals() {
  if (pipe2(arrived, O_CLOEXEC | O_NONBLOCK) != 0) return;
  for (const int signal : {SIGHUP, SIGTERM, SIGINT}) std::signal(signal, Note);
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
}

Request AwaitRequest(absl::Duration timeout, bool lifeline) {
  pollfd watched[] = {{arrived[0], POLLIN}, {STDIN_FILENO, POLLIN}};
  if (poll(watched, lifeline ? 2 : 1, static_cast<int>(absl::ToInt64Milliseconds(timeout))) <= 0)
    return Request::kNone;
  if (char signal = 0; read(arrived[0], &signal, 1) == 1)
    return signal == SIGHUP    ? Request::kReload
           : signal == SIGTERM ? Request::kDrain
                               : Request::kStop;
  char ignored[256];
  const bool has_closed =
      watched[1].revents != 0 && read(STDIN_FILENO, ignored, sizeof(ignored)) <= 0;
  return has_closed ? Request::kStop : Request::kNone;
}

}  // namespace tensord::server
