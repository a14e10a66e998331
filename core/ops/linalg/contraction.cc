// Products that sum over chosen dimensions.
#include <algorithm>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/linalg/matmul.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

// Sums a * b over `summed`, which stay with a size of 1. The two have one rank, and broadcast.
Expr Contract(Expr a, Expr b, DimMask summed) {
  TD_PROPAGATE(a);
  TD_PROPAGATE(b);
  enum Role { kBatch, kLeft, kInner, kRight };
  std::vector<Role> roles;
  for (int d = 0; d < a.rank(); ++d) {
    const bool in_a = a.size(d) != 1, in_b = b.size(d) != 1, sums = (summed & Bit(d)) != 0;
    if (sums && in_a != in_b) TD_PROPAGATE((in_a ? a : b) = Sum(in_a ? a : b, Bit(d), true));
    roles.push_back(in_a && in_b ? (sums ? kInner : kBatch) : in_a ? kLeft : kRight);
  }
  if (std::ranges::count(roles, kInner) == 0) return a * b;
  Dims order, back(a.rank()), result;
  int64_t sizes[4] = {1, 1, 1, 1};
  for (const Role role : {kBatch, kLeft, kInner, kRight}) {
    for (int d = 0; d < a.rank(); ++d) {
      if (roles[d] != role) continue;
      const int64_t size = (role == kRight ? b : a).size(d);
      back[d] = std::ssize(order);
      order.push_back(d);
      result.push_back(role == kInner ? 1 : size);
      sizes[role] *= size;
    }
  }
  const Expr product =
      Matmul(Reshape(Permute(a, order), {sizes[kBatch], sizes[kLeft], sizes[kInner]}),
             Reshape(Permute(b, order), {sizes[kBatch], sizes[kInner], sizes[kRight]}));
  return Permute(Reshape(product, result), back);
}

// A character for each dimension. Those that an ellipsis stands for are the numbers from 1 up,
// counted from its end.
absl::StatusOr<std::string> Labels(std::string_view term, int hidden) {
  std::string labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (absl::ascii_isalpha(term[i])) {
      labels += term[i];
    } else if (term.substr(i).starts_with("...") && term.find('.') == i) {
      for (int number = hidden; number > 0; --number) labels += static_cast<char>(number);
      i += 2;
    } else {
      return Invalid("'", term.substr(0, 80), "' must be letters, with one ellipsis at most");
    }
  }
  return labels;
}

// `x` with one dimension for each of `all`: of size 1 if it lacks the label, and its diagonal if it
// has that twice.
Expr Aligned(Expr x, std::string labels, const std::string& all) {
  for (size_t d = 0; d < labels.size() && x.ok();) {
    const size_t twin = labels.find(labels[d], d + 1);
    if (twin == labels.npos) {
      ++d;
      continue;
    }
    if (x.size(d) != x.size(twin))
      return Invalid("a repeated label has sizes ", x.size(d), " and ", x.size(twin));
    x = MoveDim(Diagonal(x, 0, d, twin), -1, d);
    labels.erase(twin, 1);
  }
  Dims order;
  for (const char label : all) {
    if (labels.find(label) == labels.npos) {
      labels += label;
      x = Unsqueeze(x, -1);
    }
    order.push_back(labels.find(label));
  }
  return Permute(x, order);
}

// Operands are taken in from the left, and a label is summed as soon as no later one has it.
Expr Einsum(std::string_view equation, const Exprs& operands) {
  const std::string text = absl::StrReplaceAll(equation, {{" ", ""}});
  const size_t arrow = text.find("->");
  std::vector<std::string> terms = absl::StrSplit(text.substr(0, arrow), ',');
  if (terms.size() != operands.size())
    return Invalid("the equation has ", terms.size(), " terms, and there are ", operands.size(),
                   " operands");
  int uses[128] = {}, widest = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int hidden = std::max<int64_t>(operands[i].rank() + 3 - std::ssize(terms[i]), 0);
    TD_ASSIGN(terms[i], Labels(terms[i], hidden));
    if (std::ssize(terms[i]) != operands[i].rank())
      return Invalid("term ", i, " does not have a label for each dimension of shape ",
                     Show(operands[i].shape()));
    for (const unsigned char label : terms[i]) {
      ++uses[label];
      if (label <= kMaxRank) widest = std::max<int>(widest, label);
    }
  }
  std::string wanted = arrow == text.npos ? "..." : text.substr(arrow + 2);
  for (int label = 'A'; label <= 'z' && arrow == text.npos; ++label) {
    if (uses[label] == 1) wanted += static_cast<char>(label);
  }
  TD_ASSIGN(std::string all, Labels(wanted, widest));
  const int kept = std::ssize(all);
  for (const unsigned char label : all) {
    if (std::exchange(uses[label], 0) == 0)
      return Invalid("a label of the output is repeated, or is in no operand");
  }
  for (int label = 1; label < 128; ++label) {
    if (uses[label] > 0) all += static_cast<char>(label);
  }

  Expr result = Aligned(operands[0], terms[0], all);
  for (size_t i = 1; i < terms.size(); ++i) {
    const Expr next = Aligned(operands[i], terms[i], all);
    TD_PROPAGATE(result);
    TD_PROPAGATE(next);
    TD_RETURN_IF_ERROR(BroadcastShapes(result.shape(), next.shape()).status());
    DimMask summed = 0;
    for (int d = kept; d < std::ssize(all); ++d) {
      if (std::none_of(terms.begin() + i + 1, terms.end(),
                       [&](const std::string& term) { return term.find(all[d]) != term.npos; }))
        summed |= Bit(d);
    }
    result = Contract(result, next, summed);
  }
  return kept == std::ssize(all) ? result : Sum(result, kAllDims << kept);
}

