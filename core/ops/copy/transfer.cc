#include "core/ops/copy/transfer.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/resize_and_overwrite.h"
#include "core/ops/launcher.h"
#include "core/ops/transforms/vmap.h"

namespace tensord {
namespace {

// The largest block of at most `limit` elements that starts at element `first`.
Layout PieceOf(const Layout& whole, int64_t first, int64_t limit) {
  if (whole.IsContiguous())
    return {{std::min(limit, whole.numel() - first)}, {1}, whole.offset + first};
  Layout piece = whole;
  for (int d = whole.rank() - 1; d >= 0; --d) {
    const int64_t index = first % whole.shape[d];
    first /= whole.shape[d];
    piece.offset += index * whole.strides[d];
    piece.shape[d] = std::clamp<int64_t>(limit, 1, whole.shape[d] - index);
    limit = index == 0 ? limit / whole.shape[d] : 0;
  }
  return piece;
}

}  // namespace

absl::StatusOr<Uploader> Uploader::Start(Context& context, Device& device, DType dtype,
                                         const Dims& shape) {
  const Expr blank = Allocate(context, device, dtype, shape);
  TD_PROPAGATE(blank);
  return Uploader(context.scheduler, blank.tensor(), 0);
}

absl::Status Uploader::Append(std::string bytes) {
  const int64_t end = received_ + std::ssize(bytes);
  if (end > tensor_.storage()->bytes()) return Mismatch(end);
  if (tensor_.dtype() == DType::kBool) {
    for (char& byte : bytes) byte = byte != 0;
  }
  TD_ASSIGN(const Event copied,
            scheduler_->Upload(std::move(bytes), *tensor_.storage(), received_));
  // One piece is copied while the next arrives, and no more than that is held.
  std::exchange(previous_, copied).Await();
  received_ = end;
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Uploader::Finish() const {
  if (received_ != tensor_.storage()->bytes()) return Mismatch(received_);
  return tensor_;
}

absl::Status Uploader::Mismatch(int64_t given) const {
  return Invalid("a ", tensor_.dtype(), " tensor of shape ", Show(tensor_.shape()), " takes ",
                 tensor_.storage()->bytes(), " bytes, and ", given, " were given");
}

absl::StatusOr<std::string> ReadPiece(const Expr& x, int64_t first, int64_t limit) {
  TD_RETURN_IF_ERROR(CheckUnbatched(x.tensor()));
  Expr piece(x.context(), Tensor(x->storage(), x.dtype(), PieceOf(x->layout(), first, limit)));
  if (!piece->layout().IsContiguous()) piece = Packed(piece);
  TD_PROPAGATE(piece);
  std::string bytes;
  absl::StringResizeAndOverwrite(bytes, piece.numel() * SizeOf(x.dtype()),
                                 [](char*, size_t size) { return size; });
  TD_RETURN_IF_ERROR(x.context().scheduler.Download(
      *piece->storage(), piece->layout().offset * SizeOf(x.dtype()), absl::MakeSpan(bytes)));
  return bytes;
}

absl::StatusOr<int64_t> ReadCount(const Expr& count) {
  TD_PROPAGATE(count);
  TD_RETURN_IF_ERROR(CheckUnbatched(count.tensor()));
  const absl::StatusOr<std::string> bytes = ReadPiece(count, 0, 1);
  if (!bytes.ok()) {
    // The failure that spoiled the count is reported now, and so not again.
    TD_RETURN_IF_ERROR(count.context().scheduler.TakeLateError());
    return bytes.status();
  }
  int64_t value = 0;
  std::memcpy(&value, bytes->data(), sizeof(value));
  return value;
}

}  // namespace tensord
