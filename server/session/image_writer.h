#ifndef SERVER_SESSION_IMAGE_WRITER_H_
#define SERVER_SESSION_IMAGE_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/runtime/scheduler.h"
#include "server/session/image.pb.h"
#include "server/spill/spill_file.h"
#include "server/store/residents.h"

namespace tensord::server {

// A session that is on the disk alone. image.proto has the format.
struct SessionImage {
  static constexpr uint32_t kVersion = 1;

  image::Header header;
  std::shared_ptr<SpillFile> file;  // Frozen.
  // One for each that the header lists. Null if that is no longer there.
  std::vector<Residents::Pointer> residents;
};

void ToImage(const absl::Status& status, image::Error& error);

// Writes the records of a session whose work has finished, and whose storages have been spilled.
class ImageWriter {
 public:
  // Memory that the session has borrowed from one of `published` is noted, and not copied.
  ImageWriter(Scheduler& scheduler, SessionImage& image,
              const std::vector<Residents::Pointer>& published);

  absl::Status Add(image::Record record);
  // Adds it, and what it refers to, unless that has been done. Returns its number.
  absl::StatusOr<uint64_t> Add(const Tensor& tensor);
  absl::Status Finish();

 private:
  struct Part {
    Residents::Pointer resident;
    uint32_t index;
  };

  absl::Status AddAlone(const Tensor& tensor);
  absl::StatusOr<uint64_t> Add(const std::shared_ptr<Storage>& storage);
  absl::Status AddContents(const std::shared_ptr<Storage>& storage, image::Storage& record);
  uint32_t NumberOf(const Residents::Pointer& resident);

  Scheduler& scheduler_;
  SessionImage& image_;
  absl::flat_hash_map<std::pair<const Device*, const std::byte*>, Part> parts_;
  absl::flat_hash_map<const Storage*, uint64_t> storages_;
  absl::flat_hash_map<const History*, uint64_t> tensors_;  // 0 while it waits for others.
  uint64_t tensor_count_ = 0;
  image::Chunk chunk_;
  size_t chunk_bytes_ = 0;
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_IMAGE_WRITER_H_
