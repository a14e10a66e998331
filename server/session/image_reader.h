#ifndef SERVER_SESSION_IMAGE_READER_H_
#define SERVER_SESSION_IMAGE_READER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/runtime/scheduler.h"
#include "server/session/image_writer.h"

namespace tensord::server {

absl::Status FromImage(const image::Error& error);
// The error for an image that is not what was written.
absl::Status DamagedImage(std::string_view how);

// Makes the tensors of an image again. They stay on the disk until they are used.
class ImageReader {
 public:
  ImageReader(Scheduler& scheduler, const SessionImage& image)
      : scheduler_(scheduler), image_(image) {}

  // Passes on each record that is neither a storage nor a tensor.
  absl::Status Read(absl::FunctionRef<absl::Status(const image::Record&)> take);
  absl::StatusOr<Tensor> TensorNumbered(uint64_t number) const;
  // For SpillFile::Thaw.
  const std::map<int64_t, int64_t>& extents() const { return extents_; }

 private:
  absl::StatusOr<image::Chunk> Load(const image::Extent& extent) const;
  absl::StatusOr<std::shared_ptr<Storage>> Restore(const image::Storage& record);
  absl::Status Borrow(const image::Storage& record, std::shared_ptr<Storage>& storage);
  absl::StatusOr<Tensor> Restore(const image::Tensor& record) const;
  absl::Status RestoreHistory(const image::Tensor& record, const Tensor& tensor) const;

  Scheduler& scheduler_;
  const SessionImage& image_;
  std::vector<std::shared_ptr<Storage>> storages_;
  std::vector<Tensor> tensors_;
  std::map<int64_t, int64_t> extents_;
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_IMAGE_READER_H_
