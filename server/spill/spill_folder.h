#ifndef SERVER_SPILL_SPILL_FOLDER_H_
#define SERVER_SPILL_SPILL_FOLDER_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/base/file.h"

namespace tensord::server {

// Where sessions spill, and the bound on all that they have there. Thread-safe.
class SpillFolder {
 public:
  // Each frees what can be spared, and returns whether that was anything.
  struct Reclaimers {
    std::function<bool()> drop_oldest_sleeper = [] { return false; };
    std::function<bool(int64_t bytes)> shrink_cache = [](int64_t) { return false; };
  };

  // The files of a folder that does not last have no names, and so go with the process.
  static absl::StatusOr<std::unique_ptr<SpillFolder>> Open(std::filesystem::path path,
                                                           int64_t limit, bool lasts);

  // Set these before the first claim.
  Reclaimers& reclaimers() { return reclaimers_; }
  bool lasts() const { return lasts_; }
  int64_t limit() const { return limit_; }
  int64_t bytes() const { return bytes_; }
  const std::filesystem::path& path() const { return path_; }

  // The stem of a session's files. It does not give the id away.
  static std::string StemFor(std::string_view session);
  absl::StatusOr<File> Create(std::string_view name) const;

  // Refuses what would pass the bound even alone.
  absl::Status CheckFits(int64_t bytes) const;
  absl::Status Claim(int64_t bytes);
  // Counts what is on the disk already, or with a negative number, what no longer is.
  void Count(int64_t bytes) { bytes_ += bytes; }
  // Fails unless a write of that size leaves a tenth of the disk to others.
  absl::Status MakeDiskRoom(int64_t bytes);
  // From now on only a full disk refuses anything. This is for the last save before the end.
  void Lift() { is_lifted_ = true; }

 private:
  SpillFolder(std::filesystem::path path, int64_t limit, bool lasts)
      : path_(std::move(path)), limit_(limit), lasts_(lasts) {}

  const std::filesystem::path path_;
  const int64_t limit_;
  const bool lasts_;
  Reclaimers reclaimers_;
  std::atomic<int64_t> bytes_ = 0;
  std::atomic<bool> is_lifted_ = false;
};

}  // namespace tensord::server

#endif  // SERVER_SPILL_SPILL_FOLDER_H_
