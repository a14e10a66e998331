#include "core/ops/nn/blocked_attention.h"

#include <algorithm>

#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/linalg/matmul.h"
#include "core/ops/nn/layers.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

// The scores of a block. A GPU needs more to be kept busy, and has no cache that they could fit in.
constexpr int64_t kHostBlockElements = 1 << 20, kGpuBlockElements = 1 << 26;
constexpr int64_t kMinRows = 32, kMaxBlocks = 1 << 12;

int64_t RowsOfBlock(const AttentionOperands& x) {
  const int64_t budget = x.query->device().is_host() ? kHostBlockElements : kGpuBlockElements;
  const int64_t per_row = Numel(Leading(x.query.shape(), 2)) * x.key.size(-2);
  return std::max(
      {kMinRows, budget / std::max<int64_t>(per_row, 1), x.query.size(-2) / kMaxBlocks});
}

Expr Flipped(const Expr& x) { return Transpose(x, -2, -1); }

Expr Stacked(const Exprs& blocks) { return blocks.size() == 1 ? blocks[0] : Cat(blocks, -2); }

// The shape of keys or values `x`, with a dimension for the heads of `query` that share each.
Dims Grouped(const Expr& x, const Expr& query) {
  return Concatenated(
      {Leading(x.shape(), 2), {query.size(-3) / x.size(-3)}, Trailing(x.shape(), 2)});
}

bool SharesHeads(const Expr& x, const Expr& query) {
  return x.rank() > 2 && x.size(-3) != query.size(-3);
}

// The pullback of ForEachHead.
Expr SumOverGroups(const Expr& grad, const Expr& x, const Expr& query) {
  return SharesHeads(x, query) ? Sum(Reshape(grad, Grouped(x, query)), Bit(x.rank() - 2)) : grad;
}

}  // namespace

Expr ForEachHead(const Expr& x, const Expr& query) {
  if (!SharesHeads(x, query)) return x;
  return Reshape(Expand(Unsqueeze(x, -3), Grouped(x, query)),
                 Concatenated({Leading(query.shape(), 2), Trailing(x.shape(), 2)}));
}

struct BlockedAttention::Block {
  int64_t first, rows;
  int64_t keys;  // A causal block sees only the first ones.
  Expr scores = 0;
  MaybeTensor sees;  // With a mask, whether each query may see any key.

  Expr Rows(const Expr& x) const { return Slice(x, -2, first, rows); }
  Expr Keys(const Expr& x) const { return Slice(x, -2, 0, keys); }
  Expr Weights() const { return sees ? Where(*sees, Softmax(scores, -1), 0) : Softmax(scores, -1); }
};

BlockedAttention::BlockedAttention(const AttentionOperands& operands, AttentionSettings settings)
    : operands_(operands),
      settings_(settings),
      rows_(RowsOfBlock(operands)),
      query_(Wide(operands.query)),
      key_(ForEachHead(Wide(operands.key), query_)),
      value_(ForEachHead(Wide(operands.value), query_)) {}

bool BlockedAttention::IsOneBlock(const AttentionOperands& operands) {
  return RowsOfBlock(operands) >= operands.query.size(-2);
}

BlockedAttention::Block BlockedAttention::BlockAt(int64_t first) const {
  const int64_t rows = std::min(rows_, query_.size(-2) - first);
  Block block = {first, rows,
                 settings_.causal ? std::min(first + rows, key_.size(-2)) : key_.size(-2)};
  Expr& scores = block.scores =
      Matmul(block.Rows(query_) * settings_.scale, Flipped(block.Keys(key_)));
  if (settings_.causal) {
    scores = Where(Iota(query_, block.keys) <= Unsqueeze(Iota(query_, rows) + first, 1), scores,
                   -kInfinity);
  }
  if (operands_.mask && block.keys > 0) {
    const Expr mask = operands_.mask->size(-2) > 1 ? block.Rows(*operands_.mask) : *operands_.mask;
    const bool is_bool = mask.dtype() == DType::kBool;
    // A query that may see nothing is not masked, as softmax would give NaN. It gets no weights.
    const Expr sees = Max(is_bool ? mask : NotEqual(mask, -kInfinity), Bit(mask.rank() - 1), true);
    scores = is_bool ? Where(mask | ~sees, scores, -kInfinity) : scores + Where(sees, mask, 0);
    block.sees = sees;
  }
  return block;
}

Expr BlockedAttention::Output() const {
  Exprs outputs;
  for (int64_t first = 0; first == 0 || first < query_.size(-2); first += rows_) {
    const Block block = BlockAt(first);
    Expr weights = block.Weights();
    if (settings_.dropout > 0) weights = weights * DropoutMask(weights, settings_.dropout);
    outputs.push_back(Matmul(weights, block.Keys(value_)));
    TD_PROPAGATE(outputs.back());
  }
  return Cast(Stacked(outputs), operands_.query.dtype());
}

Expr BlockedAttention::Statistics() const {
  if (query_.size(-2) == 0 || key_.size(-2) == 0)
    return NewFull(query_, Concatenated({Leading(query_.shape(), 1), {2}}), 0);
  const DimMask last = Bit(query_.rank() - 1);
  Exprs statistics;
  for (int64_t first = 0; first < query_.size(-2); first += rows_) {
    const Block block = BlockAt(first);
    const Expr highest = Max(block.scores, last, true);
    const Expr rest = Log(Sum(Exp(block.scores - highest), last, true));
    statistics.push_back(
        Cat({highest, block.sees ? Where(*block.sees, rest, -kInfinity) : rest}, -1));
    TD_PROPAGATE(statistics.back());
  }
  return Stacked(statistics);
}

Exprs BlockedAttention::Gradients(const Expr& grad) const {
  const MaybeTensor& mask = operands_.mask;
  Exprs by_queries, by_mask_rows;
  Expr by_key = 0, by_value = 0, by_mask = 0;
  for (int64_t first = 0; first == 0 || first < query_.size(-2); first += rows_) {
    const Block block = BlockAt(first);
    const Expr weights = block.Weights(), g = Wide(block.Rows(grad));
    const Expr kept = settings_.dropout > 0 ? DropoutMask(weights, settings_.dropout) : 1;
    auto dropped = [&](const Expr& x) { return settings_.dropout > 0 ? x * kept : x; };
    auto for_all_keys = [&](const Expr& flipped) {
      return Flipped(Pad(flipped, 0, key_.size(-2) - block.keys));
    };
    const Expr by_weights = dropped(Matmul(g, Flipped(block.Keys(value_))));
    const Expr by_scores =
        weights * (by_weights - Sum(by_weights * weights, Bit(query_.rank() - 1), true));
    by_queries.push_back(Matmul(by_scores, block.Keys(key_)) * settings_.scale);
    by_key =
        by_key + for_all_keys(Matmul(Flipped(block.Rows(query_) * settings_.scale), by_scores));
    by_value = by_value + for_all_keys(Matmul(Flipped(g), dropped(weights)));
    if (!by_key.ok()) return Exprs(4, by_key);
    if (!mask || !IsFloat(mask->dtype())) continue;
    Dims shape = mask->shape();
    if (shape.end()[-2] == 1) {
      by_mask = by_mask + SumTo(by_scores, shape);
    } else {
      shape.end()[-2] = block.rows;
      by_mask_rows.push_back(SumTo(by_scores, shape));
    }
  }
  return {Stacked(by_queries), SumOverGroups(by_key, operands_.key, query_),
          SumOverGroups(by_value, operands_.value, query_),
          by_mask_rows.empty() ? by_mask : Stacked(by_mask_rows)};
}

}  // namespace tensord
