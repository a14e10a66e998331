// Matrix products of one dtype, by our own loop or by BLAS.
#include <algorithm>

#include "core/cpu/kernels.h"
#include "core/cpu/matrix_view.h"
#include "core/cpu/product_tiles.h"
#include "core/cpu/vector_products.h"

namespace tensord::cpu {
namespace {

template <typename T>
void MultiplyWithBlas(const Task& task, const ProductSizes& sizes, const Workers& workers) {
  const Grid grid = TilesForBlas(sizes, workers.pool.threads());
  ForEachTile(sizes, grid, workers, [&](const ProductTile& tile) {
    const auto [batch, top, left, rows, cols] = tile;
    const Matrix<T> a = MatrixAt<T>(task.inputs[0], batch), b = MatrixAt<T>(task.inputs[1], batch);
    const Matrix<T> c{task.output().first<T>() + batch * sizes.m * sizes.n, {false, sizes.n}};
    for (int64_t p = 0; p < sizes.k && !workers.cancelled; p += kMaxSide) {
      Multiply<T>(a.From(top, p), b.From(p, left), c.From(top, left), rows, cols,
                  std::min(kMaxSide, sizes.k - p), /*accumulate=*/p > 0, workers);
    }
  });
}

void MultiplyWithLoop(const Task& task, const ProductSizes& sizes, const Product& loop,
                      const Workers& workers) {
  const bool by_rows = !MatrixOrderOf(task.inputs[0].layout)->column_major;
  const Grid grid = TilesForLoop(sizes, loop, by_rows, workers.pool.threads());
  ForEachTile(sizes, grid, workers, [&](const ProductTile& tile) {
    const auto [batch, top, left, rows, cols] = tile;
    const StoredMatrix a = StoredMatrixAt(task.inputs[0], batch),
                       b = StoredMatrixAt(task.inputs[1], batch);
    float* c = task.output().first<float>() + (batch * sizes.m + top) * sizes.n + left;
    for (int64_t p = 0; p < sizes.k && !workers.cancelled; p += kMaxSide) {
      loop.multiply(a.From(top, p), b.From(p, left), {c, sizes.n, /*accumulate=*/p > 0}, rows, cols,
                    std::min(kMaxSide, sizes.k - p));
    }
  });
}

}  // namespace

void Run(const MatmulKernel& /*kernel*/, const Task& task, const Workers& workers) {
  if (IsVectorProduct(task)) return RunVectorProducts({&task}, workers);
  const ProductSizes sizes = ProductSizes::Of(task);
  if (const std::optional<Product> loop = LoopForFloat32(sizes);
      loop && task.output().dtype == DType::kFloat32)
    return MultiplyWithLoop(task, sizes, *loop, workers);
  VisitType(task.output().dtype, [&]<typename T>(T) { MultiplyWithBlas<T>(task, sizes, workers); });
}

}  // namespace tensord::cpu
