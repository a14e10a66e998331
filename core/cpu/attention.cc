// Attention, by tiles of queries and keys whose scores stay in the cache. The forward pass keeps an
// online softmax for each query, and the backward pass computes each tile's scores once more.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/cpu/float_rows.h"
#include "core/cpu/kernels.h"
#include "core/cpu/layer_loops.h"
#include "core/cpu/plan.h"
#include "core/cpu/product_loops.h"

namespace tensord::cpu {
namespace {

constexpr int64_t kTileQueries = 22 * kProductRows, kTileKeys = kProductCols, kMaxHeadSize = 512;
// For so few queries, as in decoding, packing the keys and values would cost more than it saves.
constexpr int64_t kFewQueries = 8;
// In multiply-adds: less than this is done sooner by one thread.
constexpr double kMinSharedWork = 1 << 17;

// For each query of a tile, a row with as many elements as a head has, or one for each key.
struct alignas(kLineBytes) HeadRows : std::array<float, kTileQueries * kMaxHeadSize> {};
struct alignas(kLineBytes) KeyRows : std::array<float, kTileQueries * kTileKeys> {
  float* row(int64_t r) { return data() + r * kTileKeys; }
};

enum Input : uint8_t { kQuery, kKey, kValue, kMask, kOutput, kStatistics, kGrad };

struct Sizes {
  explicit Sizes(const Task& task)
      : queries(task.inputs[kQuery].layout.shape.end()[-2]),
        keys(task.inputs[kKey].layout.shape.end()[-2]),
        key_size(task.inputs[kKey].layout.shape.back()),
        value_size(task.inputs[kValue].layout.shape.back()),
        heads(task.inputs[kQuery].layout.numel() / (queries * key_size)),
        group(heads / (task.inputs[kKey].layout.numel() / (keys * key_size))) {}

  double work() const { return 1.0 * heads * queries * keys * (key_size + value_size); }

  int64_t queries, keys, key_size, value_size;
  int64_t heads;  // Of the queries, in all the batch.
  int64_t group;  // How many of those share their keys.
};

// The same positions in some heads that share their keys.
struct QueryTile {
  int64_t head, heads, first, length;

  int64_t rows() const { return heads * length; }
  int64_t position(int64_t r) const { return first + r % length; }
};

// What both passes do with a tile.
class Scorer {
 public:
  Scorer(const tuned::Attention& op, const Task& task)
      : op_(op),
        task_(task),
        sizes_(task),
        query_(task.inputs[kQuery]),
        mask_(task.inputs[kMask]) {}

  // In the operands that have a row for each query.
  int64_t RowOf(const QueryTile& tile, int64_t r) const {
    return (tile.head + r / tile.length) * sizes_.queries + tile.position(r);
  }

  // The keys or the values of a tile, from the one at `first` on.
  StoredMatrix Matrix(Input input, const QueryTile& tile, int64_t first) const {
    const Strided& x = task_.inputs[input];
    const int64_t offset = OffsetOfPart(x.layout, 2, tile.head / sizes_.group);
    return {.dtype = x.dtype,
            .data = x.base + offset * SizeOf(x.dtype),
            .order = {false, x.layout.strides.end()[-2]},
            .line = first};
  }

  void ReadScaledQueries(const QueryTile& tile, float* queries) const {
    for (int64_t r = 0; r < tile.rows(); ++r, queries += sizes_.key_size)
      loops_.scale(query_.Read(RowOf(tile, r), queries), op_.scale, queries, sizes_.key_size);
  }

  // The keys after these are hidden from all of a causal tile.
  int64_t KeysFor(const QueryTile& tile) const {
    return op_.causal ? std::min(sizes_.keys, tile.first + tile.length) : sizes_.keys;
  }

