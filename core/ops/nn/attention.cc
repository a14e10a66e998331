// Scaled dot-product attention: one tuned kernel each way, or else BlockedAttention.
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/families.h"
#include "core/ops/nn/blocked_attention.h"
#include "core/ops/shape/view.h"
#include "core/ops/tuned.h"

namespace tensord {
namespace {

Dims RowsOf(const AttentionOperands& x, int64_t length) {
  return Concatenated({Leading(x.query.shape(), 1), {length}});
}

// Checks the operands, and broadcasts their batches. Keys and values keep their own number of
// heads, if they agree on it.
absl::StatusOr<AttentionOperands> Aligned(AttentionOperands x, bool causal, bool grouped) {
  auto& [query, key, value, mask] = x;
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

  Dims batch = Leading(query.shape(), 2);
  for (const Expr* shared : {&key, &value}) {
    Dims own = Leading(shared->shape(), 2);
    if (grouped) {
      const int64_t heads = std::exchange(own.back(), query.size(-3));
      if (heads != own.back() && (heads == 0 || own.back() % heads != 0))
        return Invalid("the ", own.back(), " heads of the queries cannot share ", heads);
    }
    TD_ASSIGN(batch, BroadcastShapes(batch, own));
  }
  const Dims scores = Concatenated({batch, {query.size(-2), key.size(-2)}});
  TD_RETURN_IF_ERROR(CheckShape(scores));
  const bool keeps_heads = grouped && key.size(-3) == value.size(-3);
  for (Expr* each : {&query, &key, &value}) {
    Dims shape = Concatenated({batch, Trailing(each->shape(), 2)});
    if (grouped) shape.end()[-3] = each->size(-3);
    if (shape != each->shape()) *each = Expand(*each, shape);
    if (grouped && !keeps_heads) *each = ForEachHead(*each, query);
    TD_PROPAGATE(*each);
  }
  if (!mask) return x;
  if (!BroadcastsTo(mask->shape(), scores) ||
      (mask->dtype() != DType::kBool && Widened(mask->dtype()) != Widened(dtype)))
    return Invalid("a ", mask->dtype(), " mask of shape ", Show(mask->shape()), " does not suit ",
                   dtype, " scores of shape ", Show(scores));
  if (mask->rank() < std::ssize(scores))
    mask = Reshape(*mask, Concatenated({Dims(scores.size() - mask->rank(), 1), mask->shape()}));
  TD_PROPAGATE(*mask);
  return x;
}

double ScaleOf(const std::optional<Scalar>& scale, const Expr& query) {
  return scale ? scale->As<double>() : 1 / std::sqrt(query.size(-1));
}

MaybeTensor WholeMask(const AttentionOperands& x) {
  return x.mask ? MaybeTensor(Expand(Detached(*x.mask), RowsOf(x, x.key.size(-2)))) : std::nullopt;
}

// The output, with this dense layout, and the statistics.
std::optional<Exprs> TunedForward(const AttentionOperands& x, AttentionSettings settings,
                                  Layout layout) {
  return RunTuned(
      tuned::Attention{settings.scale, settings.causal},
      {WithAdjacentRows(x.query), WithAdjacentRows(x.key), WithAdjacentRows(x.value), WholeMask(x)},
      {{x.query.dtype(), std::move(layout)}, {DType::kFloat32, ContiguousLayout(RowsOf(x, 2))}});
}

// `known` are the output and the statistics, if the tuned kernel may be used.
Exprs Gradients(const AttentionOperands& x, AttentionSettings settings, const Expr& grad,
                const std::optional<Exprs>& known) {
  if (known && !grad.context().grad_enabled) {
    const Expr query = WithAdjacentRows(x.query), key = WithAdjacentRows(x.key),
               value = WithAdjacentRows(x.value);
    auto like = [](const Expr& y) {
      return Region{y.dtype(), DenseLayoutLike(y.shape(), {&y->layout()})};
    };
    if (auto tuned = RunTuned(
            tuned::AttentionBackward{{settings.scale, settings.causal}},
            {query, key, value, WholeMask(x), (*known)[0], (*known)[1], WithAdjacentRows(grad)},
            {like(query), like(key), like(value)}))
      return *std::move(tuned);
  }
  return BlockedAttention(x, settings).Gradients(grad);
}

// `generator` is where dropout's draws began.
Expr Recorded(const AttentionOperands& x, AttentionSettings settings, Generator generator,
              const Expr& output, const MaybeTensor& statistics) {
  auto pullback = [=, is_masked = x.mask.has_value(), is_tuned = statistics.has_value()](
                      const Saved& saved, Cotangents grads) -> ExprsOr {
    const Override<Generator> same_draws(grads[0]->context().generator, generator);
    return Gradients(
        {saved.input(0), saved.input(1), saved.input(2),
         is_masked ? MaybeTensor(saved.input(3)) : std::nullopt},
        settings, *grads[0],
        is_tuned ? std::optional(Exprs{saved.output(), saved.input(4)}) : std::nullopt);
  };
  TD_ASSIGN(
      const Exprs results,
      WithJointDerivative({x.query, x.key, x.value, x.mask.value_or(0), statistics.value_or(0)},
                          {output}, kAllInputs | (statistics ? kOutput : kNothing), pullback));
  return results[0];
}

Expr Attention(const Expr& query, const Expr& key, const Expr& value, const MaybeTensor& mask,
               Scalar dropout_p, bool causal, std::optional<Scalar> scale, bool grouped) {
  TD_ASSIGN(AttentionOperands x, Aligned({query, key, value, mask}, causal, grouped));
  const AttentionSettings settings = {ScaleOf(scale, query), causal, dropout_p.As<double>()};
  if (!(settings.dropout >= 0 && settings.dropout <= 1))
    return Invalid("dropout_p must be from 0 to 1, not ", settings.dropout);
  Context& context = query.context();
  const Generator generator = context.generator;
  const bool is_small = BlockedAttention::IsOneBlock(x);
  const Dims shape = RowsOf(x, value.size(-1));
  TD_RETURN_IF_ERROR(CheckShape(shape));

  if (settings.dropout == 0 && !(mask && context.grad_enabled && RequiresGrad(mask->tensor()))) {
    if (const auto tuned = TunedForward(x, settings, ContiguousLayout(shape))) {
      for (Expr* each : {&x.query, &x.key, &x.value, x.mask ? &*x.mask : nullptr}) {
        if (is_small && each != nullptr) *each = Snapshot(*each, {query, key, value});
      }
      return Recorded(x, settings, generator, (*tuned)[0], (*tuned)[1]);
    }
  }
  // With a single block, saving the scores takes no extra memory, and avoids recomputing them.
  if (is_small) return BlockedAttention(x, settings).Output();
  const Expr output = [&] {
    const Override<bool> off_tape(context.grad_enabled, false);
    return BlockedAttention(x, settings).Output();
  }();
  return Recorded(x, settings, generator, output, std::nullopt);
}

// The heads of a position lie together in the output, as models go on to merge them.
ExprsOr AtenAttention(const Expr& query, const Expr& key, const Expr& value,
                      const MaybeTensor& mask, bool causal, std::optional<Scalar> scale) {
  TD_ASSIGN(const AttentionOperands x, Aligned({query, key, value, mask}, causal, true));
  const AttentionSettings settings = {ScaleOf(scale, query), causal};
  Dims merged = RowsOf(x, value.size(-1));
  TD_RETURN_IF_ERROR(CheckShape(merged));
  std::iter_swap(merged.end() - 2, merged.end() - 3);
  Layout layout = ContiguousLayout(merged);
  for (Dims* dims : {&layout.shape, &layout.strides})
    std::iter_swap(dims->end() - 2, dims->end() - 3);
  if (auto tuned = TunedForward(x, settings, std::move(layout))) return *std::move(tuned);
  const BlockedAttention composite(x, settings);
  return Exprs{composite.Output(), composite.Statistics()};
}

ExprsOr AtenAttentionBackward(const Expr& grad, const Expr& query, const Expr& key,
                              const Expr& value, const MaybeTensor& mask, const Expr& output,
                              const Expr& statistics, bool causal, std::optional<Scalar> scale) {
  TD_ASSIGN(const AttentionOperands x, Aligned({query, key, value, mask}, causal, true));
  if (grad.shape() != RowsOf(x, value.size(-1)) || output.shape() != grad.shape() ||
      statistics.shape() != RowsOf(x, 2)) {
    return Invalid("a gradient, an output and statistics of shapes ", Show(grad.shape()), ", ",
                   Show(output.shape()), " and ", Show(statistics.shape()),
                   " are not those of this attention");
  }
  const Exprs gradients =
      Gradients(x, {ScaleOf(scale, query), causal}, grad, Exprs{output, statistics});
  return Exprs{Cast(gradients[0], query.dtype()), Cast(gradients[1], query.dtype()),
               Cast(gradients[2], query.dtype())};
}

}  // namespace

void AddAttentionOps(OpList& ops) {
  // clang-format off
  ops.Add("scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p: Number=0.0, is_causal=False, *, scale: Number=None, enable_gqa=False)", &Attention, "softmax(query @ key.mT * scale + mask) @ value, without storing all the scores.").Random();
  ops.Add("aten_attention(query, key, value, attn_mask, is_causal, scale: Number) -> output, statistics", &AtenAttention, "Attention over grouped heads, with two numbers for each query that add up to its log-sum-exp.").OffTape();
  ops.Add("aten_attention_backward(grad, query, key, value, attn_mask, output, statistics, is_causal, scale: Number) -> query, key, value", &AtenAttentionBackward, "The gradients of aten_attention.").OffTape();
  // clang-format on
}

}  // namespace tensord
