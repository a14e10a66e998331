// Products that read narrow or quantized operands in place, add up in float32, and round once,
// after the bias.
#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/cpu/matrix_view.h"
#include "core/cpu/onednn_product.h"
#include "core/cpu/plan.h"
#include "core/cpu/product_tiles.h"
#include "core/cpu/vector_products.h"

namespace tensord::cpu {
namespace {

// More sums of a vector product than this go into scratch memory, and not on the stack.
constexpr int64_t kStackSums = 1 << 14;
// So many products of two int8 add up exactly in float32.
constexpr int64_t kExactDepth = 1 << 10;

class NarrowProduct {
 public:
  NarrowProduct(const Task& task, ProductSizes sizes, const Strided& bias, const Workers& workers)
      : task_(task), output_(task.output()), sizes_(sizes), bias_(bias), workers_(workers) {}

  // One of the batch, for up to kMaxNarrowVectors rows of `a`, which must be row-major.
  void ByVectors(const StoredMatrix& a, const StoredMatrix& b, int64_t batch) const {
    const int64_t m = sizes_.m, n = sizes_.n;
    alignas(kLineBytes) std::array<float, kStackSums> room;
    float* const spare = task_.outputs.size() > 1 ? task_.outputs[1].first<float>() : room.data();
    const Sums sums = SumsFor({batch, 0, 0, m, n}, spare);
    absl::InlinedVector<std::byte*, kMaxNarrowVectors> outputs;
    for (int64_t v = 0; v < m; ++v)
      outputs.push_back(reinterpret_cast<std::byte*>(sums.From(v, 0).data));
    const StoredMatrix matrix = b.Transposed();
    auto add = [&](int64_t row, int64_t col, Extent piece, absl::Span<std::byte* const> places) {
      alignas(kLineBytes) std::array<float, kMaxNarrowVectors * kMaxWidenedLength> vectors;
      WidenLines(a.From(0, col), m, piece.depth, vectors.data(), piece.depth);
      absl::InlinedVector<VectorPair, kMaxNarrowVectors> pairs;
      for (int64_t v = 0; v < m; ++v) pairs.push_back({&vectors[v * piece.depth], places[v]});
      matrix.is_quantized() ? MultiplyQuantized(matrix.From(row, col), piece, a.dtype, pairs)
                            : MultiplyVectors(matrix.From(row, col), piece, pairs);
    };
    SumPieces({n, sizes_.k}, matrix.order.column_major, DType::kFloat32, outputs,
              sizes_.batches > 1 ? workers_.Alone() : workers_, add);
    for (int64_t left = 0; left < n; left += kMaxSide)
      Finish(sums.From(0, left), {batch, 0, left, m, std::min(kMaxSide, n - left)});
  }

  // `right` gives the right operand of each of the batch.
  void ByTiles(absl::FunctionRef<StoredMatrix(int64_t)> right) const {
    const Product loop = *FindProduct();
    // A narrow left operand is widened again for each tile beside another, so tiles stay wide.
    const Grid grid = TilesForLoop(sizes_, loop, /*by_rows=*/false, workers_.pool.threads());
    const bool is_whole = output_.dtype == DType::kInt32;
    const int64_t step = is_whole ? kExactDepth : kMaxSide;
    ForEachTile(sizes_, grid, workers_, [&](const ProductTile& tile) {
      const StoredMatrix a = StoredMatrixAt(task_.inputs[0], tile.batch), b = right(tile.batch);
      alignas(kLineBytes) std::array<float, kMaxTileRows * kProductCols> room;
      Sums sums = SumsFor(tile, room.data());
      for (int64_t p = 0; p < sizes_.k; p += step, sums.accumulate = !is_whole) {
        if (workers_.cancelled) return;
        loop.multiply(a.From(tile.top, p), b.From(p, tile.left), sums, tile.rows, tile.cols,
                      std::min(step, sizes_.k - p));
        if (is_whole) AddWhole(sums, tile, /*is_first=*/p == 0);
      }
      if (!is_whole) Finish(sums, tile);
    });
  }

 private:
  // Where a row of a tile starts in the output.
  int64_t PlaceOf(const ProductTile& tile, int64_t row) const {
    return (tile.batch * sizes_.m + tile.top + row) * sizes_.n + tile.left;
  }

