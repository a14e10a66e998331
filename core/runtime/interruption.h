#ifndef CORE_RUNTIME_INTERRUPTION_H_
#define CORE_RUNTIME_INTERRUPTION_H_

#include <atomic>
#include <cstdint>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "core/device/stream.h"
#include "core/tensor/storage.h"

namespace tensord {

// Stops a session's streams, and remembers which of their work was lost by that.
//
// A storage whose last write was lost is poisoned only when it is next used.
class Interruption {
 public:
  explicit Interruption(std::vector<Stream*> streams) : streams_(std::move(streams)) {}

  // Abandons all work until End, or for good. These three are thread-safe.
  void Begin();
  void BeginForGood();
  absl::Status status() const { return state_ == State::kRunning ? absl::OkStatus() : Refusal(); }

  // Grows whenever a kernel finishes. Thread-safe.
  uint64_t progress() const;

  // The streams must have drained.
  void End();
  // Call this before each use of a storage.
  void PoisonIfLost(Storage& storage) const {
    if (!lost_.empty()) Inspect(storage);
  }

 private:
  enum class State { kRunning, kInterrupted, kEnded };

  // The tickets above `after`, up to `last`.
  struct Gap {
    uint64_t after, last;
  };

  absl::Status Refusal() const;
  void Inspect(Storage& storage) const;

  const std::vector<Stream*> streams_;
  absl::Mutex mutex_;
  std::atomic<State> state_ = State::kRunning;              // Changed under the mutex.
  std::vector<uint64_t> finished_ ABSL_GUARDED_BY(mutex_);  // On each stream, at Begin.
  absl::flat_hash_map<const Stream*, std::vector<Gap>> lost_;
};

}  // namespace tensord

#endif  // CORE_RUNTIME_INTERRUPTION_H_