  // Writes the masked scores of a tile of keys. Returns how many keys that is, which leaves out
  // those at the end that no query sees, such as the empty part of a cache.
  int64_t Score(const QueryTile& tile, const float* queries, int64_t first, KeyRows& scores) const {
    int64_t count = std::min(kTileKeys, KeysFor(tile) - first);
    const bool is_masked = task_.inputs[kMask].is_given();
    KeyRows room;
    std::array<const float*, kTileQueries> masks;
    if (is_masked) count = ReadMasks(tile, first, count, room, masks.data());
    if (count == 0) return 0;
    Multiply(RowMajor(queries, sizes_.key_size), Matrix(kKey, tile, first).Transposed(),
             {scores.data(), kTileKeys, false}, tile.rows(), count, sizes_.key_size);
    for (int64_t r = 0; r < tile.rows(); ++r) {
      if (is_masked) loops_.add_mask(masks[r], scores.row(r), count);
      if (!op_.causal) continue;
      const int64_t seen = std::clamp<int64_t>(tile.position(r) + 1 - first, 0, count);
      std::fill(scores.row(r) + seen, scores.row(r) + count, -INFINITY);
    }
    return count;
  }

  // Takes a float32 `a`, and any `n`.
  void Multiply(const StoredMatrix& a, const StoredMatrix& b, Sums c, int64_t m, int64_t n,
                int64_t k) const {
    if (m > kFewQueries || a.order.column_major) {
      for (int64_t j = 0; j < n; j += kProductCols)
        product_.multiply(a, b.From(0, j), c.From(0, j), m, std::min(kProductCols, n - j), k);
      return;
    }
    absl::InlinedVector<VectorPair, kFewQueries> pairs;
    for (int64_t r = 0; r < m; ++r) {
      pairs.push_back({a.LineAt<float>(r), c.From(r, 0).data});
      if (!c.accumulate) std::fill_n(c.From(r, 0).data, n, 0);
    }
    MultiplyVectors(b.Transposed(), {n, k}, pairs);
  }

 private:
  int64_t ReadMasks(const QueryTile& tile, int64_t first, int64_t count, KeyRows& room,
                    const float** masks) const {
    int64_t seen = 0;
    const std::byte* previous = nullptr;
    for (int64_t r = tile.rows() - 1; r >= 0; --r) {
      const int64_t row = RowOf(tile, r);
      const std::byte* stored = mask_.At(row, first);
      if (stored == std::exchange(previous, stored)) {
        masks[r] = masks[r + 1];
        continue;
      }
      if (task_.inputs[kMask].dtype == DType::kBool) {
        loops_.mask_of(reinterpret_cast<const uint8_t*>(stored), room.row(r), count);
        masks[r] = room.row(r);
      } else {
        masks[r] = mask_.Read(row, first, count, room.row(r));
      }
      if (seen == count || loops_.max(masks[r] + seen, count - seen) == -INFINITY) continue;
      int64_t end = count;
      while (end > seen && masks[r][end - 1] == -INFINITY) --end;
      seen = end;
    }
    return seen;
  }

