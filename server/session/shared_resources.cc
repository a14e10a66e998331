#include "server/session/shared_resources.h"

namespace tensord::server {

void SharedResources::ReportUsage(v1::Usage& usage) const {
  int64_t live = 0, reserved = 0;
  for (Device* device : devices) {
    live += device->allocator().live_bytes();
    const int64_t held = device->allocator().reserved_bytes();
    usage.add_devices()->set_reserved_bytes(held);
    reserved += held;
  }
  usage.set_daemon_live_bytes(live);
  usage.set_daemon_reserved_bytes(reserved);
  usage.set_daemon_sessions(open_sessions);
}

}  // namespace tensord::server
