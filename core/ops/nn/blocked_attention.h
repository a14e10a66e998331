// The composite of attention. Queries are taken in blocks, so only one block's scores exist at a
// time, and the backward pass computes them again.
#ifndef CORE_OPS_NN_BLOCKED_ATTENTION_H_
#define CORE_OPS_NN_BLOCKED_ATTENTION_H_

#include <cstdint>
#include <optional>

#include "core/ops/op.h"

namespace tensord {

// As tuned::Attention takes them, but that any size of the mask may be 1.
struct AttentionOperands {
  Expr query, key, value;
  MaybeTensor mask;
};

struct AttentionSettings {
  double scale;
  bool causal;
  double dropout = 0;
};

// Each head of keys or values `x`, as often as there are heads of `query` that share it.
Expr ForEachHead(const Expr& x, const Expr& query);

// Made of ordinary ops, so autograd and vmap see through it.
class BlockedAttention {
 public:
  BlockedAttention(const AttentionOperands& operands, AttentionSettings settings);

  static bool IsOneBlock(const AttentionOperands& operands);

  Expr Output() const;
  Expr Statistics() const;
  // Of the query, the key, the value, and the mask if it is a float. With dropout, the generator
  // must be where it was for Output.
  Exprs Gradients(const Expr& grad) const;

 private:
  struct Block;

  Block BlockAt(int64_t first) const;

  const AttentionOperands& operands_;
  const AttentionSettings settings_;
  const int64_t rows_;              // Of a block.
  const Expr query_, key_, value_;  // Widened, and with as many heads each.
};

}  // namespace tensord

#endif  // CORE_OPS_NN_BLOCKED_ATTENTION_H_