  const tuned::Attention& op_;
  const Task& task_;
  const Sizes sizes_;
  const FloatRows query_, mask_;
  const LayerLoops& loops_ = FindLayerLoops();
  const Product product_ = *FindProduct();
};

void Attend(const tuned::Attention& op, const Task& task, const Workers& pool) {
  const Sizes sizes(task);
  const Scorer scorer(op, task);
  const FloatRows output(task.output()), statistics(task.outputs[1]);
  const LayerLoops& loops = FindLayerLoops();
  const int64_t width = sizes.value_size;
  // A group that fits in one tile reads its keys and values once.
  const int64_t heads = sizes.group * sizes.queries <= kTileQueries ? sizes.group : 1;
  const int64_t tiles = CeilDiv(sizes.queries, kTileQueries);
  const int64_t length = CeilDiv(CeilDiv(sizes.queries, tiles), kProductRows) * kProductRows;
  const Workers workers = sizes.work() < kMinSharedWork ? pool.Alone() : pool;
  workers.ForEach(sizes.heads / heads * tiles, [&](int64_t job) {
    const int64_t first = (tiles - 1 - job % tiles) * length;  // Causal ones then get shorter.
    if (first >= sizes.queries) return;
    const QueryTile tile = {job / tiles * heads, heads, first,
                            std::min(length, sizes.queries - first)};
    HeadRows queries, sums;
    KeyRows scores;
    std::array<OnlineSoftmax, kTileQueries> softmax;
    scorer.ReadScaledQueries(tile, queries.data());
    std::fill_n(sums.begin(), tile.rows() * width, 0);
    for (int64_t key = 0; key < scorer.KeysFor(tile) && !workers.cancelled; key += kTileKeys) {
      const int64_t count = scorer.Score(tile, queries.data(), key, scores);
      if (count == 0) continue;
      for (int64_t r = 0; r < tile.rows(); ++r) {
        const float factor = loops.extend(softmax[r], scores.row(r), scores.row(r), count);
        if (factor != 1) loops.scale(&sums[r * width], factor, &sums[r * width], width);
      }
      scorer.Multiply(RowMajor(scores.data(), kTileKeys), scorer.Matrix(kValue, tile, key),
                      {sums.data(), width, true}, tile.rows(), width, count);
    }
    for (int64_t r = 0; r < tile.rows(); ++r) {
      const double total = softmax[r].total;
      loops.scale(&sums[r * width], total == 0 ? 0 : 1 / total, &sums[r * width], width);
      output.Write(scorer.RowOf(tile, r), &sums[r * width]);
      const std::array<float, 2> parts = {softmax[r].shift(), static_cast<float>(std::log(total))};
      statistics.Write(scorer.RowOf(tile, r), parts.data());
    }
  });
}

// Each head of the queries adds up the gradients of its keys and values in scratch memory of its
// own. A second step adds those of a group.
class BackwardPass {
 public:
  BackwardPass(const tuned::Attention& op, const Task& task, const Workers& workers)
      : op_(op), task_(task), workers_(workers), sizes_(task), scorer_(op, task) {}

  static int64_t ScratchFloats(const Sizes& sizes) {
    return sizes.heads * sizes.keys * (sizes.key_size + sizes.value_size);
  }

  void Run() const {
    workers_.ForEach(sizes_.heads, [&](int64_t head) {
      std::fill_n(ByKeys(head), ScratchFloats(sizes_) / sizes_.heads, 0);
      for (int64_t first = 0; first < sizes_.queries; first += kTileQueries)
        AddTile({head, 1, first, std::min(kTileQueries, sizes_.queries - first)});
    });
    workers_.ForEach(sizes_.heads / sizes_.group, [&](int64_t shared) {
      const int64_t head = shared * sizes_.group;
      const Loop add = FindLoop(Opcode::kAdd, DType::kFloat32, DType::kFloat32);
      for (int64_t other = head + 1; other < head + sizes_.group; ++other)
        add(ByKeys(head), ByKeys(other), nullptr, ByKeys(head),
            ScratchFloats(sizes_) / sizes_.heads);
      const FloatRows by_key(task_.outputs[kKey]), by_value(task_.outputs[kValue]);
      for (int64_t key = 0; key < sizes_.keys; ++key) {
        by_key.Write(shared * sizes_.keys + key, ByKeys(head) + key * sizes_.key_size);
        by_value.Write(shared * sizes_.keys + key, ByValues(head) + key * sizes_.value_size);
      }
    });
  }

 private:
  float* ByKeys(int64_t head) const {
    return task_.outputs.back().first<float>() + head * (ScratchFloats(sizes_) / sizes_.heads);
  }
  float* ByValues(int64_t head) const { return ByKeys(head) + sizes_.keys * sizes_.key_size; }

