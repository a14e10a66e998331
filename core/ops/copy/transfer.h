// Moves a tensor's elements between the host and a device, in row-major order and in pieces.
#ifndef CORE_OPS_COPY_TRANSFER_H_
#define CORE_OPS_COPY_TRANSFER_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/ops/expr.h"

namespace tensord {

// Fills a new tensor with bytes as they arrive.
class Uploader {
 public:
  static absl::StatusOr<Uploader> Start(Context& context, Device& device, DType dtype,
                                        const Dims& shape);

  // Goes on with one that had got so far.
  Uploader(Scheduler& scheduler, Tensor tensor, int64_t received)
      : scheduler_(&scheduler), tensor_(std::move(tensor)), received_(received) {}

  const Tensor& unfinished() const { return tensor_; }
  int64_t received() const { return received_; }
  int64_t bytes() const { return tensor_.storage()->bytes(); }

  absl::Status Append(std::string bytes);
  // Fails unless exactly the tensor's bytes have arrived.
  absl::StatusOr<Tensor> Finish() const;

 private:
  absl::Status Mismatch(int64_t given) const;

  Scheduler* scheduler_;
  Tensor tensor_;
  int64_t received_;
  Event previous_;
};

// Waits for `x`, and returns its elements from the `first` on: at least one and at most `limit`, or
// none if there are no more.
absl::StatusOr<std::string> ReadPiece(const Expr& x, int64_t first, int64_t limit);

// Waits for a 0-d int64 on which a shape depends.
absl::StatusOr<int64_t> ReadCount(const Expr& count);

}  // namespace tensord

#endif  // CORE_OPS_COPY_TRANSFER_H_
