#ifndef SERVER_SESSION_TRANSFERS_H_
#define SERVER_SESSION_TRANSFERS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/ops/copy/transfer.h"
#include "server/session/handle_table.h"
#include "server/session/image_writer.h"
#include "server/session/shared_resources.h"
#include "server/session/wire.h"
#include "tensord/v1/tensor_service.pb.h"

namespace tensord::server {

// The most that one reply, or one message of a download, carries.
inline constexpr int64_t kPieceBytes = 1 << 20;

// Moves elements between a session's tensors and its client. Not thread-safe.
class Transfers {
 public:
  Transfers(SharedResources& shared, const std::string& user, Context& context,
            HandleTable& handles)
      : shared_(shared), user_(user), context_(context), handles_(handles) {}
  ~Transfers();

  // Each runs the command of that name, and adds its reply unless it fails.
  absl::Status Read(const v1::Read& read, Replies& replies);
  absl::Status Share(const v1::Share& share, Replies& replies);
  absl::Status Stage(const v1::Stage& stage, Replies& replies);

  // The steps of an upload. One that was staged has begun already.
  absl::Status BeginUpload(const v1::UploadHeader& header);
  // `piece` begins at `offset`. What has arrived already is skipped.
  absl::Status Receive(uint64_t handle, int64_t offset, std::string piece);
  absl::Status FinishUpload(uint64_t handle);
  void AbandonUpload(uint64_t handle) { uploads_.erase(handle); }

  absl::Status SaveUploads(ImageWriter& writer) const;
  absl::Status RestoreUpload(uint64_t handle, Tensor tensor, int64_t received);

  // Waits for `tensor`, and returns up to `bytes` of it, from element `first` on.
  absl::StatusOr<std::string> DownloadPiece(const Tensor& tensor, int64_t first, int64_t bytes);

 private:
  struct Staged {
    Staged(HandleTable& handles, uint64_t handle, Uploader started)
        : reservation(handles, handle), uploader(std::move(started)) {}

    HandleTable::Reservation reservation;
    Uploader uploader;
    UploadCache::Key key = {};                 // Its hint is empty if it is not to be cached.
    std::shared_ptr<UploadCache::Entry> copy;  // Grows with the upload.
  };

  // Takes a Stage or an UploadHeader.
  template <typename Description>
  absl::Status Begin(const Description& tensor);
  absl::Status FillFromCache(Staged& staged, std::string_view digest);

  SharedResources& shared_;
  const std::string& user_;
  Context& context_;
  HandleTable& handles_;
  absl::node_hash_map<uint64_t, Staged> uploads_;
};

}  // namespace tensord::server

#endif  // SERVER_SESSION_TRANSFERS_H_