  // The weights are left as exponentials, and the gradient is divided by their total instead.
  void AddTile(const QueryTile& tile) const {
    const FloatRows grad(task_.inputs[kGrad]), output(task_.inputs[kOutput]),
        statistics(task_.inputs[kStatistics]), by_query(task_.outputs[kQuery]);
    const int64_t rows = tile.rows(), depth = sizes_.key_size, width = sizes_.value_size;
    HeadRows queries, grads, by_queries;
    KeyRows weights, by_scores;
    std::array<float, kTileQueries> shifts, dots;
    scorer_.ReadScaledQueries(tile, queries.data());
    for (int64_t r = 0; r < rows; ++r) {
      std::array<float, kMaxHeadSize> room;
      const int64_t row = scorer_.RowOf(tile, r);
      const float* known = statistics.Read(row, room.data());
      shifts[r] = known[0];
      const float share = known[1] == -INFINITY ? 0 : std::exp(-known[1]);
      loops_.scale(grad.Read(row, room.data()), share, &grads[r * width], width);
      dots[r] = loops_.dot(&grads[r * width], output.Read(row, room.data()), width);
    }
    std::fill_n(by_queries.begin(), rows * depth, 0);
    for (int64_t key = 0; key < scorer_.KeysFor(tile) && !workers_.cancelled; key += kTileKeys) {
      const int64_t count = scorer_.Score(tile, queries.data(), key, weights);
      if (count == 0) continue;
      scorer_.Multiply(RowMajor(grads.data(), width),
                       scorer_.Matrix(kValue, tile, key).Transposed(),
                       {by_scores.data(), kTileKeys, false}, rows, count, width);
      for (int64_t r = 0; r < rows; ++r) {
        loops_.exponentiate(weights.row(r), shifts[r], weights.row(r), count);
        loops_.softmax_backward(weights.row(r), dots[r], by_scores.row(r), count);
      }
      const StoredMatrix slopes = RowMajor(by_scores.data(), kTileKeys);
      scorer_.Multiply(RowMajor(weights.data(), kTileKeys).Transposed(),
                       RowMajor(grads.data(), width),
                       {ByValues(tile.head) + key * width, width, true}, count, width, rows);
      scorer_.Multiply(slopes.Transposed(), RowMajor(queries.data(), depth),
                       {ByKeys(tile.head) + key * depth, depth, true}, count, depth, rows);
      scorer_.Multiply(slopes, scorer_.Matrix(kKey, tile, key), {by_queries.data(), depth, true},
                       rows, depth, count);
    }
    loops_.scale(by_queries.data(), op_.scale, by_queries.data(), rows * depth);
    for (int64_t r = 0; r < rows; ++r)
      by_query.Write(scorer_.RowOf(tile, r), &by_queries[r * depth]);
  }

  const tuned::Attention& op_;
  const Task& task_;
  const Workers& workers_;
  const Sizes sizes_;
  const Scorer scorer_;
  const LayerLoops& loops_ = FindLayerLoops();
};

bool Suits(const Task& task) {
  const Sizes sizes(task);
  auto suits = [&](const Strided& x) {
    return &x == &task.inputs[kMask] && x.dtype == DType::kBool ? FloatRows::HasAdjacentRows(x)
                                                                : FloatRows::Suits(x);
  };
  return FindProduct() && std::max(sizes.key_size, sizes.value_size) <= kMaxHeadSize &&
         std::ranges::all_of(task.inputs, suits) && std::ranges::all_of(task.outputs, suits);
}

}  // namespace

MaybePlan PlanFor(const tuned::Attention& op, const Task& task, int /*threads*/) {
  if (!Suits(task)) return nullptr;
  return NewPlan(op, Sizes(task).work() / kMultiplyAddsPerElement, std::bind_front(&Attend, op));
}

MaybePlan PlanFor(const tuned::AttentionBackward& op, const Task& task, int /*threads*/) {
  const Sizes sizes(task);
  // Shared keys make the scratch memory larger than any operand.
  if (!Suits(task) || sizes.work() / sizes.queries > kMaxElements) return nullptr;
  return NewPlan(
      op, 2.5 * sizes.work() / kMultiplyAddsPerElement,
      [op](const Task& task, const Workers& workers) { BackwardPass(op, task, workers).Run(); },
      BackwardPass::ScratchFloats(sizes) * int64_t{sizeof(float)});
}

}  // namespace tensord::cpu
