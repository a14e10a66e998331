#ifndef CORE_CUDA_DRIVER_DISK_CACHE_H_
#define CORE_CUDA_DRIVER_DISK_CACHE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace tensord::cuda {

// A bounded map of strings in a folder, which several threads and processes may share. It is only a
// cache: a file that cannot be written is skipped, and one that is damaged is a miss.
class DiskCache {
 public:
  // An empty `folder` keeps nothing.
  DiskCache(std::filesystem::path folder, int64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  std::optional<std::string> Get(std::string_view key) const;
  // Makes room by removing what was used longest ago.
  void Put(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path PathOf(std::string_view key) const;
  void Prune() const;

  const std::filesystem::path folder_;
  const int64_t max_bytes_;
};

}  // namespace tensord::cuda

#endif  // CORE_CUDA_DRIVER_DISK_CACHE_H_