  // A float32 output holds its own sums.
  Sums SumsFor(const ProductTile& tile, float* spare) const {
    if (output_.dtype != DType::kFloat32) return {spare, tile.cols, false};
    return {output_.first<float>() + PlaceOf(tile, 0), sizes_.n, false};
  }

  // Adds the bias, and rounds into the output.
  void Finish(Sums sums, const ProductTile& tile) const {
    if (bias_.is_given()) {
      std::array<float, kMaxSide> bias;
      WidenLines({.dtype = bias_.dtype, .data = bias_.address(), .place = tile.left}, 1, tile.cols,
                 bias.data(), 0);
      const Loop add = FindLoop(Opcode::kAdd, DType::kFloat32, DType::kFloat32);
      for (int64_t r = 0; r < tile.rows; ++r)
        add(sums.From(r, 0).data, bias.data(), nullptr, sums.From(r, 0).data, tile.cols);
    }
    if (output_.dtype == DType::kFloat32) return;
    const Loop round = FindLoop(Opcode::kCast, DType::kFloat32, output_.dtype);
    for (int64_t r = 0; r < tile.rows; ++r)
      round(sums.From(r, 0).data, nullptr, nullptr, output_.first<uint16_t>() + PlaceOf(tile, r),
            tile.cols);
  }

  void AddWhole(Sums sums, const ProductTile& tile, bool is_first) const {
    for (int64_t r = 0; r < tile.rows; ++r) {
      uint32_t* out = output_.first<uint32_t>() + PlaceOf(tile, r);
      for (int64_t j = 0; j < tile.cols; ++j)
        out[j] = (is_first ? 0 : out[j]) + static_cast<int32_t>(*sums.From(r, j).data);
    }
  }

