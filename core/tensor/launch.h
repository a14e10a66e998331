#ifndef CORE_TENSOR_LAUNCH_H_
#define CORE_TENSOR_LAUNCH_H_

#include <cstdint>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "core/base/status.h"
#include "core/device/task.h"
#include "core/tensor/storage.h"

namespace tensord {

// A task that has yet to be dispatched, so its operands are storages and not addresses.
struct Launch {
  Task task;
  // One for each input of the task. Null for an input that only supplies positions.
  absl::InlinedVector<std::shared_ptr<Storage>, 2> reads;
  absl::InlinedVector<std::shared_ptr<Storage>, 1> writes;  // One for each output.
  Origin origin;
  bool recurs = false;             // Whether it is a registered program's.
  absl::Status requirement_error;  // What to report if a program's requirement is not met.
  // Whether its output has a value that must stay as it is if an input has failed.
  bool preserves = false;

  // Drops the operands, so that the next launch can reuse the memory of those that are dead.
  void ReleaseStorages() {
    reads.clear();
    writes.clear();
  }
};

inline const MapKernel& MapOf(const Launch& launch) {
  return std::get<MapKernel>(launch.task.kernel);
}

// Whether `region` is all of `storage`.
inline bool Covers(const Region& region, const Storage& storage) {
  return region.layout.numel() * SizeOf(region.dtype) == storage.bytes() && region.layout.IsDense();
}

}  // namespace tensord

#endif  // CORE_TENSOR_LAUNCH_H_
