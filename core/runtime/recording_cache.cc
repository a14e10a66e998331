#include "core/runtime/recording_cache.h"

#include <utility>

#include "absl/hash/hash.h"
#include "core/runtime/recording.h"

namespace tensord {
namespace {

constexpr size_t kMaxSeen = 1024;
constexpr int64_t kEntryBytes = 256;

}  // namespace

bool RecordingCache::Recurs(const void* program, std::string_view key) {
  if (seen_.size() >= kMaxSeen) seen_.clear();
  return !seen_.insert(absl::HashOf(program, key)).second;
}

std::optional<std::shared_ptr<const Recording>> RecordingCache::Find(const void* program,
                                                                     std::string_view key) const {
  const auto own = programs_.find(program);
  if (own == programs_.end()) return std::nullopt;
  const auto found = own->second.by_key.find(key);
  if (found == own->second.by_key.end()) return std::nullopt;
  return found->second;
}

void RecordingCache::Keep(const void* program, std::string_view key,
                          std::shared_ptr<const Recording> recording) {
  int64_t bytes = kEntryBytes + std::ssize(key);
  if (bytes > max_bytes_) return;
  if (recording && bytes + recording->bytes > max_bytes_) recording = nullptr;
  if (recording) bytes += recording->bytes;
  if (bytes_ + bytes > max_bytes_) ForgetAll();
  Recordings& own = programs_[program];
  own.by_key.emplace(key, std::move(recording));
  own.bytes += bytes;
  bytes_ += bytes;
}

void RecordingCache::Forget(const void* program) {
  if (const auto own = programs_.extract(program)) bytes_ -= own.mapped().bytes;
}

void RecordingCache::ForgetAll() {
  programs_.clear();
  bytes_ = 0;
}

}  // namespace tensord