  const Task& task_;
  const Strided& output_;
  const ProductSizes sizes_;
  const Strided& bias_;
  const Workers& workers_;
};

bool HasAdjacentTerms(const Strided& operand, int dim) {
  return operand.layout.strides.end()[dim] == 1;
}

bool SuitsBias(const Strided& bias) {
  return !bias.is_given() || (WidensToFloat32(bias.dtype) && bias.layout.IsContiguous());
}

int64_t ScratchForVectors(const Task& task) {
  const ProductSizes sizes = ProductSizes::Of(task);
  const bool fits = task.output().dtype == DType::kFloat32 || sizes.m * sizes.n <= kStackSums;
  return fits ? 0 : sizes.m * sizes.n * int64_t{sizeof(float)};
}

// A product with a few vectors waits for memory.
double CostOf(const ProductSizes& sizes) {
  return sizes.work() * std::max(1.0, kVectorCost / std::min(sizes.m, sizes.n)) /
         kMultiplyAddsPerElement;
}

// The vectors are the rows of the left operand or, if `swapped`, the one column of the right.
MaybePlan PlanVectors(const Task& task, bool swapped) {
  auto run = [swapped](const Task& task, const Workers& workers) {
    ProductSizes sizes = ProductSizes::Of(task);
    if (swapped) std::swap(sizes.m, sizes.n);
    const NarrowProduct product(task, sizes, task.inputs[2], workers);
    auto multiply = [&](int64_t batch) {
      StoredMatrix a = StoredMatrixAt(task.inputs[swapped], batch);
      const StoredMatrix b = StoredMatrixAt(task.inputs[!swapped], batch);
      a.order = {false, task.inputs[0].layout.strides.end()[-2]};
      product.ByVectors(a, swapped ? b.Transposed() : b, batch);
    };
    sizes.batches == 1 ? multiply(0) : workers.ForEach(sizes.batches, multiply);
  };
  return NewPlan(tuned::Product{}, CostOf(ProductSizes::Of(task)), run, ScratchForVectors(task));
}

MaybePlan PlanTiles(const Task& task) {
  auto run = [](const Task& task, const Workers& workers) {
    NarrowProduct(task, ProductSizes::Of(task), task.inputs[2], workers)
        .ByTiles([&](int64_t batch) { return StoredMatrixAt(task.inputs[1], batch); });
  };
  return NewPlan(tuned::Product{}, CostOf(ProductSizes::Of(task)), run);
}

// MatmulKernel does those of two float32 operands, and sets the order of the sums.
MaybePlan PlanAsFloat32(const Task& task) {
  if (task.inputs[2].is_given()) return nullptr;
  const ProductSizes sizes = ProductSizes::Of(task);
  if (SuitsVectorLoop(task)) return PlanVectors(task, /*swapped=*/sizes.n == 1);
  return LoopForFloat32(sizes) ? PlanTiles(task) : nullptr;
}

}  // namespace

MaybePlan PlanFor(const tuned::Product& /*op*/, const Task& task, int threads) {
  const Strided &a = task.inputs[0], &b = task.inputs[1], &bias = task.inputs[2];
  const DType dtype = task.output().dtype;
  if (!WidensToFloat32(a.dtype) || !WidensToFloat32(b.dtype) || !MatrixOrderOf(a.layout) ||
      !MatrixOrderOf(b.layout) || !SuitsBias(bias))
    return nullptr;
  if (dtype == DType::kFloat32) return PlanAsFloat32(task);
  const bool is_whole = dtype == DType::kInt32 && a.dtype == DType::kInt8 && b.dtype == a.dtype;
  if (!FindProduct() || !(IsFloat16(dtype) || (is_whole && !bias.is_given()))) return nullptr;

  const ProductSizes sizes = ProductSizes::Of(task);
  if (SuitsOneDnn(is_whole ? DType::kInt8 : dtype, sizes)) {
    // It would not give a narrower operand the bits that it gives the copy.
    if (!is_whole && (a.dtype != dtype || b.dtype != dtype)) return nullptr;
    if (MaybePlan plan = PlanWithOneDnn(task, threads)) return plan;
  }
  if (!is_whole && (sizes.batches == 1 || sizes.m * sizes.n <= kStackSums)) {
    if (sizes.n == 1 && HasAdjacentTerms(b, -2) && !bias.is_given())
      return PlanVectors(task, /*swapped=*/true);
    if (sizes.m <= kMaxNarrowVectors && HasAdjacentTerms(a, -1))
      return PlanVectors(task, /*swapped=*/false);
  }
  return PlanTiles(task);
}

MaybePlan PlanFor(const tuned::QuantizedProduct& op, const Task& task, int /*threads*/) {
  const Strided &x = task.inputs[0], &packed = task.inputs[1], &scales = task.inputs[2];
  const ProductSizes sizes = ProductSizes::Of(task);
  const uint64_t group = (op.transposed ? sizes.k : sizes.n) / scales.layout.shape[1];
  auto is_float = [](DType dtype) { return dtype == DType::kFloat32 || IsFloat16(dtype); };
  if (!FindProduct() || !is_float(x.dtype) || !is_float(scales.dtype) || !MatrixOrderOf(x.layout) ||
      !packed.layout.IsContiguous() || !scales.layout.IsContiguous() ||
      !SuitsBias(task.inputs[3]) || !std::has_single_bit(group) ||
      group < StoredMatrix::kMinGroup || group > kMaxWidenedLength)
    return nullptr;
  const bool by_vectors =
      op.transposed && sizes.m <= kMaxNarrowVectors && sizes.n > 1 && HasAdjacentTerms(x, -1);
  auto run = [op, by_vectors, log_group = std::countr_zero(group)](const Task& task,
                                                                   const Workers& workers) {
    const Strided &x = task.inputs[0], &packed = task.inputs[1], &scales = task.inputs[2];
    const StoredMatrix weight = {
        packed.dtype,
        packed.address(),
        {op.transposed, packed.layout.shape[1]},
        {scales.address(), scales.dtype, scales.layout.shape[1], log_group}};
    const NarrowProduct product(task, ProductSizes::Of(task), task.inputs[3], workers);
    if (!by_vectors) return product.ByTiles([&](int64_t /*batch*/) { return weight; });
    product.ByVectors({x.dtype, x.address(), {false, x.layout.strides[0]}}, weight, 0);
  };
  return NewPlan(op, CostOf(sizes), run, by_vectors ? ScratchForVectors(task) : 0);
}

}  // namespace tensord::cpu
