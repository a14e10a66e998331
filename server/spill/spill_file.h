#ifndef SERVER_SPILL_SPILL_FILE_H_
#define SERVER_SPILL_SPILL_FILE_H_

#include <cstdint>
#include <filesystem>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "core/tensor/spill_space.h"
#include "server/base/file.h"
#include "server/spill/spill_folder.h"

namespace tensord::server {

// One session's extents, in a sparse file that is made at the first write. Thread-safe.
//
// Giving an extent's disk back takes as long as reading it. So if the disk has room, a freed one is
// left stale until it is reused, or until the reads have paused.
class SpillFile final : public SpillSpace {
 public:
  static constexpr std::string_view kExtension = ".spill";

  SpillFile(SpillFolder& folder, std::string stem) : folder_(folder), stem_(std::move(stem)) {}
  // The file that an earlier daemon has left, frozen.
  static absl::StatusOr<std::shared_ptr<SpillFile>> Reopen(SpillFolder& folder, std::string stem);
  // Deletes the file, unless it is kept.
  ~SpillFile() override;

  absl::StatusOr<int64_t> Allocate(int64_t bytes) override;
  void Free(int64_t offset, int64_t bytes) override;
  absl::Status Write(int64_t offset, std::string_view bytes) override;
  absl::Status Read(int64_t offset, absl::Span<char> bytes) override;

  // Hands the file to a new object, which is frozen: it ignores Free for the extents so far. So
  // these outlive their storages, and a session that fails to wake leaves them as they are.
  std::shared_ptr<SpillFile> Freeze();
  // Ends that for `kept`, which has the sizes by offset, and frees the others.
  void Thaw(const std::map<int64_t, int64_t>& kept);
  absl::Status Sync();
  int64_t size();
  void Keep();

 private:
  std::filesystem::path Path() const { return folder_.path() / (stem_ + std::string(kExtension)); }
  absl::StatusOr<File*> Opened();
  void Punch(int64_t offset, int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void PunchStale() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);  // One extent.
  void Sweep();
  void Count(int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  SpillFolder& folder_;
  const std::string stem_;

  absl::Mutex mutex_;
  std::optional<File> file_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<int64_t, std::vector<int64_t>> free_ ABSL_GUARDED_BY(mutex_);  // By size.
  int64_t end_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t claimed_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t frozen_end_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t frozen_claim_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_kept_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<int64_t, int64_t> stale_ ABSL_GUARDED_BY(mutex_);  // Sizes by offset.
  int64_t stale_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time last_freed_ ABSL_GUARDED_BY(mutex_);
  bool is_sweeping_ ABSL_GUARDED_BY(mutex_) = false;
  std::future<void> sweeper_;  // Last, as its destructor waits.
};

}  // namespace tensord::server

#endif  // SERVER_SPILL_SPILL_FILE_H_
