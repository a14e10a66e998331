#include "core/ops/linalg/matmul.h"

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/complex.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/launcher.h"
#include "core/ops/shape/view.h"
#include "core/ops/tuned.h"

namespace tensord {
namespace {

bool SuitsBlas(const Tensor& x) {
  return MatrixOrderOf(x.layout()) &&
         WithVmapDims(x.layout(), x.dtype(), x.vmap_dims(), x.vmap_dims()).begin() ==
             x.layout().offset;
}

// Off the tape. A matrix that a batch only repeats is cast or packed once.
Expr AsFactor(const Expr& x, DType dtype, const Dims& batch) {
  const Expr distinct = WithoutRepeats(x, Bit(x.rank() - 2) - 1);
  Expr factor = Cast(distinct, dtype);
  if (!SuitsBlas(factor.tensor())) factor = Packed(distinct, dtype);
  if (Leading(factor.shape(), 2) == batch) return factor;
  return Expand(factor, Concatenated({batch, Trailing(x.shape(), 2)}));
}

// a @ b, for an input of this shape, whose gradient it is. Where the batch broadcasts that input,
// the products can be added up as one, with the batch joined to the inner dimension. That copies
// the operands, and so is done if they are smaller than all the products.
Expr SummedProduct(const Expr& a, const Expr& b, const Dims& shape) {
  TD_ASSIGN(const Dims batch, BroadcastShapes(Leading(a.shape(), 2), Leading(b.shape(), 2)));
  const int rank = std::ssize(batch);
  const Dims kept = Concatenated({Dims(rank + 2 - shape.size(), 1), Leading(shape, 2)});
  const int64_t m = a.size(-2), k = a.size(-1), n = b.size(-1);
  if (Numel(batch) <= Numel(kept) || 1.0 * m * n <= 1.0 * (m + n) * k) return Matmul(a, b);
  Dims own, summed;
  for (int d = 0; d < rank; ++d) (kept[d] == batch[d] ? own : summed).push_back(d);
  // Takes matrices with the inner dimension last.
  auto joined = [&](const Expr& x) {
    const Expr whole = Expand(x, Concatenated({batch, Trailing(x.shape(), 2)}));
    return Reshape(Permute(whole, Concatenated({own, {rank}, summed, {rank + 1}})),
                   Concatenated({kept, {x.size(-2), Numel(batch) / Numel(kept) * k}}));
  };
  return Matmul(joined(a), Transpose(joined(Transpose(b, -2, -1)), -2, -1));
}

// Takes matrices, or batches of them that broadcast, and maybe a bias for the columns.
class MatmulPrimitive final : public Primitive {
 public:
  Expr Forward(Context& context, Inputs inputs) const override {
    const Override<bool> off_tape(context.grad_enabled, false);
    const Expr &a = inputs[0], &b = inputs[1];
    const MaybeTensor bias = inputs.size() > 2 ? MaybeTensor(inputs[2]) : std::nullopt;
    TD_ASSIGN(const Dims batch, BroadcastShapes(Leading(a.shape(), 2), Leading(b.shape(), 2)));
    const Dims shape = Concatenated({batch, {a.size(-2), b.size(-1)}});
    TD_RETURN_IF_ERROR(CheckShape(shape));
    const DType dtype = a.dtype();
    auto finished = [&](const Expr& product) {
      return AsRows(bias ? product + *bias : product, dtype);
    };
    if (a.numel() == 0 || b.numel() == 0) return finished(NewFull(a, shape, 0));
    if (a.size(-1) == 1) return finished(a * b);  // Outer products are a map, which can be fused.
    if (bias || IsFloat16(dtype)) {
      if (const auto tuned = RunTuned(tuned::Product{context.allow_tf32},
                                      {AsFactor(a, dtype, batch), AsFactor(b, dtype, batch), bias},
                                      {{dtype, ContiguousLayout(shape)}}))
        return tuned->front();
    }
    const DType wide = a->device().is_host() || !IsFloat16(dtype) ? Widened(dtype) : dtype;
    const Expr output = Allocate(context, a->device(), wide, shape);
    TD_PROPAGATE(output);
    Launcher launcher(output);
    for (const Expr& input : inputs.first(2)) {
      const Expr factor = AsFactor(input, wide, batch);
      launcher.Read(factor.tensor(), factor->layout());
    }
    launcher.Run(MatmulKernel{context.allow_tf32});
    return finished(output);
  }

  Needs NeedsFor(int input) const override {
    return input == 0 ? kSecond : input == 1 ? kFirst : kNothing;
  }

