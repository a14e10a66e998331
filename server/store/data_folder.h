#ifndef SERVER_STORE_DATA_FOLDER_H_
#define SERVER_STORE_DATA_FOLDER_H_

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/device/device.h"
#include "server/base/file.h"
#include "server/store/resident.h"

namespace tensord::server {

// The data folder: a safetensors file for each resident, and an index.
//
// Replacing the index is the one step by which a change takes effect. A file whose fate depends on
// that step is named *.pending, so that after a crash, the index tells whether to keep it. No other
// file is ever deleted for not being in the index.
class DataFolder {
 public:
  // Creates the folder if need be. Fails if another daemon is using it.
  static absl::StatusOr<std::unique_ptr<DataFolder>> Open(const std::filesystem::path& folder,
                                                          absl::Span<Device* const> devices);

  // What is damaged is logged and left on the disk.
  absl::StatusOr<std::vector<Resident>> Load();

  // Writes a pending file, and sets `file` and `checksum`. Thread-safe.
  absl::Status Write(Resident& resident) const;
  // Undoes that.
  void Discard(const Resident& resident) const;
  // Makes `all` the index, durably. Against the previous one, it has `added` and lacks `removed`.
  // Either may be null. If this fails, `added` is discarded.
  absl::Status Commit(absl::Span<const Resident* const> all, const Resident* added,
                      const Resident* removed);

 private:
  DataFolder(std::filesystem::path folder, File directory, absl::Span<Device* const> devices)
      : folder_(std::move(folder)), directory_(std::move(directory)), devices_(devices) {}

  std::filesystem::path Final(const Resident& resident) const;
  std::filesystem::path Pending(const Resident& resident) const;
  absl::StatusOr<Device*> DeviceOf(const Resident::Part& part) const;
  absl::Status WriteParts(Resident& resident) const;
  absl::Status ReadParts(Resident& resident) const;
  absl::Status Replace(std::string_view name, std::string_view text);
  void Sweep(absl::Span<const Resident> residents, bool index_is_whole) const;

  const std::filesystem::path folder_;
  File directory_;  // Holds the lock.
  const absl::Span<Device* const> devices_;
};

}  // namespace tensord::server

#endif  // SERVER_STORE_DATA_FOLDER_H_
