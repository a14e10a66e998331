#ifndef SERVER_SESSION_SHARED_RESOURCES_H_
#define SERVER_SESSION_SHARED_RESOURCES_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "core/device/device.h"
#include "core/runtime/spiller.h"
#include "server/base/counters.h"
#include "server/base/limits.h"
#include "server/spill/spill_folder.h"
#include "server/store/residents.h"
#include "server/transfer/fd_server.h"
#include "server/transfer/upload_cache.h"
#include "tensord/v1/tensor_service.pb.h"

namespace tensord::server {

// What the sessions of a daemon have in common. It must outlive them.
struct SharedResources {
  absl::Span<Device* const> devices;  // The CPU comes first.
  Residents& residents;
  FdServer* fd_server = nullptr;  // Without one, no memory is shared.
  UploadCache* cache = nullptr;   // Optional.
  Limits limits;
  bool fuses = true;
  std::vector<std::string> cuda_notes;  // For operators.
  SpillFolder* spill = nullptr;         // Without one, nothing is spilled and no session sleeps.
  std::vector<std::string> admins;

  Spiller spiller{devices, limits.user_bytes};
  Counters counters;
  std::atomic<int64_t> open_sessions;

  bool IsAdmin(std::string_view user) const { return std::ranges::count(admins, user) > 0; }
  // Sets the figures that span sessions.
  void ReportUsage(v1::Usage& usage) const;
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_SHARED_RESOURCES_H_
