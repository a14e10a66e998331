#include "server/transfer/upload_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "server/base/crypto.h"

namespace tensord::server {
namespace {

constexpr int64_t kHashBytes = 1 << 20;
constexpr int64_t kMaxEntries = 16384;
constexpr std::string_view kExtension = ".upload";

UploadCache::Identity IdentityOf(const UploadCache::Key& key) {
  return {absl::BytesToHexString(Sha256().Add(key.user).Finish()), absl::BytesToHexString(key.hint),
          key.bytes};
}

// The files of a folder, the least recently used first.
std::multimap<std::filesystem::file_time_type, std::filesystem::path> FilesByAge(
    const std::filesystem::path& folder) {
  std::multimap<std::filesystem::file_time_type, std::filesystem::path> files;
  std::error_code error, ignored;
  for (std::filesystem::directory_iterator each(folder, error), end; each != end;
       each.increment(error)) {
    if (each->is_regular_file(ignored)) files.emplace(each->last_write_time(ignored), each->path());
  }
  return files;
}

}  // namespace

const std::string& UploadCache::Entry::Digest() {
  absl::call_once(hashed_, [this] {
    Sha256 hash;
    for (int64_t done = 0; done < identity_.bytes; done += kHashBytes) {
      const absl::StatusOr<std::string> piece =
          file_.Read(done, std::min(kHashBytes, identity_.bytes - done));
      if (!piece.ok()) return;
      hash.Add(*piece);
    }
    digest_ = hash.Finish();
  });
  return digest_;
}

void UploadCache::Entry::Unlink() const {
  if (!path_.empty()) unlink(path_.c_str());
}

absl::StatusOr<std::unique_ptr<UploadCache>> UploadCache::Open(std::filesystem::path folder,
                                                               int64_t quota, Lifetime lifetime) {
  if (lifetime == Lifetime::kLasting && mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    return DiskError("create the folder");
  TD_RETURN_IF_ERROR(File::Nameless(folder).status());
  auto cache = std::unique_ptr<UploadCache>(new UploadCache(std::move(folder), quota, lifetime));
  if (lifetime == Lifetime::kLasting) cache->Load();
  return cache;
}

// Each entry holds a descriptor, and connections must not run out of those.
UploadCache::UploadCache(std::filesystem::path folder, int64_t quota, Lifetime lifetime)
    : folder_(std::move(folder)),
      quota_(quota),
      lifetime_(lifetime),
      max_entries_(std::min(kMaxEntries, sysconf(_SC_OPEN_MAX) / 2)) {}

// A file that was cut short is taken for a smaller upload, which nobody asks for, and ages out.
void UploadCache::Load() {
  absl::MutexLock lock(mutex_);
  for (const auto& [time, path] : FilesByAge(folder_)) {
    const std::vector<std::string> fields = absl::StrSplit(path.stem().string(), '-');
    if (path.extension() != kExtension || fields.size() != 3) continue;
    absl::StatusOr<File> file = File::Open(path, O_RDONLY);
    if (!file.ok()) continue;
    const Identity identity = {fields[0], fields[1], file->size()};
    if (MakeRoom(identity, this)) {
      entries_.push_back(std::make_shared<Entry>(identity, *std::move(file), path, nullptr));
      entries_.back()->Complete();
    } else {
      unlink(path.c_str());
    }
  }
}

bool UploadCache::MayHave(const Key& key) const {
  const Identity identity = IdentityOf(key);
  absl::MutexLock lock(mutex_);
  return std::ranges::any_of(entries_, [&](const auto& entry) {
    return entry->complete_ && entry->identity_ == identity;
  });
}

std::shared_ptr<UploadCache::Entry> UploadCache::Find(const Key& key, std::string_view digest,
                                                      const void* session) {
  const Identity identity = IdentityOf(key);
  std::vector<std::shared_ptr<Entry>> candidates;
  {
    absl::MutexLock lock(mutex_);
    std::ranges::copy_if(entries_, std::back_inserter(candidates), [&](const auto& entry) {
      return entry->complete_ && entry->identity_ == identity;
    });
  }
  for (const std::shared_ptr<Entry>& entry : candidates) {
    if (digest.empty() || entry->Digest() != digest) continue;
    futimens(entry->file_.descriptor(), nullptr);  // The next daemon learns the order from this.
    absl::MutexLock lock(mutex_);
    entry->session_ = session;
    if (const auto place = std::ranges::find(entries_, entry); place != entries_.end())
      entries_.splice(entries_.end(), entries_, place);
    return entry;
  }
  return nullptr;
}

std::shared_ptr<UploadCache::Entry> UploadCache::Add(const Key& key, const void* session) {
  const Identity identity = IdentityOf(key);
  absl::MutexLock lock(mutex_);
  DropAbandoned();
  if (!MakeRoom(identity, session) || SpareDiskBytes(folder_, /*leaves_a_tenth=*/true) <= key.bytes)
    return nullptr;
  std::filesystem::path path;
  if (lifetime_ == Lifetime::kLasting)
    path =
        folder_ / absl::StrCat(identity.owner, "-", identity.hint, "-", RandomName(), kExtension);
  absl::StatusOr<File> file =
      path.empty() ? File::Nameless(folder_) : File::Open(path, O_RDWR | O_CREAT | O_EXCL);
  if (!file.ok()) return nullptr;
  return entries_.emplace_back(std::make_shared<Entry>(identity, *std::move(file), path, session));
}

void UploadCache::NoteEnded(const void* session) {
  absl::MutexLock lock(mutex_);
  for (const std::shared_ptr<Entry>& entry : entries_) {
    if (entry->session_ == session) entry->session_ = nullptr;
  }
  DropAbandoned();
}

bool UploadCache::Shrink(const std::filesystem::path& beside, int64_t bytes) {
  struct stat own = {}, other = {};
  if (stat(folder_.c_str(), &own) != 0 || stat(beside.c_str(), &other) != 0 ||
      own.st_dev != other.st_dev)
    return false;
  absl::MutexLock lock(mutex_);
  return entries_.remove_if([&](const std::shared_ptr<Entry>& entry) {
    if (bytes <= 0 || entry.use_count() > 1) return false;
    bytes -= entry->identity_.bytes;
    entry->Unlink();
    return true;
  }) > 0;
}

int64_t UploadCache::bytes() const {
  absl::MutexLock lock(mutex_);
  int64_t total = 0;
  for (const std::shared_ptr<Entry>& entry : entries_) total += entry->identity_.bytes;
  return total;
}

void UploadCache::DropAbandoned() {
  std::erase_if(entries_, [](const std::shared_ptr<Entry>& entry) {
    const bool is_abandoned = entry.use_count() == 1 && !entry->complete_;
    if (is_abandoned) entry->Unlink();
    return is_abandoned;
  });
}

// Evicts nothing unless that makes enough room.
bool UploadCache::MakeRoom(const Identity& identity, const void* session) {
  int64_t excess = identity.bytes - quota_;
  for (const std::shared_ptr<Entry>& entry : entries_)
    excess += entry->identity_.owner == identity.owner ? entry->identity_.bytes : 0;
  std::vector<decltype(entries_)::iterator> victims;
  auto fits = [&, count = entries_.size()] {
    return excess <= 0 && count - victims.size() < max_entries_;
  };
  for (auto each = entries_.begin(); each != entries_.end() && !fits(); ++each) {
    const Entry& entry = **each;
    if (entry.identity_.owner != identity.owner || entry.session_ == session || !entry.complete_)
      continue;
    excess -= entry.identity_.bytes;
    victims.push_back(each);
  }
  if (!fits()) return false;
  for (const auto victim : victims) {
    (*victim)->Unlink();
    entries_.erase(victim);
  }
  return true;
}

}  // namespace tensord::server
