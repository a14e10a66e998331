#include "core/cuda/driver/disk_cache.h"

#include <algorithm>
#include <fstream>
#include <functional>
#include <iterator>
#include <random>
#include <tuple>
#include <vector>

#include "absl/strings/str_format.h"

namespace tensord::cuda {
namespace {

namespace fs = std::filesystem;

// Nothing else in the folder is touched.
constexpr std::string_view kExtension = ".kernel";
constexpr size_t kDigestBytes = 16;

std::string Digest(std::string_view bytes) {
  return absl::StrFormat("%016x", std::hash<std::string_view>()(bytes));
}

}  // namespace

// A file holds the digest of its value, the whole key, and the value.
std::optional<std::string> DiskCache::Get(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const fs::path path = PathOf(key);
  std::ifstream file(path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  if (bytes.size() < kDigestBytes + key.size() || bytes.compare(kDigestBytes, key.size(), key) != 0)
    return std::nullopt;
  std::string value = bytes.substr(kDigestBytes + key.size());
  if (!bytes.starts_with(Digest(value))) return std::nullopt;
  std::error_code ignored;
  last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return value;
}

void DiskCache::Put(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  create_directories(folder_, ignored);
  const fs::path draft =
      folder_ / absl::StrFormat("draft-%08x%s", std::random_device()(), kExtension);
  std::ofstream(draft, std::ios::binary) << Digest(value) << key << value;
  rename(draft, PathOf(key), ignored);
  Prune();
}

fs::path DiskCache::PathOf(std::string_view key) const {
  return folder_ / Digest(key).append(kExtension);
}

void DiskCache::Prune() const {
  std::vector<std::tuple<fs::file_time_type, int64_t, fs::path>> files;
  std::error_code error, vanished;
  for (fs::directory_iterator entry(folder_, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (entry->path().extension() != kExtension) continue;
    const auto bytes = static_cast<int64_t>(entry->file_size(vanished));
    if (!vanished) files.emplace_back(entry->last_write_time(vanished), bytes, entry->path());
  }
  std::ranges::sort(files, std::greater());
  int64_t total = 0;
  for (const auto& [time, bytes, path] : files) {
    total += bytes;
    if (total > max_bytes_) remove(path, vanished);
  }
}

}  // namespace tensord::cuda
