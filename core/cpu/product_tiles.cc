#include "core/cpu/product_tiles.h"

#include <algorithm>
#include <cmath>

#include "core/cpu/machine.h"
#include "core/cpu/matrix_view.h"
#include "core/device/loop_nest.h"

namespace tensord::cpu {
namespace {

// A tile of our own loop copies its right operand, which costs as much as a few rows do.
constexpr int64_t kMinLoopRows = 8 * kProductRows, kMaxLoopRows = 512;
static_assert(kMaxTileRows == CeilDiv(2 * kMaxLoopRows, kProductRows) * kProductRows);
// Where narrower tiles cost nothing, this many leave little to wait for at the end.
constexpr int64_t kFreeTilesPerThread = 16;

// How many jobs a part of the output is enough work for.
double JobsFor(const ProductSizes& sizes, int64_t outputs) {
  return (sizes.has_vector() ? kVectorCost : 1) * outputs * (sizes.k + kStoreCost) / kMinJobCost;
}

// How many tiles there is enough work for, up to `most`.
double TilesWanted(const ProductSizes& sizes, double most) {
  const int64_t outputs = sizes.batches * sizes.m * sizes.n;
  return std::min({most, JobsFor(sizes, outputs), 1.0 * outputs});
}

}  // namespace

ProductSizes ProductSizes::Of(const Task& task) {
  const Layout& output = task.output().layout;
  const int64_t m = output.shape[output.rank() - 2], n = output.shape.back();
  return {output.numel() / (m * n), m, n, task.inputs[0].layout.shape.back()};
}

std::optional<Product> LoopForFloat32(const ProductSizes& sizes) {
  return sizes.has_vector() ? std::nullopt : FindProduct(std::min({sizes.m, sizes.n, sizes.k}));
}

// Tiles are as large and as square as keeps every thread busy, because each repacks its operands.
Grid TilesForBlas(const ProductSizes& sizes, int threads) {
  const auto [batches, m, n, k] = sizes;
  int64_t down = CeilDiv(m, kMaxSide), across = CeilDiv(n, kMaxSide);
  while (static_cast<double>(batches * down * across + 1) <= TilesWanted(sizes, threads)) {
    ++(m / down >= n / across ? down : across);
  }
  auto side = [](int64_t size, int64_t parts) { return CeilDiv(CeilDiv(size, parts), 16) * 16; };
  return {std::min(m, side(m, down)), std::min(n, side(n, across))};
}

// These are cheap enough for each thread to get several, so none waits for one that lost its core.
Grid TilesForLoop(const ProductSizes& sizes, const Product& loop, bool by_rows, int threads) {
  const auto [batches, m, n, k] = sizes;
  // Tiles side by side pack the right operand once, and those above each other pack it each.
  const bool is_narrow = m <= kMaxLoopRows && batches * CeilDiv(n, kProductCols) < 2 * threads;
  int64_t cols = is_narrow ? kProductCols / 2 : kProductCols;
  // A slow L3 cache calls for fewer and larger tiles, which read each operand less often.
  const int64_t most_rows = HasSlowL3() ? 2 * kMaxLoopRows : kMaxLoopRows;
  const int64_t tiles_per_thread = HasSlowL3() ? kFreeTilesPerThread / 4 : kFreeTilesPerThread;
  while (by_rows && cols > loop.fewest_cols &&
         batches * CeilDiv(m, most_rows) * CeilDiv(n, cols) < tiles_per_thread * threads)
    cols /= 2;
  const int64_t across = CeilDiv(n, cols);
  const int64_t down = std::max<int64_t>(
      CeilDiv(m, most_rows), std::ceil(TilesWanted(sizes, 2.0 * threads) / (batches * across)));
  const int64_t rows =
      std::max(kMinLoopRows, CeilDiv(CeilDiv(m, down), kProductRows) * kProductRows);
  return {std::min(m, rows), std::min(n, cols)};
}

void ForEachTile(const ProductSizes& sizes, Grid grid, const Workers& workers,
                 absl::FunctionRef<void(const ProductTile&)> multiply) {
  const int64_t down = CeilDiv(sizes.m, grid.rows), across = CeilDiv(sizes.n, grid.cols);
  const int64_t tiles = sizes.batches * down * across;
  const int64_t per_job = std::max(1.0, 1 / JobsFor(sizes, grid.rows * grid.cols));
  workers.ForEach(CeilDiv(tiles, per_job), [&](int64_t job) {
    for (int64_t t = job * per_job; t < std::min(tiles, (job + 1) * per_job); ++t) {
      const int64_t top = t / across % down * grid.rows, left = t % across * grid.cols;
      multiply({t / (down * across), top, left, std::min(grid.rows, sizes.m - top),
                std::min(grid.cols, sizes.n - left)});
    }
  });
}

}  // namespace tensord::cpu
