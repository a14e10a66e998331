#include "server/session/transfers.h"

#include <algorithm>
#include <utility>

#include "core/ops/creation/creation.h"
#include "core/ops/table.h"
#include "core/ops/transforms/vmap.h"
#include "server/base/crypto.h"
#include "server/session/image_reader.h"

namespace tensord::server {
namespace {

// Spelled out as a number, an element of any dtype takes about this much.
constexpr int64_t kReadableElementBytes = 8;

absl::Status NotStaged(uint64_t handle) {
  return absl::NotFoundError(absl::StrCat("no upload is staged for handle ", handle));
}

}  // namespace

Transfers::~Transfers() {
  uploads_.clear();
  if (shared_.cache != nullptr) shared_.cache->NoteEnded(this);
}

absl::Status Transfers::Read(const v1::Read& read, Replies& replies) {
  const absl::StatusOr<Tensor> found = handles_.Find(read.tensor());
  if (found.ok()) context_.scheduler.FlushFor(*found->storage());
  TD_RETURN_IF_ERROR(context_.scheduler.TakeLateError());
  TD_ASSIGN(const Tensor tensor, found);
  const int64_t limit = kPieceBytes / (read.raw() ? SizeOf(tensor.dtype()) : kReadableElementBytes);
  if (tensor.layout().numel() > limit) {
    if (read.describe_large()) {
      ToWire(tensor, "", read.raw(), *replies.Add()->mutable_tensor());
      return absl::OkStatus();
    }
    return absl::ResourceExhaustedError(
        absl::StrCat("read: shape ", Show(tensor.shape()), " has more than the ", limit,
                     " elements that fit in a reply; use Download"));
  }
  context_.origin = {"read"};
  TD_ASSIGN(std::string bytes, ReadPiece({context_, tensor}, 0, limit));
  ToWire(tensor, std::move(bytes), read.raw(), *replies.Add()->mutable_tensor());
  return absl::OkStatus();
}

absl::Status Transfers::Share(const v1::Share& share, Replies& replies) {
  if (shared_.fd_server == nullptr)
    return absl::FailedPreconditionError("memory is shared only over a Unix socket");
  const bool is_new = share.dtype() != v1::DATA_TYPE_UNSPECIFIED;
  Tensor tensor;
  if (is_new) {
    context_.scheduler.Flush();  // Earlier releases may be what makes room.
    TD_RETURN_IF_ERROR(handles_.CheckFree(share.tensor(), 1));
    TD_ASSIGN(const DType dtype, FromWire(share.dtype()));
    const Expr blank = Blank(context_, Dims(share.shape().begin(), share.shape().end()), dtype, {});
    TD_PROPAGATE(blank);
    tensor = blank.tensor();
  } else {
    TD_RETURN_IF_ERROR(context_.scheduler.TakeLateError());
    TD_ASSIGN(tensor, handles_.Find(share.tensor()));
    TD_RETURN_IF_ERROR(CheckUnbatched(tensor));
    if (tensor.storage()->read_only())
      return Invalid("share: a resident tensor is read-only, and cannot be mapped");
  }
  Storage& storage = *tensor.storage();
  if (!tensor.device().is_host() || storage.bytes() == 0)
    return Invalid("share: only a CPU tensor that has elements can be shared");
  v1::SharedMemory shared;
  shared.set_storage(storage.serial());
  shared.set_size(storage.bytes());
  TD_RETURN_IF_ERROR(context_.scheduler.WithContents(tensor.storage(), /*will_write=*/true, [&] {
    if (storage.adopted() && !share.renew()) return absl::OkStatus();
    TD_ASSIGN(const std::shared_ptr<MemoryFile> file, MemoryFile::TakeOver(storage));
    shared.set_ticket(shared_.fd_server->Offer(file));
    return absl::OkStatus();
  }));
  if (is_new) handles_.Bind(share.tensor(), tensor);
  *replies.Add()->mutable_shared() = std::move(shared);
  return absl::OkStatus();
}

template <typename Description>
absl::Status Transfers::Begin(const Description& tensor) {
  TD_ASSIGN(const DType dtype, FromWire(tensor.dtype()));
  if (tensor.result() == 0) return Invalid("an upload needs a handle for its result");
  context_.scheduler.Flush();  // Earlier releases may be what makes room.
  TD_RETURN_IF_ERROR(handles_.CheckFree(tensor.result(), 1));
  TD_ASSIGN(Device* const device, FindDevice(context_, tensor.device()));
  TD_ASSIGN(Uploader uploader, Uploader::Start(context_, *device, dtype,
                                               Dims(tensor.shape().begin(), tensor.shape().end())));
  uploads_.try_emplace(tensor.result(), handles_, tensor.result(), std::move(uploader));
  return absl::OkStatus();
}

absl::Status Transfers::BeginUpload(const v1::UploadHeader& header) { return Begin(header); }

absl::Status Transfers::Stage(const v1::Stage& stage, Replies& replies) {
  if (stage.hint().size() > Sha256::kBytes) return Invalid("a hint may have 32 bytes");
  const bool begins = stage.dtype() != v1::DATA_TYPE_UNSPECIFIED;
  if (begins) TD_RETURN_IF_ERROR(Begin(stage));
  const auto found = uploads_.find(stage.result());
  if (found == uploads_.end()) {
    // The upload may have ended without its client hearing of that.
    TD_ASSIGN(const Tensor tensor, handles_.Find(stage.result()));
    replies.Add()->mutable_staged()->set_received(tensor.storage()->bytes());
    return absl::OkStatus();
  }
  Staged& staged = found->second;
  const Uploader& uploader = staged.uploader;
  if (begins && shared_.cache != nullptr) staged.key = {user_, uploader.bytes(), stage.hint()};
  v1::Staged reply;
  if (!staged.key.hint.empty() && uploader.received() == 0 && shared_.cache->MayHave(staged.key)) {
    reply.set_may_be_cached(stage.digest().empty());
    if (absl::Status recalled = FillFromCache(staged, stage.digest()); !recalled.ok()) {
      uploads_.erase(found);
      return recalled;
    }
  }
  reply.set_received(uploader.received());
  if (uploader.received() == uploader.bytes()) TD_RETURN_IF_ERROR(FinishUpload(stage.result()));
  *replies.Add()->mutable_staged() = std::move(reply);
  return absl::OkStatus();
}

absl::Status Transfers::FillFromCache(Staged& staged, std::string_view digest) {
  const std::shared_ptr<UploadCache::Entry> entry = shared_.cache->Find(staged.key, digest, this);
  Uploader& uploader = staged.uploader;
  while (entry && uploader.received() < uploader.bytes()) {
    TD_RETURN_IF_ERROR(context_.scheduler.health());
    absl::StatusOr<std::string> piece = entry->file().Read(
        uploader.received(), std::min(kPieceBytes, uploader.bytes() - uploader.received()));
    if (!piece.ok()) break;  // The client sends the rest.
    shared_.counters.recalled_bytes += std::ssize(*piece);
    TD_RETURN_IF_ERROR(uploader.Append(*std::move(piece)));
  }
  return absl::OkStatus();
}

absl::Status Transfers::Receive(uint64_t handle, int64_t offset, std::string piece) {
  TD_RETURN_IF_ERROR(context_.scheduler.health());
  const auto found = uploads_.find(handle);
  // An earlier attempt may have finished the upload without its client hearing of that.
  if (found == uploads_.end())
    return handles_.IsBound(handle) ? absl::OkStatus() : NotStaged(handle);
  auto& [reservation, uploader, key, copy] = found->second;
  if (offset < 0 || offset > uploader.received())
    return Invalid("the data begins at ", offset, ", and ", uploader.received(),
                   " bytes have come");
  piece.erase(0, uploader.received() - offset);
  if (piece.empty()) return absl::OkStatus();
  shared_.counters.uploaded_bytes += std::ssize(piece);
  if (uploader.received() == 0 && !key.hint.empty()) copy = shared_.cache->Add(key, this);
  if (copy && !copy->file().Append(piece).ok()) copy = nullptr;
  return uploader.Append(std::move(piece));
}

absl::Status Transfers::FinishUpload(uint64_t handle) {
  const auto found = uploads_.find(handle);
  if (found == uploads_.end())
    return handles_.IsBound(handle) ? absl::OkStatus() : NotStaged(handle);
  TD_ASSIGN(const Tensor tensor, found->second.uploader.Finish());
  if (found->second.copy) found->second.copy->Complete();
  uploads_.erase(found);
  TD_RETURN_IF_ERROR(handles_.CheckFree(handle, 1));
  handles_.Bind(handle, tensor);
  return absl::OkStatus();
}

absl::Status Transfers::SaveUploads(ImageWriter& writer) const {
  for (const auto& [handle, staged] : uploads_) {
    TD_ASSIGN(const uint64_t tensor, writer.Add(staged.uploader.unfinished()));
    image::Record record;
    record.mutable_upload()->set_handle(handle);
    record.mutable_upload()->set_tensor(tensor);
    record.mutable_upload()->set_received(staged.uploader.received());
    TD_RETURN_IF_ERROR(writer.Add(std::move(record)));
  }
  return absl::OkStatus();
}

absl::Status Transfers::RestoreUpload(uint64_t handle, Tensor tensor, int64_t received) {
  const Storage& storage = *tensor.storage();
  if (received < 0 || received > storage.bytes() || storage.is_borrowed() ||
      handles_.IsTaken(handle))
    return DamagedImage("an upload cannot go on");
  uploads_.try_emplace(handle, handles_, handle,
                       Uploader(context_.scheduler, std::move(tensor), received));
  return absl::OkStatus();
}

absl::StatusOr<std::string> Transfers::DownloadPiece(const Tensor& tensor, int64_t first,
                                                     int64_t bytes) {
  context_.origin = {"download"};
  TD_ASSIGN(std::string piece, ReadPiece({context_, tensor}, first,
                                         std::max<int64_t>(1, bytes / SizeOf(tensor.dtype()))));
  shared_.counters.downloaded_bytes += std::ssize(piece);
  return piece;
}

}  // namespace tensord::server
