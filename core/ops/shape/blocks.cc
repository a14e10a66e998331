#include "core/ops/shape/blocks.h"

#include <algorithm>

#include "core/ops/shape/view.h"

namespace tensord {

// A CPU's block stays in its cache, and a GPU's takes much longer than its launches.
int64_t BlockElements(const Expr& model) {
  const int64_t elements = model->device().is_host() ? 1 << 20 : 1 << 24;
  return elements / ExampleCount(model.context().vmap_dims);
}

absl::Status ForEachBlock(const Dims& shape, int64_t limit,
                          absl::FunctionRef<absl::Status(const Block&)> visit) {
  if (Numel(shape) == 0) return absl::OkStatus();
  const int rank = std::ssize(shape);
  Dims steps(rank);
  for (int d = rank - 1; d >= 0; limit /= shape[d--])
    steps[d] = std::clamp<int64_t>(limit, 1, shape[d]);
  for (Block block = {Dims(rank, 0), steps};;) {
    for (int d = 0; d < rank; ++d) block.shape[d] = std::min(steps[d], shape[d] - block.start[d]);
    TD_RETURN_IF_ERROR(visit(block));
    int d = rank - 1;
    for (; d >= 0 && (block.start[d] += steps[d]) >= shape[d]; --d) block.start[d] = 0;
    if (d < 0) return absl::OkStatus();
  }
}

Expr Within(const Expr& x, const Block& block) {
  Expr view = x;
  for (int d = 0; d < std::ssize(block.shape); ++d) {
    if (block.shape[d] != x.size(d)) view = Slice(view, d, block.start[d], block.shape[d]);
  }
  return view;
}

}  // namespace tensord
