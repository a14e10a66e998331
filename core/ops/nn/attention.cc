// Scaled dot-product attention. Queries are taken in blocks, so only one block's scores exist at a
// time, and the backward pass computes them again.
#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/families.h"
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

Expr Flipped(const Expr& x) { return Transpose(x, -2, -1); }

// The inputs are the queries, keys and values, all with one batch shape, and maybe a mask.
class AttentionPrimitive final : public Primitive {
 public:
  struct Settings {
    double scale, dropout;
    bool causal, masked;
    int64_t rows;  // Of a block.
    Generator generator;
  };

  explicit AttentionPrimitive(Settings settings) : settings_(settings) {}

  Expr Forward(Context& context, Inputs inputs) const override {
    const Override<bool> off_tape(context.grad_enabled, false);
    const Expr output = Attend(inputs);
    return output.ok() ? Expr(context, output->Alias()) : output;
  }

  // The composite form, which autograd can differentiate.
  Expr Attend(Inputs inputs) const {
    std::vector<Expr> outputs;
    for (int64_t first = 0; first == 0 || first < inputs[0].size(-2); first += settings_.rows) {
      const Block block = BlockAt(inputs, first);
      outputs.push_back(Matmul(block.Dropped(block.weights), block.Keys(inputs[2])));
      TD_PROPAGATE(outputs.back());
    }
    return outputs.size() == 1 ? outputs[0] : Cat(outputs, -2);
  }

  Needs NeedsFor(int /*input*/) const override {
    return kBoth | kThird | (settings_.masked ? kFourth : kNothing);
  }

  Expr Pullback(const Saved& saved, const Expr& grad, int input) const override {
    std::vector<Expr> inputs, pieces;
    for (int i = 0; i < 3 + settings_.masked; ++i) inputs.push_back(saved.input(i));
    const Override<Generator> same_draws(grad.context().generator, settings_.generator);
    Expr total = 0;
    for (int64_t first = 0; first < grad.size(-2); first += settings_.rows) {
      const Block block = BlockAt(inputs, first);
      const Expr share = ShareOf(block, inputs, block.Rows(grad), input);
      TD_PROPAGATE(share);
      if (input == 0 || (input == 3 && inputs[3].size(-2) > 1)) {
        pieces.push_back(share);
      } else {
        total = total + share;
      }
    }
    return pieces.empty() ? total : Cat(pieces, -2);
  }

 private:
  struct Block {
    int64_t first, rows;
    int64_t keys;  // A causal block sees only the first ones.
    Expr weights = 0;
    std::optional<Expr> dropout;

    Expr Rows(const Expr& x) const { return Slice(x, -2, first, rows); }
    Expr Keys(const Expr& x) const { return Slice(x, -2, 0, keys); }
    Expr Dropped(const Expr& x) const { return dropout ? x * *dropout : x; }
  };

  Block BlockAt(Inputs inputs, int64_t first) const {
    const Expr &query = inputs[0], &key = inputs[1];
    const int64_t rows = std::min(settings_.rows, query.size(-2) - first);
    Block block = {first, rows,
                   settings_.causal ? std::min(first + rows, key.size(-2)) : key.size(-2)};
    Expr scores = Matmul(block.Rows(query) * settings_.scale, Flipped(block.Keys(key)));
    if (settings_.causal)
      scores = Where(Iota(query, block.keys) <= Unsqueeze(Iota(query, rows) + first, 1), scores,
                     -kInfinity);
    if (settings_.masked && block.keys > 0) {
      const Expr mask = inputs[3].size(-2) > 1 ? block.Rows(inputs[3]) : inputs[3];
      const bool is_bool = mask.dtype() == DType::kBool;
      // A query that may see nothing has no weights, where softmax would give NaN.
      const Expr sees =
          Max(is_bool ? mask : NotEqual(mask, -kInfinity), Bit(mask.rank() - 1), true);
      scores = is_bool ? Where(mask | ~sees, scores, -kInfinity) : scores + Where(sees, mask, 0);
      block.weights = Where(sees, Softmax(scores, -1), 0);
    } else {
      block.weights = Softmax(scores, -1);
    }
    if (settings_.dropout > 0) block.dropout = DropoutMask(block.weights, settings_.dropout);
    return block;
  }