Expr Tensordot(const Expr& a, const Expr& b, const Dims& dims_a, const Dims& dims_b) {
  if (!dims_a.empty() && (a.rank() == 0 || b.rank() == 0))
    return OutOfRange("a 0-d tensor has no dimension to sum over");
  TD_ASSIGN(const DimMask summed_a, WrapDims(dims_a, a.rank()));
  TD_ASSIGN(const DimMask summed_b, WrapDims(dims_b, b.rank()));
  auto order = [](const Expr& x, const Dims& dims, DimMask summed) {
    Dims result = dims;
    for (int d = 0; d < x.rank(); ++d) {
      if (!(summed & Bit(d))) result.push_back(d);
    }
    return result;
  };
  const Expr left = Permute(a, order(a, dims_a, summed_a)),
             right = Permute(b, order(b, dims_b, summed_b));
  TD_PROPAGATE(left);
  TD_PROPAGATE(right);
  if (dims_a.size() != dims_b.size() ||
      !std::equal(left.shape().begin(), left.shape().begin() + dims_a.size(),
                  right.shape().begin())) {
    return Invalid("dimensions ", Show(dims_a), " of ", Show(a.shape()), " do not match ",
                   Show(dims_b), " of ", Show(b.shape()));
  }
  Dims shape = ReducedShape(a.shape(), summed_a, false);
  const int64_t inner = Extent(a.shape(), summed_a), rows = Numel(shape);
  for (const int64_t size : ReducedShape(b.shape(), summed_b, false)) shape.push_back(size);
  return Reshape(Matmul(Transpose(Reshape(left, {inner, rows}), 0, 1),
                        Reshape(right, {inner, Extent(b.shape(), ~summed_b)})),
                 shape);
}

Expr Inner(const Expr& a, const Expr& b) {
  return a.rank() == 0 || b.rank() == 0 ? a * b : Tensordot(a, b, {-1}, {-1});
}

Expr VecDot(const Expr& a, const Expr& b, int64_t dim) {
  const Expr terms = Conj(a) * b;
  TD_PROPAGATE(terms);
  TD_ASSIGN(const int d, WrapDim(dim, terms.rank()));
  return Sum(terms, Bit(d));
}

Expr Cross(const Expr& a, const Expr& b, int64_t dim) {
  TD_ASSIGN(const int d, WrapDim(dim, a.rank()));
  if (a.rank() != b.rank() || a.size(d) != 3 || b.size(d) != 3)
    return OutOfRange("shapes ", Show(a.shape()), " and ", Show(b.shape()),
                      " must have one rank, and size 3 in dimension ", d);
  return Roll(a, -1, d) * Roll(b, 1, d) - Roll(a, 1, d) * Roll(b, -1, d);
}

Expr Kron(const Expr& a, const Expr& b) {
  Dims left, right, merged;
  for (int d = -std::max(a.rank(), b.rank()); d < 0; ++d) {
    const int64_t m = -d <= a.rank() ? a.size(d) : 1, n = -d <= b.rank() ? b.size(d) : 1;
    TD_RETURN_IF_ERROR(CheckShape({m, n}));
    left.insert(left.end(), {m, 1});
    right.insert(right.end(), {1, n});
    merged.push_back(m * n);
  }
  return Reshape(Reshape(a, left) * Reshape(b, right), merged);
}

Expr Trace(const Expr& x) {
  if (x.rank() != 2) return Invalid("takes a matrix, not shape ", Show(x.shape()));
  return Sum(Cast(Diagonal(x), SumTypeOf(x.dtype())));
}

}  // namespace

void AddContractionOps(OpList& ops) {
  // clang-format off
  ops.Add("einsum(equation, operands)", &Einsum, "Einstein's summation. Operands are contracted from left to right.");
  ops.Add("tensordot(a, b, dims_a, dims_b)", &Tensordot, "Sums the products over pairs of dimensions.");
  ops.Add("inner(input, other)", &Inner, "Sums the products over the last dimensions.");
  ops.Add("kron(input, other)", &Kron, "The Kronecker product.");
  ops.Add("trace(input)", &Trace, "The sum of a matrix's diagonal.");
  ops.Add("linalg_vecdot(x, y, *, dim=-1)", &VecDot, "The inner products along a dimension, with x conjugated.");
  ops.Add("linalg_cross(input, other, *, dim=-1)", &Cross, "The cross products of vectors of three.");
  // clang-format on
}

}  // namespace tensord
