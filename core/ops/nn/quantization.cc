// Weights of 8 or 4 bits, in groups with a scale each. See tuned::QuantizedProduct for the format.
#include <optional>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/linalg/matmul.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"
#include "core/ops/tuned.h"

namespace tensord {
namespace {

constexpr int kNibbleOffset = 8, kNibbleValues = 16;

bool HoldsWeights(DType dtype) { return IsFloat(dtype) && !IsFloat8(dtype); }

// `x` with its last dimension cut into runs of this length.
Expr InRuns(const Expr& x, int64_t length) {
  return Reshape(x, Concatenated({Leading(x.shape(), 1), {x.size(-1) / length, length}}));
}

Expr Rejoined(const Expr& runs) {
  return Reshape(runs, Concatenated({Leading(runs.shape(), 2), {runs.size(-2) * runs.size(-1)}}));
}

ExprsOr Quantize(const Expr& weight, int64_t bits, int64_t group_size) {
  if (bits != 8 && bits != 4) return WrongValue("bits must be 8 or 4, not ", bits);
  if (!HoldsWeights(weight.dtype()))
    return WrongType("the weight must be a float of 16 bits or more, not ", weight.dtype());
  if (weight.rank() == 0 || weight.size(-1) == 0)
    return WrongValue("a weight of shape ", Show(weight.shape()),
                      " has no rows to cut into groups");
  if (group_size < 1 || weight.size(-1) % group_size != 0) {
    return WrongValue("group_size must divide the ", weight.size(-1), " weights of a row, and ",
                      group_size, " does not");
  }
  if (bits == 4 && group_size % 2 != 0)
    return WrongValue("4-bit weights come in pairs, so group_size must be even, not ", group_size);

  const Expr groups = InRuns(Wide(Contiguous(weight)), group_size);
  const DimMask last = Bit(weight.rank());
  const Expr high = Max(groups, last), low = Min(groups, last);
  // With 4 bits, -8 has no opposite. It goes to the largest weight, whatever the sign of that.
  const Expr scales =
      Cast(bits == 8 ? Maximum(high, -low) / 127 : Where(high > -low, high, low) / -kNibbleOffset,
           weight.dtype());
  const Expr unit = Unsqueeze(Where(Equal(scales, 0), 1, Wide(scales)), -1);
  const Expr levels =
      Rejoined(Minimum(Maximum(Round(groups / unit), bits == 8 ? -127 : -8), bits == 8 ? 127 : 7));
  if (bits == 8) return Exprs{Cast(levels, DType::kInt8), scales};
  const Expr pairs = InRuns(levels + kNibbleOffset, 2);
  return Exprs{Cast(Select(pairs, -1, 0) + Select(pairs, -1, 1) * kNibbleValues, DType::kUInt8),
               scales};
}

// Returns how many weights a row has.
absl::StatusOr<int64_t> CheckQuantized(const Expr& packed, const Expr& scales) {
  if ((packed.dtype() != DType::kInt8 && packed.dtype() != DType::kUInt8) ||
      !HoldsWeights(scales.dtype())) {
    return WrongType("takes int8 or packed uint8 weights, and scales of 16 bits or more, not ",
                     packed.dtype(), " and ", scales.dtype());
  }
  if (packed.rank() == 0 || scales.rank() != packed.rank() ||
      Leading(packed.shape(), 1) != Leading(scales.shape(), 1) || packed.size(-1) == 0 ||
      scales.size(-1) == 0 || packed.size(-1) % scales.size(-1) != 0) {
    return WrongValue("weights of shape ", Show(packed.shape()), " cannot have scales of shape ",
                      Show(scales.shape()));
  }
  return packed.size(-1) * (packed.dtype() == DType::kUInt8 ? 2 : 1);
}

// In the Widened dtype of the scales.
Expr WideWeights(const Expr& packed, const Expr& scales) {
  Expr levels = Cast(packed, Widened(scales.dtype()));
  if (packed.dtype() == DType::kUInt8) {
    const Expr both = Unsqueeze(levels, -1), second = Floor(both / kNibbleValues);
    levels = Rejoined(Where(Equal(Iota(packed, 2), 0), both - second * kNibbleValues, second)) -
             kNibbleOffset;
  }
  return Rejoined(InRuns(levels, levels.size(-1) / scales.size(-1)) * Unsqueeze(Wide(scales), -1));
}

Expr Dequantize(const Expr& packed, const Expr& scales) {
  TD_RETURN_IF_ERROR(CheckQuantized(packed, scales).status());
  return Cast(Contiguous(WideWeights(packed, scales)), scales.dtype());
}

Expr CompositeProduct(const Expr& x, const Expr& packed, const Expr& scales,
                      const MaybeTensor& bias, bool transposed) {
  const Expr weights = Cast(WideWeights(packed, scales), Widened(x.dtype()));
  const Expr product = Matmul(Wide(x), transposed ? Transpose(weights, 0, 1) : weights);
  return Cast(bias ? product + *bias : product, x.dtype());
}

// The tape keeps the weights as they are stored. `width` is that of a row of the weights.
Expr QuantizedProduct(const Expr& x, const Expr& packed, const Expr& scales,
                      const MaybeTensor& bias, int64_t width, bool transposed) {
  if (x.context().grad_enabled && RequiresGrad(scales.tensor()))
    return CompositeProduct(x, packed, scales, bias, transposed);
  const Dims shape = {x.size(0), transposed ? packed.size(0) : width};
  TD_RETURN_IF_ERROR(CheckShape(shape));
  auto compute = [&] {
    const auto tuned =
        RunTuned(tuned::QuantizedProduct{transposed}, {WithAdjacentRows(x), packed, scales, bias},
                 {{x.dtype(), ContiguousLayout(shape)}});
    return tuned ? tuned->front() : CompositeProduct(x, packed, scales, bias, transposed);
  };
  return WithDerivative({x, packed, scales, bias.value_or(0)}, compute, kSecond | kThird,
                        [=](const Saved& saved, const Expr& grad, int input) {
                          if (input == 3) return grad;
                          return QuantizedProduct(Contiguous(grad), saved.input(1), saved.input(2),
                                                  std::nullopt, width, !transposed);
                        });
}

// With `transposed`, this is the layer, and otherwise the gradient of its input.
Expr QuantizedLayer(const Expr& x, const Expr& packed, const Expr& scales, const MaybeTensor& bias,
                    bool transposed) {
  TD_ASSIGN(const int64_t width, CheckQuantized(packed, scales));
  if (packed.rank() != 2)
    return WrongValue("the weights must be a matrix, not of shape ", Show(packed.shape()));
  const int64_t taken = transposed ? width : packed.size(0),
                given = transposed ? packed.size(0) : width;
  if (!HoldsWeights(x.dtype()))
    return WrongType("the input must be a float of 16 bits or more, not ", x.dtype());
  if (x.rank() == 0 || x.size(-1) != taken)
    return WrongValue("the weights take ", taken, " features, and the input has shape ",
                      Show(x.shape()));
  if (bias && (bias->shape() != Dims{given} || !HoldsWeights(bias->dtype()))) {
    return WrongValue("the bias must be floats of shape (", given, ",), not ", bias->dtype(),
                      " of shape ", Show(bias->shape()));
  }
  if (x.rank() == 2) return QuantizedProduct(x, packed, scales, bias, width, transposed);
  const Dims rows = Leading(x.shape(), 1);
  return Reshape(
      QuantizedProduct(Reshape(x, {Numel(rows), taken}), packed, scales, bias, width, transposed),
      Concatenated({rows, {given}}));
}

Expr QuantizedLinear(const Expr& x, const Expr& packed, const Expr& scales,
                     const MaybeTensor& bias) {
  return QuantizedLayer(x, packed, scales, bias, /*transposed=*/true);
}

Expr QuantizedLinearBackward(const Expr& grad, const Expr& packed, const Expr& scales) {
  return QuantizedLayer(grad, packed, scales, std::nullopt, /*transposed=*/false);
}

}  // namespace

void AddQuantizationOps(OpList& ops) {
  // clang-format off
  ops.Add("quantize_weight(weight, bits=8, group_size=32) -> packed, scales", &Quantize, "Rounds each group of a row's weights to whole multiples of a scale. They become int8, or with 4 bits pairs in a uint8.").OffTape();
  ops.Add("dequantize_weight(packed, scales)", &Dequantize, "The weights that the results of quantize_weight stand for.");
  ops.Add("quantized_linear(input, packed, scales, bias=None)", &QuantizedLinear, "linear, with a weight that quantize_weight has made.");
  ops.Add("aten_quantized_linear_backward(grad, packed, scales)", &QuantizedLinearBackward, "The gradient of the input of quantized_linear.").OffTape();
  // clang-format on
}

}  // namespace tensord
