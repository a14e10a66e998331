// How the output of a product is cut into tiles, each of which one thread multiplies.
#ifndef CORE_CPU_PRODUCT_TILES_H_
#define CORE_CPU_PRODUCT_TILES_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "core/cpu/product_loops.h"
#include "core/cpu/thread_pool.h"
#include "core/device/task.h"

namespace tensord::cpu {

// The most rows that a tile of our own loop has.
inline constexpr int64_t kMaxTileRows = 1026;

struct ProductSizes {
  int64_t batches, m, n, k;

  // Input 0 is the left operand.
  static ProductSizes Of(const Task& task);
  bool has_vector() const { return m == 1 || n == 1; }
  double work() const { return 1.0 * batches * m * n * k; }
};

// Our own loop for a float32 product of these sizes, or none if BLAS does it.
std::optional<Product> LoopForFloat32(const ProductSizes& sizes);

struct Grid {
  int64_t rows, cols;  // Of one tile.
};

Grid TilesForBlas(const ProductSizes& sizes, int threads);
// `by_rows` is how the left operand lies.
Grid TilesForLoop(const ProductSizes& sizes, const Product& loop, bool by_rows, int threads);

struct ProductTile {
  int64_t batch, top, left, rows, cols;
};

void ForEachTile(const ProductSizes& sizes, Grid grid, const Workers& workers,
                 absl::FunctionRef<void(const ProductTile&)> multiply);

}  // namespace tensord::cpu

#endif  // CORE_CPU_PRODUCT_TILES_H_