  Expr ShareOf(const Block& block, Inputs inputs, const Expr& grad, int input) const {
    auto for_all_keys = [&](const Expr& flipped) {
      return Flipped(Pad(flipped, 0, inputs[1].size(-2) - block.keys));
    };
    if (input == 2) return for_all_keys(Matmul(Flipped(grad), block.Dropped(block.weights)));
    const Expr of_weights = block.Dropped(Matmul(grad, Flipped(block.Keys(inputs[2]))));
    const Expr of_scores = block.weights * (of_weights - Sum(of_weights * block.weights,
                                                             Bit(inputs[0].rank() - 1), true));
    if (input == 0) return Matmul(of_scores, block.Keys(inputs[1])) * settings_.scale;
    if (input == 1)
      return for_all_keys(Matmul(Flipped(block.Rows(inputs[0]) * settings_.scale), of_scores));
    Dims shape = inputs[3].shape();
    shape.end()[-2] = std::min(shape.end()[-2], block.rows);
    return SumTo(of_scores, shape);
  }

  Settings settings_;
};

// Each head of keys or values, as often as there are heads of queries that share it.
Expr ForHeads(const Expr& x, int64_t heads) {
  if (x.rank() < 3 || x.size(-3) == heads) return x;
  if (x.size(-3) == 0 || heads % x.size(-3) != 0)
    return Invalid("the ", heads, " heads of the queries cannot share ", x.size(-3));
  const Dims leading = Leading(x.shape(), 3), matrix = Trailing(x.shape(), 2);
  const Expr repeated =
      Expand(Unsqueeze(x, -3), Concatenated({leading, {x.size(-3), heads / x.size(-3)}, matrix}));
  return Reshape(repeated, Concatenated({leading, {heads}, matrix}));
}

Expr Attention(const Expr& query, const Expr& key, const Expr& value,
               const std::optional<Expr>& mask, Scalar dropout_p, bool causal,
               std::optional<Scalar> scale, bool grouped) {
  if (std::min({query.rank(), key.rank(), value.rank()}) < 2 + grouped ||
      query.size(-1) != key.size(-1) || key.size(-2) != value.size(-2)) {
    return Invalid("queries, keys and values of shapes ", Show(query.shape()), ", ",
                   Show(key.shape()), " and ", Show(value.shape()), " do not fit together");
  }
  const DType dtype = query.dtype();
  if (!IsFloat(dtype) || key.dtype() != dtype || value.dtype() != dtype)
    return Invalid("needs one floating-point dtype, not ", dtype, ", ", key.dtype(), " and ",
                   value.dtype());
  if (mask && causal) return Invalid("takes attn_mask or is_causal, and not both");
  const double dropout = dropout_p.As<double>();
  if (!(dropout >= 0 && dropout <= 1))
    return Invalid("dropout_p must be from 0 to 1, not ", dropout);

  std::vector<Expr> inputs = {query, grouped ? ForHeads(key, query.size(-3)) : key,
                              grouped ? ForHeads(value, query.size(-3)) : value};
  Dims batch;
  for (const Expr& x : inputs) {
    TD_PROPAGATE(x);
    TD_ASSIGN(batch, BroadcastShapes(batch, Leading(x.shape(), 2)));
  }
  const Dims scores = Concatenated({batch, {query.size(-2), key.size(-2)}});
  TD_RETURN_IF_ERROR(CheckShape(scores));
  for (Expr& x : inputs) {
    x = Expand(Cast(x, Widened(dtype)), Concatenated({batch, Trailing(x.shape(), 2)}));
    TD_PROPAGATE(x);
  }
  if (mask) {
    if (!BroadcastsTo(mask->shape(), scores) ||
        (mask->dtype() != DType::kBool && Widened(mask->dtype()) != Widened(dtype)))
      return Invalid("a ", mask->dtype(), " mask of shape ", Show(mask->shape()), " does not suit ",
                     dtype, " scores of shape ", Show(scores));
    inputs.push_back(
        Reshape(*mask, Concatenated({Dims(scores.size() - mask->rank(), 1), mask->shape()})));
    TD_PROPAGATE(inputs.back());
  }
  const int64_t budget = query->device().is_host() ? kHostBlockElements : kGpuBlockElements;
  const int64_t rows =
      std::max({kMinRows, budget / std::max<int64_t>(Numel(batch) * key.size(-2), 1),
                query.size(-2) / kMaxBlocks});
  const AttentionPrimitive attention({scale ? scale->As<double>() : 1 / std::sqrt(query.size(-1)),
                                      dropout, causal, mask.has_value(), rows,
                                      query.context().generator});
  // With a single block, saving the scores takes no extra memory, and avoids recomputing them.
  return Cast(rows >= query.size(-2) ? attention.Attend(inputs) : Apply(attention, inputs), dtype);
}

}  // namespace

void AddAttentionOps(OpList& ops) {
  // clang-format off
  ops.Add("scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p: Number=0.0, is_causal=False, *, scale: Number=None, enable_gqa=False)", &Attention, "softmax(query @ key.mT * scale + mask) @ value, in blocks of queries.").Random();
  // clang-format on
}

}  // namespace tensord
