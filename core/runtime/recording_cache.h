#ifndef CORE_RUNTIME_RECORDING_CACHE_H_
#define CORE_RUNTIME_RECORDING_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace tensord {

struct Recording;

// A session's recordings, by program and by a key for what the program was given. When it is full,
// it forgets them all.
class RecordingCache {
 public:
  explicit RecordingCache(int64_t max_bytes) : max_bytes_(max_bytes) {}

  // Whether it was asked before. Most keys that come once, such as a growing length's, never recur.
  bool Recurs(const void* program, std::string_view key);
  // None if nothing was kept, and null if such a run cannot be replayed.
  std::optional<std::shared_ptr<const Recording>> Find(const void* program,
                                                       std::string_view key) const;
  void Keep(const void* program, std::string_view key, std::shared_ptr<const Recording> recording);

  void Forget(const void* program);
  void ForgetAll();
  int64_t bytes() const { return bytes_; }

 private:
  struct Recordings {
    absl::flat_hash_map<std::string, std::shared_ptr<const Recording>> by_key;
    int64_t bytes = 0;
  };

  const int64_t max_bytes_;
  int64_t bytes_ = 0;
  absl::flat_hash_set<size_t> seen_;  // Hashes.
  absl::flat_hash_map<const void*, Recordings> programs_;
};

}  // namespace tensord

#endif  // CORE_RUNTIME_RECORDING_CACHE_H_
