#include "core/ops/matmul.h"

#include "core/ops/apply.h"
#include "core/ops/creation.h"
#include "core/ops/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/kernel.h"
#include "core/ops/view.h"

namespace tensord {
namespace {

Dims BatchOf(const Dims& shape) { return {shape.begin(), shape.end() - 2}; }

Dims Joined(Dims batch, int64_t rows, int64_t cols) {
  batch.insert(batch.end(), {rows, cols});
  return batch;
}

// Takes matrices, or batches of them that broadcast.
class MatmulPrimitive final : public Primitive {
 public:
  Expr Forward(Context& context, Inputs inputs) const override {
    const Expr &a = inputs[0], &b = inputs[1];
    TD_ASSIGN(const Dims batch, BroadcastShapes(BatchOf(a.shape()), BatchOf(b.shape())));
    const Dims shape = Joined(batch, a.size(a.rank() - 2), b.shape().back());
    if (a.numel() == 0 || b.numel() == 0) return NewFull(a, shape, 0);
    const DType dtype = a->device().is_host() ? Widened(a.dtype()) : a.dtype();
    Expr output = Allocate(context, a->device(), dtype, shape);
    TD_CHECK(output);
    Launcher launcher(output);
    for (const Expr& input : inputs) {
      const Expr operand =
          input.dtype() == dtype && MatrixOrderOf(input->layout()) ? input : Packed(input, dtype);
      TD_CHECK(operand);
      const Dims full = Joined(batch, operand.size(operand.rank() - 2), operand.shape().back());
      launcher.Read(operand.tensor(), Broadcast(operand->layout(), full));
    }
    launcher.Run(MatmulKernel{context.allow_tf32});
    return dtype == a.dtype() ? output : Packed(output, a.dtype());
  }

  Needs NeedsFor(int input) const override { return input == 0 ? kSecond : kFirst; }

  Expr Pullback(const Saved& saved, const Expr& grad, int input) const override {
    const Expr other = Transpose(saved.input(1 - input), -1, -2);
    return input == 0 ? Matmul(grad, other) : Matmul(other, grad);
  }
};

template <int kLeftRank, int kRightRank>
Expr MatmulOfRanks(const Expr& a, const Expr& b) {
  if (a.rank() == 0) return OutOfRange("a 0-d tensor has no dimension to multiply along");
  if (a.rank() != kLeftRank || b.rank() != kRightRank) {
    return Invalid("takes tensors of ", kLeftRank, " and ", kRightRank, " dimensions, not shapes ",
                   Show(a.shape()), " and ", Show(b.shape()), "; matmul takes any");
  }
  if (kLeftRank == 3 && a.size(0) != b.size(0)) {
    return Invalid("the batch sizes of ", Show(a.shape()), " and ", Show(b.shape()), " differ");
  }
  return Matmul(a, b);
}

Expr Outer(const Expr& a, const Expr& b) {
  if (a.rank() != 1 || b.rank() != 1) {
    return Invalid("takes two vectors, not shapes ", Show(a.shape()), " and ", Show(b.shape()));
  }
  return Unsqueeze(a, 1) * b;
}

Expr AddProduct(const Expr& x, const Expr& a, const Expr& b, Scalar beta, Scalar alpha) {
  const Expr product = MatmulOfRanks<2, 2>(a, b);
  TD_CHECK(product);
  if (x.dtype() != a.dtype())
    return Invalid("the input is ", x.dtype(), " and the matrices are ", a.dtype());
  auto scaled = [&](const Expr& term, Scalar factor) {
    if (factor.As<double>() == 1) return term;
    // A factor of 0 drops its term, even a NaN.
    if (factor.As<double>() == 0) return Where(false, term, 0);
    return term * (IsFloat(x.dtype()) ? factor : Scalar(factor.As<int64_t>()));
  };
  return scaled(product, alpha) + scaled(Expand(x, product.shape()), beta);
}

}  // namespace

Expr Matmul(const Expr& a, const Expr& b) {
  TD_CHECK(a);
  TD_CHECK(b);
  auto refuse = [&](const auto&... reason) {
    return Invalid("cannot multiply ", Show(a.shape()), " by ", Show(b.shape()), ": ", reason...);
  };
  if (a.rank() == 0 || b.rank() == 0) return refuse("both need at least one dimension");
  const int64_t inner = a.shape().back(), other_inner = b.size(b.rank() == 1 ? 0 : b.rank() - 2);
  if (inner != other_inner) return refuse("inner sizes ", inner, " and ", other_inner, " differ");
  if (a.dtype() != b.dtype()) return refuse("dtypes ", a.dtype(), " and ", b.dtype(), " differ");
  if (a.dtype() == DType::kBool) return refuse("bool matrices have no product");
  if (a.rank() >= 2 && (b.rank() > 2 || (b.rank() == 2 && a.rank() == 2)))
    return Apply(MatmulPrimitive(), {a, b});

  if (b.rank() > 2) {
    const Expr product = Matmul(Unsqueeze(a, 0), b);
    Dims shape = b.shape();
    shape.erase(shape.end() - 2);
    return Reshape(product, shape);
  }
  // Against one matrix or vector, all the rows of `a` make a single product.
  Dims shape(a.shape().begin(), a.shape().end() - 1);
  const Expr rows = Reshape(a, {Numel(shape), inner});
  if (b.rank() == 2) shape.push_back(b.size(1));
  return Reshape(Matmul(rows, b.rank() == 2 ? b : Unsqueeze(b, 1)), shape);
}

void AddMatmulOps(OpList& ops) {
  // clang-format off
  ops.Add("matmul(input, other)", &Matmul, "The matrix product, of vectors and batches too.");
  ops.Add("mm(input, mat2)", &MatmulOfRanks<2, 2>, "The product of two matrices.");
  ops.Add("bmm(input, mat2)", &MatmulOfRanks<3, 3>, "The products of two batches of matrices.");
  ops.Add("mv(input, vec)", &MatmulOfRanks<2, 1>, "The product of a matrix and a vector.");
  ops.Add("dot(input, tensor)", &MatmulOfRanks<1, 1>, "The inner product of two vectors.");
  ops.Add("outer(input, vec2)", &Outer, "The outer product of two vectors.");
  ops.Add("addmm(input, mat1, mat2, *, beta: Number=1, alpha: Number=1)", &AddProduct, "beta * input + alpha * (mat1 @ mat2).");
  // clang-format on
}

}  // namespace tensord
