#include "server/session/sleepers.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_format.h"
#include "server/base/log.h"
#include "server/session/image_reader.h"
#include "server/session/session_id.h"

namespace tensord::server {
namespace {

constexpr std::string_view kExtension = ".session";
constexpr size_t kChecksumDigits = 8, kMaxLosses = 4096;
// Each holds a descriptor.
constexpr int64_t kMaxSleepers = 4096;
// However short --keep is, a client that was connected has this long to find the next daemon.
constexpr absl::Duration kRestartTime = absl::Minutes(15);

std::string Checksum(std::string_view bytes) {
  return absl::StrFormat("%08x", static_cast<uint32_t>(absl::ComputeCrc32c(bytes)));
}

}  // namespace

User UserOf(const image::Header& header) { return {header.user(), header.token_digest()}; }

std::string FormatHeader(const image::Header& header) {
  const std::string bytes = header.SerializeAsString();
  return Checksum(bytes) + bytes;
}

absl::StatusOr<image::Header> ParseHeader(std::string_view bytes) {
  const std::string_view body = bytes.substr(std::min(bytes.size(), kChecksumDigits));
  image::Header header;
  if (!bytes.starts_with(Checksum(body)) || !header.ParseFromString(body))
    return DamagedImage("its checksum is wrong");
  if (header.version() > SessionImage::kVersion)
    return absl::FailedPreconditionError("the session was saved by a later release of the daemon");
  if (header.session().size() != kSessionIdDigits) return DamagedImage("it names no session");
  return header;
}

Sleepers::Sleepers(SharedResources& shared) : shared_(shared) {
  if (shared_.spill == nullptr) return;
  shared_.spill->reclaimers().drop_oldest_sleeper = [this] { return DropOldest(); };
  if (shared_.spill->lasts()) Load();
}

Sleepers::~Sleepers() {
  absl::MutexLock lock(mutex_);
  for (const SessionImage& image : images_) image.file->Keep();
}

void Sleepers::Load() {
  std::error_code ignored;
  const std::vector<std::filesystem::path> files(
      std::filesystem::directory_iterator(shared_.spill->path(), ignored), {});
  for (const std::filesystem::path& file : files) {
    if (file.extension() != kExtension) continue;
    const absl::Status loaded = LoadOne(file);
    if (loaded.ok()) continue;
    Log(Severity::kError, absl::StrCat("cannot load ", file.string(), ": ", loaded.message()));
    NoteLossOfStem(file.stem(), loaded);
    // A later release may be back in time for its own.
    if (absl::IsDataLoss(loaded)) unlink(file.c_str());
  }
  // The rest is what a crash has left.
  for (const std::filesystem::path& file : files) {
    const bool is_spill = file.extension() == SpillFile::kExtension;
    if (file.extension() == ".new" ||
        (is_spill && !std::filesystem::exists(
                         std::filesystem::path(file).replace_extension(kExtension), ignored)))
      unlink(file.c_str());
  }
}

absl::Status Sleepers::LoadOne(const std::filesystem::path& path) {
  TD_ASSIGN(const std::string bytes, File::ReadAll(path));
  SessionImage image;
  TD_ASSIGN(image.header, ParseHeader(bytes));
  if (HeaderPath(image.header.session()) != path) return DamagedImage("it is another session's");
  absl::StatusOr<std::shared_ptr<SpillFile>> file = SpillFile::Reopen(*shared_.spill, path.stem());
  if (!file.ok()) return DamagedImage(file.status().message());
  image.file = *std::move(file);
  for (const image::Resident& listed : image.header.residents()) {
    const Residents::Pointer found = shared_.residents.Find(listed.name());
    const bool is_same = found && found->problem.ok() && found->file == listed.file();
    image.residents.push_back(is_same ? found : nullptr);
  }
  Add(std::move(image));
  return absl::OkStatus();
}

absl::Status Sleepers::Commit(const SessionImage& image) const {
  if (!shared_.spill->lasts()) return absl::OkStatus();
  TD_RETURN_IF_ERROR(image.file->Sync());
  TD_RETURN_IF_ERROR(File::Replace(HeaderPath(image.header.session()), FormatHeader(image.header)));
  TD_ASSIGN(File folder, File::Open(shared_.spill->path(), O_RDONLY | O_DIRECTORY));
  return folder.Sync();
}

void Sleepers::Retract(const SessionImage& image) const {
  if (shared_.spill->lasts()) unlink(HeaderPath(image.header.session()).c_str());
}

void Sleepers::Add(SessionImage image) {
  absl::ReleasableMutexLock lock(mutex_);
  const auto later =
      std::ranges::upper_bound(images_, image.header.slept_micros(), {},
                               [](const SessionImage& x) { return x.header.slept_micros(); });
  images_.insert(later, std::move(image));
  const bool is_crowded = std::ssize(images_) > std::min(kMaxSleepers, sysconf(_SC_OPEN_MAX) / 4);
  lock.Release();
  if (is_crowded) DropOldest();
}

std::optional<SessionImage> Sleepers::Take(absl::FunctionRef<bool(const SessionImage&)> chosen) {
  absl::MutexLock lock(mutex_);
  const auto found = std::ranges::find_if(images_, chosen);
  if (found == images_.end()) return std::nullopt;
  SessionImage image = std::move(*found);
  images_.erase(found);
  return image;
}

int Sleepers::DropIf(absl::FunctionRef<bool(const image::Header&)> chosen,
                     const absl::Status& reason) {
  for (int count = 0;; ++count) {
    const std::optional<SessionImage> image =
        Take([&](const SessionImage& each) { return chosen(each.header); });
    if (!image) return count;
    Retract(*image);
    NoteLoss(image->header.session(), reason);
    Log(Severity::kInfo, reason.message(), LabelOf(image->header.session()));
  }
}

void Sleepers::DropExpired(absl::Time now) {
  auto has_expired = [&](const image::Header& header) {
    const absl::Duration keep = shared_.limits.keep;
    return now - absl::FromUnixMicros(header.slept_micros()) >
           (header.was_recalled() ? std::max(keep, kRestartTime) : keep);
  };
  shared_.counters.sleepers_dropped +=
      DropIf(has_expired,
             absl::NotFoundError(absl::StrCat("the session has expired: it slept for more than ",
                                              shared_.limits.keep, " (--keep)")));
}

bool Sleepers::DropOldest() {
  bool is_first = true;
  const int dropped =
      DropIf([&](const image::Header&) { return std::exchange(is_first, false); },
             absl::NotFoundError("the session has expired: it was the oldest asleep "
                                 "when the daemon ran short of disk (--spill)"));
  shared_.counters.sleepers_dropped += dropped;
  return dropped > 0;
}

void Sleepers::ForEach(absl::FunctionRef<void(const image::Header&)> visit) const {
  absl::MutexLock lock(mutex_);
  for (const SessionImage& image : images_) visit(image.header);
}

void Sleepers::NoteLoss(std::string_view id, const absl::Status& reason) {
  NoteLossOfStem(SpillFolder::StemFor(id), reason);
}

absl::Status Sleepers::LossOf(std::string_view id) const {
  const std::string stem = SpillFolder::StemFor(id);
  absl::MutexLock lock(mutex_);
  const auto found = std::ranges::find(losses_, stem, &decltype(losses_)::value_type::first);
  return found != losses_.end() ? found->second : absl::OkStatus();
}

void Sleepers::NoteLossOfStem(std::string stem, const absl::Status& reason) {
  absl::MutexLock lock(mutex_);
  losses_.emplace_back(std::move(stem), reason);
  if (losses_.size() > kMaxLosses) losses_.pop_front();
}

std::filesystem::path Sleepers::HeaderPath(std::string_view id) const {
  return shared_.spill->path() / absl::StrCat(SpillFolder::StemFor(id), kExtension);
}

}  // namespace tensord::server
