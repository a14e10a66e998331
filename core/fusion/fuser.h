#ifndef CORE_FUSION_FUSER_H_
#define CORE_FUSION_FUSER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "core/fusion/window.h"
#include "core/tensor/launch.h"

namespace tensord {

// Rewrites pending launches into fewer, with the same results to the bit. Maps that pass values to
// each other become one program, with at most one reduction, which stores only what is seen outside
// it. Launches whose results nothing can see are dropped.
class Fuser {
 public:
  // Gets each launch to run, and the ones that it stands for. If it declines a fused launch, as for
  // lack of memory, it gets those one by one, and they fail as they would have without fusion.
  using Sink = absl::FunctionRef<bool(Launch& launch, absl::Span<const int> members)>;

  Fuser();
  ~Fuser();

  // Takes up to Window::kMaxLaunches, and lets go of each one's storages as early as it can.
  void Run(absl::Span<Launch> launches, Sink sink);

  // How often no earlier plan would do.
  int64_t plans_made() const { return plans_made_; }
  // About how much memory the plans take.
  int64_t bytes() const { return static_cast<int64_t>(key_bytes_) * 8; }
  void ForgetPlans();

 private:
  struct Plan;

  const Plan& PlanForWindow();

  Window window_;
  absl::flat_hash_map<std::string, std::unique_ptr<const Plan>> plans_;
  size_t key_bytes_ = 0;
  int64_t plans_made_ = 0;
};

}  // namespace tensord

#endif  // CORE_FUSION_FUSER_H_
