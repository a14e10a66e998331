// The two ops that object detectors need, as torchvision defines them. A box is x1, y1, x2, y2.
#include <algorithm>
#include <array>

#include "core/ops/copy/assign.h"
#include "core/ops/copy/transfer.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/indexing/selection.h"
#include "core/ops/indexing/sort.h"
#include "core/ops/nn/im2col.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"
#include "core/ops/transforms/vmap.h"

namespace tensord {
namespace {

constexpr int64_t kBoxesAtOnce = 256, kMaxSamples = 1 << 10;

// The intersection over union of each of the boxes `a` with each of `b`.
Expr Overlaps(const Expr& a, const Expr& b) {
  auto down = [&](int column) { return Slice(a, 1, column, 1); };
  auto across = [&](int column) { return Select(b, 1, column); };
  auto shared = [&](int d) {
    return Maximum(Minimum(down(d + 2), across(d + 2)) - Maximum(down(d), across(d)), 0);
  };
  auto area = [](auto side) { return (side(2) - side(0)) * (side(3) - side(1)); };
  const Expr intersection = shared(0) * shared(1);
  return intersection / (area(down) + area(across) - intersection);
}

// Each box takes one small launch, and no step waits for the device.
Expr Suppress(const Expr& boxes, const Expr& scores, Scalar threshold) {
  TD_RETURN_IF_ERROR(CheckFloat(boxes));
  if (boxes.rank() != 2 || boxes.size(1) != 4 || scores.shape() != Dims{boxes.size(0)})
    return Invalid("takes boxes of shape (n, 4) and n scores, not shapes ", Show(boxes.shape()),
                   " and ", Show(scores.shape()));
  const Override<bool> off_tape(boxes.context().grad_enabled, false);
  const int64_t count = boxes.size(0);
  const Expr order = Argsort(scores, 0, /*descending=*/true),
             sorted = IndexSelect(Wide(boxes), 0, order);
  const Expr dropped = Equal(order, -1);
  for (int64_t first = 0; first < count; first += kBoxesAtOnce) {
    const int64_t rows = std::min(kBoxesAtOnce, count - first);
    const Expr covers =
        Overlaps(Slice(sorted, 0, first, rows), Slice(sorted, 0, first, count - first)) > threshold;
    for (int64_t i = first; i < first + rows; ++i) {
      const Expr later = Slice(dropped, 0, i + 1, count - i - 1);
      const Expr hits = Slice(Select(covers, 0, i - first), 0, i - first + 1, count - i - 1);
      TD_RETURN_IF_ERROR(Assign(later, later | (hits & ~Select(dropped, 0, i))).status());
    }
  }
  return IndexSelect(order, 0, FlatNonzero(~dropped));
}

// One dimension of all the regions. Its tensors have a row for each region.
struct RegionAxis {
  int64_t size, bins;
  Expr start, bin, samples;  // `bin` is the length of one, and `samples` how many each takes.

  struct Tap {
    Expr place, weight;
  };
  // The two elements around one sample of each bin.
  std::array<Tap, 2> TapsFor(int64_t sample) const {
    const Expr at = start + bin * Iota(start, bins) + bin * (sample + 0.5) / samples;
    const Expr counts = (at >= -1) & (at <= size) & (samples > sample);
    const Expr x = Where(counts, Minimum(Maximum(at, 0), size - 1), 0), t = x - Floor(x),
               below = Cast(x, DType::kInt64);
    return {{{below, Where(counts, 1 - t, 0)}, {Minimum(below + 1, size - 1), t}}};
  }
};

Expr RoiAlign(const Expr& input, const Expr& rois, const Dims& output_size, Scalar scale,
              int64_t sampling_ratio, bool aligned) {
  TD_RETURN_IF_ERROR(CheckFloat(input));
  if (input.rank() != 4 || rois.rank() != 2 || rois.size(1) != 5 || !IsFloat(rois.dtype()))
    return Invalid("takes images and regions of shape (n, 5), not shapes ", Show(input.shape()),
                   " and ", Show(rois.shape()));
  TD_ASSIGN(const Dims bins, PerDimension(output_size, 2, 1, "output_size"));
  const Dims shape = {rois.size(0), bins[0], bins[1], input.size(1)};
  TD_RETURN_IF_ERROR(CheckShape(shape));
  const Expr boxes = Cast(Detached(rois), Widened(input.dtype()));
  auto axis = [&](int d) {
    auto side = [&](int column) {
      return Slice(boxes, 1, column, 1) * scale - (aligned ? 0.5 : 0);
    };
    const Expr start = side(2 - d), length = side(4 - d) - start,
               bin = (aligned ? length : Maximum(length, 1)) / bins[d];
    return RegionAxis{input.size(2 + d), bins[d], start, bin,
                      sampling_ratio > 0 ? FullLike(bin, sampling_ratio) : Ceil(bin)};
  };
  const RegionAxis y = axis(0), x = axis(1);
  // With no fixed ratio, this waits to learn how many samples the largest region takes.
  auto most_samples = [&](const RegionAxis& a) -> absl::StatusOr<int64_t> {
    if (sampling_ratio > 0 || Numel(shape) == 0) return Numel(shape) == 0 ? 1 : sampling_ratio;
    return ReadCount(MaxOverExamples(Maximum(Max(Cast(a.samples, DType::kInt64)), 1)));
  };
  TD_ASSIGN(const int64_t down, most_samples(y));
  TD_ASSIGN(const int64_t across, most_samples(x));
  if (std::max(down, across) > kMaxSamples)
    return Invalid("a bin may take ", kMaxSamples, " samples each way");

  const Expr pixels =
      Reshape(Permute(Wide(input), {0, 2, 3, 1}), {input.size(0) * y.size * x.size, input.size(1)});
  const Expr top = Cast(Slice(boxes, 1, 0, 1), DType::kInt64) * y.size;
  Expr sum = 0;
  for (int64_t sample = 0; sample < down * across; ++sample) {
    const auto rows = y.TapsFor(sample / across), columns = x.TapsFor(sample % across);
    for (const auto& row : rows) {
      for (const auto& column : columns) {
        const Expr places = Unsqueeze((top + row.place) * x.size, 2) + Unsqueeze(column.place, 1);
        const Expr weights = Unsqueeze(row.weight, 2) * Unsqueeze(column.weight, 1);
        sum = sum + Reshape(IndexSelect(pixels, 0, Flatten(places)), shape) * Unsqueeze(weights, 3);
      }
    }
    TD_PROPAGATE(sum);
  }
  const Expr counts = Reshape(Maximum(y.samples * x.samples, 1), {rois.size(0), 1, 1, 1});
  return Cast(Contiguous(Permute(sum / counts, {0, 3, 1, 2})), input.dtype());
}

}  // namespace

void AddDetectionOps(OpList& ops) {
  // clang-format off
  ops.Add("nms(boxes, scores, iou_threshold: Number)", &Suppress, "Non-maximum suppression: the indices of the boxes that no kept box of a higher score overlaps by more than the threshold.").DependsOnData();
  ops.Add("roi_align(input, rois, output_size, spatial_scale: Number=1.0, sampling_ratio=-1, aligned=False)", &RoiAlign, "The mean of bilinear samples in each bin of each region, which is an image's index and a box.");
  // clang-format on
}

}  // namespace tensord
