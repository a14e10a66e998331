#include "server/spill/spill_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "absl/strings/escaping.h"
#include "core/base/status.h"
#include "server/base/crypto.h"

namespace tensord::server {
namespace {

constexpr size_t kStemBytes = 16;

}  // namespace

absl::StatusOr<std::unique_ptr<SpillFolder>> SpillFolder::Open(std::filesystem::path path,
                                                               int64_t limit, bool lasts) {
  if (lasts && mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    return DiskError("create the folder");
  if (!lasts) TD_RETURN_IF_ERROR(File::Nameless(path).status());
  return std::unique_ptr<SpillFolder>(new SpillFolder(std::move(path), limit, lasts));
}

std::string SpillFolder::StemFor(std::string_view session) {
  return absl::BytesToHexString(Sha256().Add(session).Finish().substr(0, kStemBytes));
}

absl::StatusOr<File> SpillFolder::Create(std::string_view name) const {
  return lasts_ ? File::Open(path_ / name, O_RDWR | O_CREAT | O_TRUNC) : File::Nameless(path_);
}

absl::Status SpillFolder::CheckFits(int64_t bytes) const {
  if (is_lifted_ || bytes <= limit_) return absl::OkStatus();
  return Exhausted(bytes, " bytes are more than the ", limit_, " that may be spilled (--spill)");
}

absl::Status SpillFolder::Claim(int64_t bytes) {
  TD_RETURN_IF_ERROR(CheckFits(bytes));
  for (int64_t taken = bytes_;;) {
    if (is_lifted_ || taken + bytes <= limit_) {
      if (bytes_.compare_exchange_weak(taken, taken + bytes)) return absl::OkStatus();
    } else if (reclaimers_.drop_oldest_sleeper()) {
      taken = bytes_;
    } else {
      return Exhausted(taken, " of ", limit_, " bytes are spilled already (--spill)");
    }
  }
}

absl::Status SpillFolder::MakeDiskRoom(int64_t bytes) {
  while (true) {
    const int64_t lack = bytes - SpareDiskBytes(path_, /*leaves_a_tenth=*/!is_lifted_);
    if (lack <= 0) return absl::OkStatus();
    if (reclaimers_.shrink_cache(lack)) continue;
    // Sleepers are not given up in vain, for a disk that something else has filled.
    if (!is_lifted_ && lack <= 2 * bytes && reclaimers_.drop_oldest_sleeper()) continue;
    return OfKind(ErrorKind::kDisk,
                  Exhausted("the disk is full",
                            is_lifted_ ? "" : ", but for the tenth that is left to others"));
  }
}

}  // namespace tensord::server