  Expr Pullback(const Saved& saved, const Expr& grad, int input) const override {
    if (input == 2) return grad;
    const Expr other = Adjoint(saved.input(1 - input));
    return input == 0 ? SummedProduct(grad, other, saved.shape(0))
                      : SummedProduct(other, grad, saved.shape(1));
  }
};

Expr ProductOfIntegers(const Expr& a, const Expr& b) {
  if (a.dtype() == DType::kInt8 && b.dtype() == DType::kInt8 && a.rank() == 2 && b.rank() == 2 &&
      a.size(1) == b.size(0) && CheckShape({a.size(0), b.size(1)}).ok()) {
    if (const auto tuned = RunTuned(tuned::Product{}, {a, b, std::nullopt},
                                    {{DType::kInt32, ContiguousLayout({a.size(0), b.size(1)})}}))
      return tuned->front();
  }
  return Matmul(Cast(a, DType::kInt32), Cast(b, DType::kInt32));
}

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

Expr ConjugateDot(const Expr& a, const Expr& b) {
  const Expr left = Conj(a);
  return left.ok() ? MatmulOfRanks<1, 1>(left, b) : left;
}

template <int kLeftRank, int kRightRank>
Expr AddProduct(const Expr& x, const Expr& a, const Expr& b, Scalar beta, Scalar alpha) {
  if (x.dtype() != a.dtype())
    return Invalid("the input is ", x.dtype(), " and the matrices are ", a.dtype());
  if (kLeftRank == 2 && a.rank() == 2 && kRightRank == 2 && TakesBias(a, b, x) &&
      alpha.As<Complex<double>>() == 1 && beta.As<Complex<double>>() == 1)
    return MatmulWithBias(a, b, x);
  // A product that alpha scales down may not fit in 16 bits, so that one is widened on a GPU too.
  if (IsFloat(a.dtype()) && Widened(a.dtype()) != a.dtype() && b.dtype() == a.dtype() &&
      (a->device().is_host() || alpha.As<double>() != 1)) {
    return InFullPrecision({x, a, b}, [&](Inputs wide) {
      return AddProduct<kLeftRank, kRightRank>(wide[0], wide[1], wide[2], beta, alpha);
    });
  }
  const Expr product = MatmulOfRanks<kLeftRank, kRightRank>(a, b);
  TD_PROPAGATE(product);
  auto scaled = [&](const Expr& term, Scalar factor) {
    if (factor.As<Complex<double>>() == 1) return term;
    // A factor of 0 drops its term, even a NaN.
    if (factor.As<Complex<double>>() == 0) return Where(false, term, 0);
    return term * (IsInexact(x.dtype()) ? factor : Scalar(factor.As<int64_t>()));
  };
  return scaled(product, alpha) + scaled(Expand(x, product.shape()), beta);
}

}  // namespace

Expr Matmul(const Expr& a, const Expr& b) {
  TD_PROPAGATE(a);
  TD_PROPAGATE(b);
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
  Dims shape = Leading(a.shape(), 1);
  const Expr rows = Reshape(a, {Numel(shape), inner});
  if (b.rank() == 2) shape.push_back(b.size(1));
  return Reshape(Matmul(rows, b.rank() == 2 ? b : Unsqueeze(b, 1)), shape);
}

bool TakesBias(const Expr& a, const Expr& b, const Expr& bias) {
  return a.rank() > 0 && b.rank() == 2 && a.size(-1) == b.size(0) && bias.rank() == 1 &&
         bias.size(0) == b.size(1) && IsFloat(a.dtype()) && b.dtype() == a.dtype() &&
         bias.dtype() == a.dtype();
}

Expr MatmulWithBias(const Expr& a, const Expr& b, const Expr& bias) {
  if (a.rank() == 2) return Apply(MatmulPrimitive(), {a, b, bias});
  const Dims rows = Leading(a.shape(), 1);
  return Reshape(MatmulWithBias(Reshape(a, {Numel(rows), a.size(-1)}), b, bias),
                 Concatenated({rows, {b.size(1)}}));
}

void AddMatmulOps(OpList& ops) {
  // clang-format off
  ops.Add("matmul(input, other)", &Matmul, "The matrix product, of vectors and batches too.");
  ops.Add("mm(input, mat2)", &MatmulOfRanks<2, 2>, "The product of two matrices.");
  ops.Add("bmm(input, mat2)", &MatmulOfRanks<3, 3>, "The products of two batches of matrices.");
  ops.Add("mv(input, vec)", &MatmulOfRanks<2, 1>, "The product of a matrix and a vector.");
  ops.Add("dot(input, tensor)", &MatmulOfRanks<1, 1>, "The inner product of two vectors.");
  ops.Add("outer(input, vec2)", &Outer, "The outer product of two vectors.");
  ops.Add("addmm(input, mat1, mat2, *, beta: Number=1, alpha: Number=1)", &AddProduct<2, 2>, "beta * input + alpha * (mat1 @ mat2).").AndInPlace();
  ops.Add("addmv(input, mat, vec, *, beta: Number=1, alpha: Number=1)", &AddProduct<2, 1>, "beta * input + alpha * (mat @ vec).").AndInPlace();
  ops.Add("baddbmm(input, batch1, batch2, *, beta: Number=1, alpha: Number=1)", &AddProduct<3, 3>, "beta * input + alpha * (batch1 @ batch2).").AndInPlace();
  ops.Add("vdot(input, other)", &ConjugateDot, "The inner product, with the first vector conjugated.");
  ops.Add("aten_int_mm(input, mat2)", &ProductOfIntegers, "The int32 product of two int8 matrices.").OffTape();
  // clang-format on
}

}  // namespace tensord
