#include "server/transfer/upload_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "server/base/crypto.h"

namespace tensord::server {
namespace {

constexpr int64_t kHashBytes = 1 << 20;
constexpr int64_t kMaxEntries = 16384;

// O_TMPFILE would do it in one step, but not on every file system.
absl::StatusOr<File> NewNamelessFile(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / absl::StrCat("tensord-", RandomName());
  absl::StatusOr<File> file = File::Open(path, O_RDWR | O_CREAT | O_EXCL);
  if (file.ok()) unlink(path.c_str());
  return file;
}

// A tenth of the disk is left to others.
bool DiskHasRoom(const std::string& folder, int64_t bytes) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(folder, error);
  return !error && space.available > space.capacity / 10 + bytes;
}

}  // namespace

const std::string& UploadCache::Entry::Digest() {
  absl::call_once(hashed_, [this] {
    Sha256 hash;
    for (int64_t done = 0; done < key_.bytes; done += kHashBytes) {
      const absl::StatusOr<std::string> piece =
          file_.Read(done, std::min(kHashBytes, key_.bytes - done));
      if (!piece.ok()) return;
      hash.Add(*piece);
    }
    digest_ = hash.Finish();
  });
  return digest_;
}

absl::StatusOr<std::unique_ptr<UploadCache>> UploadCache::Open(std::string folder, int64_t quota) {
  TD_RETURN_IF_ERROR(NewNamelessFile(folder).status());
  return std::unique_ptr<UploadCache>(new UploadCache(std::move(folder), quota));
}

// Each entry holds a descriptor, and connections must not run out of those.
UploadCache::UploadCache(std::string folder, int64_t quota)
    : folder_(std::move(folder)),
      quota_(quota),
      max_entries_(std::min(kMaxEntries, sysconf(_SC_OPEN_MAX) / 2)) {}

bool UploadCache::MayHave(const Key& key) const {
  absl::MutexLock lock(mutex_);
  return std::ranges::any_of(
      entries_, [&](const auto& entry) { return entry->complete_ && entry->key_ == key; });
}

std::shared_ptr<UploadCache::Entry> UploadCache::Find(const Key& key, std::string_view digest,
                                                      const void* session) {
  std::vector<std::shared_ptr<Entry>> candidates;
  {
    absl::MutexLock lock(mutex_);
    std::ranges::copy_if(entries_, std::back_inserter(candidates),
                         [&](const auto& entry) { return entry->complete_ && entry->key_ == key; });
  }
  for (const std::shared_ptr<Entry>& entry : candidates) {
    if (digest.empty() || entry->Digest() != digest) continue;
    absl::MutexLock lock(mutex_);
    entry->session_ = session;
    if (const auto place = std::ranges::find(entries_, entry); place != entries_.end())
      entries_.splice(entries_.end(), entries_, place);
    return entry;
  }
  return nullptr;
}

std::shared_ptr<UploadCache::Entry> UploadCache::Add(const Key& key, const void* session) {
  absl::MutexLock lock(mutex_);
  if (!MakeRoom(key, session) || !DiskHasRoom(folder_, key.bytes)) return nullptr;
  absl::StatusOr<File> file = NewNamelessFile(folder_);
  if (!file.ok()) return nullptr;
  return entries_.emplace_back(std::make_shared<Entry>(key, *std::move(file), session));
}

void UploadCache::NoteEnded(const void* session) {
  absl::MutexLock lock(mutex_);
  for (const std::shared_ptr<Entry>& entry : entries_) {
    if (entry->session_ == session) entry->session_ = nullptr;
  }
  std::erase_if(entries_, IsAbandoned);
}

int64_t UploadCache::bytes() const {
  absl::MutexLock lock(mutex_);
  int64_t total = 0;
  for (const std::shared_ptr<Entry>& entry : entries_) total += entry->key_.bytes;
  return total;
}

bool UploadCache::IsAbandoned(const std::shared_ptr<Entry>& entry) {
  return entry.use_count() == 1 && !entry->complete_;
}

// Evicts nothing unless that makes enough room.
bool UploadCache::MakeRoom(const Key& key, const void* session) {
  std::erase_if(entries_, IsAbandoned);
  int64_t excess = key.bytes - quota_;
  for (const std::shared_ptr<Entry>& entry : entries_)
    excess += entry->key_.user == key.user ? entry->key_.bytes : 0;
  std::vector<decltype(entries_)::iterator> victims;
  auto fits = [&, count = entries_.size()] {
    return excess <= 0 && count - victims.size() < max_entries_;
  };
  for (auto each = entries_.begin(); each != entries_.end() && !fits(); ++each) {
    const Entry& entry = **each;
    if (entry.key_.user != key.user || entry.session_ == session || !entry.complete_) continue;
    excess -= entry.key_.bytes;
    victims.push_back(each);
  }
  if (!fits()) return false;
  for (const auto victim : victims) entries_.erase(victim);
  return true;
}

}  // namespace tensord::server
