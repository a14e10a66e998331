// The commands and calls of a Session that move elements to and from its client.
#include <algorithm>
#include <utility>

#include "core/ops/batching.h"
#include "core/ops/creation.h"
#include "server/secrets.h"
#include "server/session.h"
#include "server/wire.h"

namespace tensord::server {
namespace {

// Spelled out as a number, an element of any dtype takes about this much.
constexpr int64_t kReadableElementBytes = 8;

absl::Status NotStaged(uint64_t handle) {
  return absl::NotFoundError(absl::StrCat("no upload is staged for handle ", handle));
}

}  // namespace

absl::Status Session::Read(const v1::Read& read, Replies& replies) {
  const absl::StatusOr<Tensor> found = Find(read.tensor());
  if (found.ok()) scheduler_.FlushFor(*found->storage());
  TD_RETURN_IF_ERROR(scheduler_.TakeLateError());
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

absl::Status Session::Share(const v1::Share& share, Replies& replies) {
  if (commons_.handover == nullptr)
    return absl::FailedPreconditionError("memory is shared only over a Unix socket");
  const bool is_new = share.dtype() != v1::DATA_TYPE_UNSPECIFIED;
  Tensor tensor;
  if (is_new) {
    scheduler_.Flush();  // Earlier releases may be what makes room.
    TD_RETURN_IF_ERROR(CheckFree(share.tensor(), 1));
    TD_ASSIGN(const DType dtype, FromWire(share.dtype()));
    const Expr blank = Blank(context_, Dims(share.shape().begin(), share.shape().end()), dtype, {});
    TD_CHECK(blank);
    tensor = blank.tensor();
  } else {
    TD_RETURN_IF_ERROR(scheduler_.TakeLateError());
    TD_ASSIGN(tensor, Find(share.tensor()));
    TD_RETURN_IF_ERROR(CheckUnbatched(tensor));
    if (tensor.storage()->read_only())
      return Invalid("share: a resident tensor is read-only, and cannot be mapped");
    TD_RETURN_IF_ERROR(scheduler_.Quiesce(*tensor.storage()));
  }
  Storage& storage = *tensor.storage();
  if (!tensor.device().is_host() || storage.bytes() == 0)
    return Invalid("share: only a CPU tensor that has elements can be shared");
  v1::SharedMemory shared;
  shared.set_storage(storage.serial());
  shared.set_size(storage.bytes());
  if (!storage.adopted() || share.renew()) {
    TD_ASSIGN(const std::shared_ptr<MemoryFile> file, MemoryFile::TakeOver(storage));
    shared.set_ticket(commons_.handover->Offer(file));
  }
  if (is_new) Bind(share.tensor(), tensor);
  *replies.Add()->mutable_shared() = std::move(shared);
  return absl::OkStatus();
}

template <typename Description>
absl::Status Session::BeginUpload(const Description& tensor) {
  TD_ASSIGN(const DType dtype, FromWire(tensor.dtype()));
  if (tensor.result() == 0) return Invalid("an upload needs a handle for its result");
  scheduler_.Flush();  // Earlier releases may be what makes room.
  TD_RETURN_IF_ERROR(CheckFree(tensor.result(), 1));
  TD_ASSIGN(Device* const device, FindDevice(context_, tensor.device()));
  TD_ASSIGN(Uploader uploader, Uploader::Start(context_, *device, dtype,
                                               Dims(tensor.shape().begin(), tensor.shape().end())));
  uploads_.emplace(tensor.result(), Staged{std::move(uploader)});
  return absl::OkStatus();
}

absl::Status Session::Stage(const v1::Stage& stage, Replies& replies) {
  if (stage.hint().size() > Sha256::kBytes) return Invalid("a hint may have 32 bytes");
  const bool begins = stage.dtype() != v1::DATA_TYPE_UNSPECIFIED;
  if (begins) TD_RETURN_IF_ERROR(BeginUpload(stage));
  const auto found = uploads_.find(stage.result());
  if (found == uploads_.end()) {
    // The upload may have ended without its client hearing of that.
    TD_ASSIGN(const Tensor tensor, Find(stage.result()));
    replies.Add()->mutable_staged()->set_received(tensor.storage()->bytes());
    return absl::OkStatus();
  }
  Staged& staged = found->second;
  const Uploader& uploader = staged.uploader;
  if (begins && commons_.cache != nullptr) staged.key = {user_, uploader.bytes(), stage.hint()};
  v1::Staged reply;
  if (!staged.key.hint.empty() && uploader.received() == 0 && commons_.cache->MayHave(staged.key)) {
    reply.set_may_be_cached(stage.digest().empty());
    if (absl::Status recalled = Recall(staged, stage.digest()); !recalled.ok()) {
      uploads_.erase(found);
      return recalled;
    }
  }
  reply.set_received(uploader.received());
  if (uploader.received() == uploader.bytes()) TD_RETURN_IF_ERROR(FinishUpload(stage.result()));
  *replies.Add()->mutable_staged() = std::move(reply);
  return absl::OkStatus();
}

absl::Status Session::Recall(Staged& staged, std::string_view digest) {
  const std::shared_ptr<UploadCache::Entry> entry = commons_.cache->Find(staged.key, digest, this);
  Uploader& uploader = staged.uploader;
  while (entry && uploader.received() < uploader.bytes()) {
    TD_RETURN_IF_ERROR(scheduler_.health());
    absl::StatusOr<std::string> piece = entry->file().Read(
        uploader.received(), std::min(kPieceBytes, uploader.bytes() - uploader.received()));
    if (!piece.ok()) break;  // The client sends the rest.
    commons_.counters.recalled_bytes += std::ssize(*piece);
    TD_RETURN_IF_ERROR(uploader.Append(*std::move(piece)));
  }
  return absl::OkStatus();
}

absl::Status Session::Upload(const v1::UploadHeader& header,
                             absl::FunctionRef<bool(std::string&)> next) {
  const uint64_t handle = header.result();
  const bool is_staged = header.dtype() == v1::DATA_TYPE_UNSPECIFIED;
  if (!is_staged) {
    absl::MutexLock lock(mutex_);
    TD_RETURN_IF_ERROR(BeginUpload(header));
  }
  int64_t offset = std::min(header.offset(), kMaxElements);
  for (std::string piece; next(piece);) {
    const int64_t size = std::ssize(piece);
    absl::MutexLock lock(mutex_);
    if (absl::Status taken = Receive(handle, offset, std::exchange(piece, {})); !taken.ok()) {
      uploads_.erase(handle);
      return taken;
    }
    offset += size;
  }
  absl::MutexLock lock(mutex_);
  absl::Status finished = FinishUpload(handle);
  if (!is_staged) uploads_.erase(handle);
  return finished;
}

absl::Status Session::Receive(uint64_t handle, int64_t offset, std::string piece) {
  TD_RETURN_IF_ERROR(scheduler_.health());
  const auto found = uploads_.find(handle);
  // The call that this one stands in for may have got further than its client knows.
  if (found == uploads_.end())
    return handles_.contains(handle) ? absl::OkStatus() : NotStaged(handle);
  auto& [uploader, key, copy] = found->second;
  if (offset < 0 || offset > uploader.received())
    return Invalid("the data begins at ", offset, ", and ", uploader.received(),
                   " bytes have come");
  piece.erase(0, uploader.received() - offset);
  if (piece.empty()) return absl::OkStatus();
  commons_.counters.uploaded_bytes += std::ssize(piece);
  if (uploader.received() == 0 && !key.hint.empty()) copy = commons_.cache->Add(key, this);
  if (copy && !copy->file().Append(piece).ok()) copy = nullptr;
  return uploader.Append(std::move(piece));
}

absl::Status Session::FinishUpload(uint64_t handle) {
  const auto found = uploads_.find(handle);
  if (found == uploads_.end())
    return handles_.contains(handle) ? absl::OkStatus() : NotStaged(handle);
  TD_ASSIGN(const Tensor tensor, found->second.uploader.Finish());
  if (found->second.copy) found->second.copy->Complete();
  uploads_.erase(found);
  TD_RETURN_IF_ERROR(CheckFree(handle, 1));
  Bind(handle, tensor);
  return absl::OkStatus();
}

absl::Status Session::Download(uint64_t handle, int64_t offset,
                               absl::FunctionRef<bool(std::string)> send) {
  Tensor tensor;
  {
    absl::MutexLock lock(mutex_);
    TD_ASSIGN(const Tensor found, Find(handle));
    // Unlike a graph, an alias may be dropped without the lock.
    tensor = found.Alias();
  }
  const int64_t size = SizeOf(tensor.dtype()), count = tensor.layout().numel();
  if (offset < 0 || offset % size != 0 || offset / size > count)
    return Invalid("offset ", offset, " is not that of an element of the tensor");
  for (int64_t sent = offset / size; sent < count;) {
    absl::ReleasableMutexLock lock(mutex_);
    context_.origin = {"download"};
    TD_ASSIGN(std::string piece, ReadPiece({context_, tensor}, sent, kPieceBytes / size));
    lock.Release();
    sent += std::ssize(piece) / size;
    commons_.counters.downloaded_bytes += std::ssize(piece);
    if (!send(std::move(piece))) return absl::CancelledError("the client stopped reading");
  }
  return absl::OkStatus();
}

}  // namespace tensord::server
