#ifndef SERVER_STORE_DATA_FOLDER_H_
#define SERVER_STORE_DATA_FOLDER_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/device/device.h"
#include "server/base/file.h"
#include "server/store/index.h"
#include "server/store/resident.h"

namespace tensord::server {

// The data folder: for each resident, a safetensors file and an entry that describes it.
//
// Replacing or deleting the entry is the one step by which a change takes effect. A file whose fate
// depends on that step is named *.pending, so that after a crash, the entries tell whether to keep
// it. No other file is ever deleted for having no entry.
class DataFolder {
 public:
  // Asks others to free that much of the disk, and says whether they have freed any.
  using MakeRoom = std::function<bool(int64_t bytes)>;

  // Creates the folder if need be. Fails if another daemon is using it.
  static absl::StatusOr<std::unique_ptr<DataFolder>> Open(const std::filesystem::path& folder,
                                                          absl::Span<Device* const> devices,
                                                          MakeRoom make_room);

  // What is damaged is logged and left on the disk.
  absl::StatusOr<std::vector<Resident>> Load();

  // Writes a pending file, and sets `file` and `checksum`. Thread-safe.
  absl::Status Write(Resident& resident) const;
  // Undoes that.
  void Discard(const Resident& resident) const;
  // Durably puts `added` in the place of `removed`, which has its name. Either may be null. If this
  // fails, `added` is discarded. Only removing needs no room on the disk.
  absl::Status Commit(const Resident* added, const Resident* removed);

 private:
  DataFolder(std::filesystem::path folder, File directory, absl::Span<Device* const> devices,
             MakeRoom make_room)
      : folder_(std::move(folder)),
        directory_(std::move(directory)),
        devices_(devices),
        make_room_(std::move(make_room)) {}

  absl::StatusOr<Index> ReadIndex();
  // Returns whether all were whole.
  bool ReadEntries(std::vector<Resident>& residents) const;
  absl::Status Migrate();
  absl::Status SetEntry(const Resident* added, const Resident* removed);
  absl::Status SyncEntries() const;
  std::filesystem::path EntryPath(std::string_view name) const;
  std::filesystem::path Final(const Resident& resident) const;
  std::filesystem::path Pending(const Resident& resident) const;
  absl::StatusOr<Device*> DeviceOf(const Resident::Part& part) const;
  absl::Status WriteParts(Resident& resident) const;
  absl::Status ReadParts(Resident& resident) const;
  void Sweep(absl::Span<const Resident> residents, bool index_is_whole) const;

  const std::filesystem::path folder_;
  File directory_;  // Holds the lock.
  const absl::Span<Device* const> devices_;
  const MakeRoom make_room_;
  // Until its first change, a folder stays as it was found: empty, or with these in its index.
  std::optional<std::vector<Resident>> unmigrated_;
};

}  // namespace tensord::server

#endif  // SERVER_STORE_DATA_FOLDER_H_
