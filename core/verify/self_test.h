#ifndef CORE_VERIFY_SELF_TEST_H_
#define CORE_VERIFY_SELF_TEST_H_

#include <ostream>

#include "absl/types/span.h"
#include "core/device/device.h"
#include "core/verify/route_guard.h"

namespace tensord::verify {

// Runs every probe on each GPU beside the host, and writes a table for each. `guard` must be the
// GPUs' filter. Returns whether all agreed; a library that is missing or refuses is no failure.
bool SelfTest(Device& host, absl::Span<Device* const> gpus, RouteGuard& guard, int threads,
              std::ostream& out);

}  // namespace tensord::verify

#endif  // CORE_VERIFY_SELF_TEST_H_
