// NCCL trusts its ranks to make the same calls. If they do not, it may hang or write out of bounds,
// and the latter would end every session on the GPU. So before each collective, its ranks tell each
// other what they are about to do.
#ifndef CORE_CUDA_COLLECTIVE_ROLL_CALL_H_
#define CORE_CUDA_COLLECTIVE_ROLL_CALL_H_

#include <cstdint>
#include <map>

#include "absl/status/status.h"
#include "core/device/task.h"

namespace tensord::cuda {

// What a rank says to one peer. Its layout is shared by all daemons of a group.
struct Intent {
  enum class State : uint8_t { kAbsent, kReady, kFailed };
  // The tensors that go one way.
  struct Load {
    int64_t bytes;
    uint64_t digest;  // Of each one's size and dtype.

    bool operator==(const Load&) const = default;
  };

  State state;
  uint8_t kind, reduction, dtype;
  int32_t root;
  uint64_t user;  // A digest of the name.
  Load sent, received;
};

// For each rank that the task involves. That may include this one.
std::map<int, Intent> IntentsOf(const CollectiveKernel& kernel, const Task& task);

// Says how the two disagree, if they do.
absl::Status Compare(int rank, const Intent& own, int peer, const Intent& theirs);

}  // namespace tensord::cuda

#endif  // CORE_CUDA_COLLECTIVE_ROLL_CALL_H_
