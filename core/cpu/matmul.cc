// Matrix products. The output is cut into tiles, and the pool multiplies each on one thread.
#include <algorithm>
#include <cmath>

#include "core/cpu/kernels.h"
#include "core/cpu/loops.h"
#include "core/cpu/machine.h"
#include "core/cpu/matrix_view.h"
#include "core/cpu/vector_products.h"

namespace tensord::cpu {
namespace {

// A tile of our own loop copies its right operand, which costs as much as a few rows do.
constexpr int64_t kMinLoopRows = 8 * kProductRows, kMaxLoopRows = 512;
// Where narrower tiles cost nothing, this many leave little to wait for at the end.
constexpr int64_t kFreeTilesPerThread = 16;

struct Grid {
  int64_t rows, cols;  // Of one tile.
};

struct Sizes {
  int64_t batches, m, n, k;

  bool has_vector() const { return m == 1 || n == 1; }
  // How many jobs a part of the output is enough work for.
  double JobsFor(int64_t outputs) const {
    return (has_vector() ? kVectorCost : 1) * outputs * (k + kStoreCost) / kMinJobCost;
  }
  // How many tiles there is enough work for, up to `most`.
  double TilesWanted(double most) const {
    return std::min({most, JobsFor(batches * m * n), 1.0 * batches * m * n});
  }
};

// Tiles are as large and as square as keeps every thread busy, because each repacks its operands.
Grid TilesForBlas(const Sizes& sizes, int threads) {
  const auto [batches, m, n, k] = sizes;
  int64_t down = CeilDiv(m, kMaxSide), across = CeilDiv(n, kMaxSide);
  while (static_cast<double>(batches * down * across + 1) <= sizes.TilesWanted(threads)) {
    ++(m / down >= n / across ? down : across);
  }
  auto side = [](int64_t size, int64_t parts) { return CeilDiv(CeilDiv(size, parts), 16) * 16; };
  return {std::min(m, side(m, down)), std::min(n, side(n, across))};
}

// These are cheap enough for each thread to get several, so none waits for one that lost its core.
Grid TilesForLoop(const Sizes& sizes, int64_t fewest_cols, int threads) {
  const auto [batches, m, n, k] = sizes;
  // Tiles side by side pack the right operand once, and those above each other pack it each.
  const bool is_narrow = m <= kMaxLoopRows && batches * CeilDiv(n, kProductCols) < 2 * threads;
  int64_t cols = is_narrow ? kProductCols / 2 : kProductCols;
  // A slow L3 cache calls for fewer and larger tiles, which read each operand less often.
  const int64_t most_rows = HasSlowL3() ? 2 * kMaxLoopRows : kMaxLoopRows;
  const int64_t tiles_per_thread = HasSlowL3() ? kFreeTilesPerThread / 4 : kFreeTilesPerThread;
  while (cols > fewest_cols &&
         batches * CeilDiv(m, most_rows) * CeilDiv(n, cols) < tiles_per_thread * threads)
    cols /= 2;
  const int64_t across = CeilDiv(n, cols);
  const int64_t down = std::max<int64_t>(
      CeilDiv(m, most_rows), std::ceil(sizes.TilesWanted(2.0 * threads) / (batches * across)));
  const int64_t rows =
      std::max(kMinLoopRows, CeilDiv(CeilDiv(m, down), kProductRows) * kProductRows);
  return {std::min(m, rows), std::min(n, cols)};
}

// `multiply` takes what Multiply does, but for the workers.
template <typename T>
void MultiplyTiles(const Task& task, const Sizes& sizes, Grid tile, const Workers& workers,
                   auto multiply) {
  const int64_t m = sizes.m, n = sizes.n, k = sizes.k;
  const int64_t down = CeilDiv(m, tile.rows), across = CeilDiv(n, tile.cols);
  const int64_t tiles = sizes.batches * down * across;
  const int64_t per_job = std::max(1.0, 1 / sizes.JobsFor(tile.rows * tile.cols));

  workers.ForEach(CeilDiv(tiles, per_job), [&](int64_t job) {
    for (int64_t t = job * per_job; t < std::min(tiles, (job + 1) * per_job); ++t) {
      const int64_t batch = t / (down * across), i = t / across % down * tile.rows,
                    j = t % across * tile.cols;
      const Matrix<T> a = MatrixAt<T>(task.inputs[0], batch),
                      b = MatrixAt<T>(task.inputs[1], batch);
      const Matrix<T> c{task.output().first<T>() + batch * m * n, {false, n}};
      for (int64_t p = 0; p < k && !workers.cancelled; p += kMaxSide) {
        multiply(a.From(i, p), b.From(p, j), c.From(i, j), std::min(tile.rows, m - i),
                 std::min(tile.cols, n - j), std::min(kMaxSide, k - p), /*accumulate=*/p > 0);
      }
    }
  });
}

Factors FactorsOf(Matrix<float> x) { return {x.data, x.row_stride(), x.col_stride()}; }

}  // namespace

void Run(const MatmulKernel& /*kernel*/, const Task& task, const Workers& workers) {
  if (IsVectorProduct(task)) return RunVectorProducts({&task}, workers);
  const Layout& output = task.output().layout;
  const int64_t m = output.shape[output.rank() - 2], n = output.shape.back();
  const Sizes sizes = {output.numel() / (m * n), m, n, task.inputs[0].layout.shape.back()};
  const int threads = workers.pool.threads();

  if (const std::optional<Product> product = FindProduct(std::min({m, n, sizes.k}));
      product && task.output().dtype == DType::kFloat32 && !sizes.has_vector()) {
    const bool by_rows = MatrixAt<float>(task.inputs[0], 0).col_stride() == 1;
    return MultiplyTiles<float>(
        task, sizes, TilesForLoop(sizes, by_rows ? product->fewest_cols : kProductCols, threads),
        workers,
        [loop = product->multiply](auto a, auto b, auto c, int64_t rows, int64_t cols,
                                   int64_t depth, bool accumulate) {
          loop(FactorsOf(a), FactorsOf(b), {c.data, c.row_stride(), accumulate}, rows, cols, depth);
        });
  }
  VisitType(task.output().dtype, [&]<typename T>(T) {
    MultiplyTiles<T>(task, sizes, TilesForBlas(sizes, threads), workers,
                     [&](auto... arguments) { Multiply<T>(arguments..., workers); });
  });
}

}  // namespace tensord::cpu
