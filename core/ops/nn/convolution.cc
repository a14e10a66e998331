#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "core/ops/apply.h"
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/families.h"
#include "core/ops/launcher.h"
#include "core/ops/linalg/matmul.h"
#include "core/ops/nn/im2col.h"
#include "core/ops/shape/blocks.h"
#include "core/ops/shape/view.h"
#include "core/ops/tuned.h"
#include "core/types/channels_last.h"

namespace tensord {
namespace {

using enum Convolution::Unknown;

// Whether dimension 1 is the innermost, as in PyTorch's `channels_last`.
bool HasChannelsLast(const Expr& x) {
  return x->layout().strides[1] == 1 && x.size(1) > 1 && !x->layout().IsContiguous();
}

// The result has its channels last if an operand does, and the device can make it so.
// The operands are the two that are known, in the order input, weight, output.
class ConvolutionPrimitive final : public Primitive {
 public:
  explicit ConvolutionPrimitive(Convolution form) : form_(std::move(form)) {}

  Expr Forward(Context& context, Inputs inputs) const override {
    const Override<bool> off_tape(context.grad_enabled, false);
    const Expr &a = inputs[0], &b = inputs[1];
    const Dims& shape = form_.shapes[static_cast<int>(form_.unknown)];
    if (a.numel() == 0 || b.numel() == 0) return NewFull(a, shape, 0);
    const Layout layout = HasChannelsLast(a) || HasChannelsLast(b) ? ChannelsLastLayout(shape)
                                                                   : ContiguousLayout(shape);
    auto dense = [](const Expr& x) { return x->layout().IsDense() ? x : Clone(x); };
    Convolution op = form_;
    op.allow_tf32 = context.allow_tf32;
    if (const auto tuned = RunTuned(op, {dense(a), dense(b)}, {{a.dtype(), layout}}))
      return tuned->front();
    const Expr result = InBlocks(a, b);
    TD_PROPAGATE(result);
    return {context, AsRows(result, a.dtype())->Alias()};
  }

  Needs NeedsFor(int input) const override { return input == 0 ? kSecond : kFirst; }

  Expr Pullback(const Saved& saved, const Expr& grad, int input) const override {
    Convolution form = form_;
    form.unknown = static_cast<Convolution::Unknown>(RoleOf(input));
    const Expr other = saved.input(1 - input);
    const bool other_leads = RoleOf(1 - input) < static_cast<int>(form_.unknown);
    return Apply(ConvolutionPrimitive(std::move(form)),
                 {other_leads ? other : grad, other_leads ? grad : other});
  }

 private:
  // im2col has a column for each window of each example, so it is made for a block of them at a
  // time. A block may be as large as the weight, which each has to go through.
  Expr InBlocks(const Expr& a, const Expr& b) const {
    const auto& [input, weight, output] = form_.shapes;
    const Dims& shape = form_.shapes[static_cast<int>(form_.unknown)];
    const Dims windows = Concatenated({{output[0]}, form_.stencil.output});
    const int64_t limit =
        std::max(BlockElements(a), Numel(weight)) / (input[1] * form_.stencil.taps());
    if (Numel(windows) <= limit) return Reshape(AsProducts(a, b, form_.stencil), shape);

    Expr total = Wide(NewFull(a, shape, 0));
    TD_RETURN_IF_ERROR(ForEachBlock(windows, limit, [&](const Block& block) {
      const Excerpt excerpt = ExcerptFor(block);
      if (Numel(excerpt.stencil.input) == 0) return absl::OkStatus();  // It is all padding.
      auto part = [&](const Expr& x, int role) { return Within(x, excerpt.blocks[role]); };
      const Expr place = part(total, static_cast<int>(form_.unknown)),
                 product = AsProducts(part(a, RoleOf(0)), part(b, RoleOf(1)), excerpt.stencil);
      return AddInto(place, Reshape(product, place.shape())).status();
    }));
    return total;
  }

  // The smaller convolution that has only some windows of some examples.
  struct Excerpt {
    Stencil stencil;
    std::array<Block, 3> blocks;  // Of the input, the weight and the output.
  };

  Excerpt ExcerptFor(const Block& windows) const {
    Stencil s = form_.stencil;
    const Dims first = Trailing(windows.start, s.rank());
    s.output = Trailing(windows.shape, s.rank());
    Dims start(s.rank());
    for (int d = 0; d < s.rank(); ++d) {
      const int64_t begin = first[d] * s.stride[d] - s.padding[d];
      start[d] = std::clamp<int64_t>(begin, 0, s.input[d]);
      s.input[d] = std::clamp<int64_t>(begin + s.Reach(d), 0, s.input[d]) - start[d];
      s.padding[d] = start[d] - begin;
    }
    auto block = [&](int64_t channels, const Dims& corner, const Dims& size) {
      return Block{Concatenated({{windows.start[0], 0}, corner}),
                   Concatenated({{windows.shape[0], channels}, size})};
    };
    return {s,
            {block(form_.shapes[0][1], start, s.input), Block{},
             block(form_.shapes[2][1], first, s.output)}};
  }

  // For each example and group, the output is a matrix of weights times a matrix of taps.
  Expr AsProducts(const Expr& a, const Expr& b, const Stencil& stencil) const {
    const int64_t groups = form_.groups, places = Numel(stencil.output);
    auto of_weight = [&](const Expr& w) { return Reshape(w, {groups, w.size(0) / groups, -1}); };
    auto by_example = [&](const Expr& x) { return Reshape(x, {x.size(0), groups, -1, places}); };
    // The examples side by side, so that the product sums over them.
    auto joined = [&](const Expr& x) {
      return Reshape(MoveDim(x, 0, -1 - stencil.rank()), {groups, -1, x.size(0) * places});
    };
    if (form_.unknown == kOutputOf) return Matmul(of_weight(b), by_example(Unfolded(a, stencil)));
    if (form_.unknown == kWeightOf)
      return Matmul(joined(b), Transpose(joined(Unfolded(a, stencil)), -2, -1));
    const Expr taps = Matmul(Transpose(of_weight(a), -2, -1), by_example(b));
    return Folded(Reshape(taps, Concatenated({{b.size(0), -1}, stencil.kernel, stencil.output})),
                  stencil);
  }

  // Whether an operand is the input, the weight or the output.
  int RoleOf(int operand) const { return operand + (operand >= static_cast<int>(form_.unknown)); }

  Convolution form_;
};

struct Settings {
  const Dims &stride, &padding, &dilation;
  int64_t groups;
  const Dims* output_padding = nullptr;  // Only a transposed convolution has it.
};

// A transposed convolution finds the input of the plain one that has its own input as the output.
absl::StatusOr<Stencil> TransposedStencil(const Dims& output, const Dims& kernel,
                                          const Settings& settings) {
  const int rank = std::ssize(output);
  Stencil s = {.output = output};
  TD_ASSIGN(s.kernel, PerDimension(kernel, rank, 1, "the kernel size"));
  TD_ASSIGN(s.stride, PerDimension(settings.stride, rank, 1, "stride"));
  TD_ASSIGN(s.dilation, PerDimension(settings.dilation, rank, 1, "dilation"));
  TD_ASSIGN(s.padding, PerDimension(settings.padding, rank, 0, "padding"));
  TD_ASSIGN(const Dims extra, PerDimension(*settings.output_padding, rank, 0, "output_padding"));
  for (int d = 0; d < rank; ++d) {
    if (extra[d] >= std::max(s.stride[d], s.dilation[d]))
      return Invalid("output_padding must be less than the stride or the dilation");
    TD_RETURN_IF_ERROR(CheckShape({output[d], s.stride[d]}));
    s.input.push_back(s.Reach(d) - 2 * s.padding[d] + extra[d]);
    if (s.input[d] < 1 || output[d] < 1)
      return Invalid("an input of size ", Show(output), " with padding ", Show(s.padding),
                     " leaves no output");
  }
  return s;
}

Expr Convolve(const Expr& input, const Expr& weight, const MaybeTensor& bias, int rank,
              const Settings& settings) {
  if (weight.rank() != rank + 2 || (input.rank() != rank + 1 && input.rank() != rank + 2)) {
    return Invalid("takes an input of ", rank + 1, " or ", rank + 2, " dimensions and a weight of ",
                   rank + 2, ", not shapes ", Show(input.shape()), " and ", Show(weight.shape()));
  }
  if (input.rank() == rank + 1)
    return Squeeze(Convolve(Unsqueeze(input, 0), weight, bias, rank, settings), 0);
  if (!IsFloat(input.dtype()) || weight.dtype() != input.dtype() ||
      (bias && bias->dtype() != input.dtype()))
    return Invalid(
        "the input, the weight and the bias need one floating-point dtype, and the first two are ",
        input.dtype(), " and ", weight.dtype());
  const bool transposed = settings.output_padding != nullptr;
  const int64_t groups = settings.groups;
  if (groups < 1 || groups > weight.size(0) || weight.size(0) % groups != 0)
    return Invalid("a weight of shape ", Show(weight.shape()), " cannot be divided into ", groups,
                   " groups");
  const int64_t taken = transposed ? weight.size(0) : weight.size(1) * groups,
                given = transposed ? weight.size(1) * groups : weight.size(0);
  if (input.size(1) != taken) {
    return Invalid("a weight of shape ", Show(weight.shape()), " in ", groups, " groups takes ",
                   taken, " channels, and shape ", Show(input.shape()), " has ", input.size(1));
  }
  if (bias && bias->shape() != Dims{given})
    return Invalid("the bias must have shape (", given, ",), not ", Show(bias->shape()));

  const Dims sizes = Trailing(input.shape(), rank), kernel = Trailing(weight.shape(), rank);
  TD_ASSIGN(const Stencil stencil, transposed ? TransposedStencil(sizes, kernel, settings)
                                              : StencilOver(sizes, kernel, settings.stride,
                                                            settings.padding, settings.dilation));
  const Dims shape =
      Concatenated({{input.size(0), given}, transposed ? stencil.input : stencil.output});
  TD_RETURN_IF_ERROR(CheckShape(shape));
  const Expr output =
      transposed ? Apply(ConvolutionPrimitive(
                             {kInputOf, {shape, weight.shape(), input.shape()}, stencil, groups}),
                         {weight, input})
                 : Apply(ConvolutionPrimitive(
                             {kOutputOf, {input.shape(), weight.shape(), shape}, stencil, groups}),
                         {input, weight});
  return bias ? output + Reshape(*bias, Concatenated({{given}, Dims(rank, 1)})) : output;
}

template <int kRank>
Expr Plain(const Expr& x, const Expr& weight, const MaybeTensor& bias, const Dims& stride,
           const Dims& padding, const Dims& dilation, int64_t groups) {
  return Contiguous(Convolve(x, weight, bias, kRank, {stride, padding, dilation, groups}));
}

template <int kRank>
Expr Transposed(const Expr& x, const Expr& weight, const MaybeTensor& bias, const Dims& stride,
                const Dims& padding, const Dims& output_padding, int64_t groups,
                const Dims& dilation) {
  return Contiguous(
      Convolve(x, weight, bias, kRank, {stride, padding, dilation, groups, &output_padding}));
}

Expr AtenConvolution(const Expr& x, const Expr& weight, const MaybeTensor& bias, const Dims& stride,
                     const Dims& padding, const Dims& dilation, bool transposed,
                     const Dims& output_padding, int64_t groups) {
  return Convolve(x, weight, bias, std::clamp(weight.rank() - 2, 1, 3),
                  {stride, padding, dilation, groups, transposed ? &output_padding : nullptr});
}

}  // namespace

void AddConvolutionOps(OpList& ops) {
  // clang-format off
  ops.Add("conv1d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)", &Plain<1>, "The cross-correlation of sequences with a bank of filters.");
  ops.Add("conv2d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)", &Plain<2>, "The cross-correlation of images with a bank of filters.");
  ops.Add("conv3d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)", &Plain<3>, "The cross-correlation of volumes with a bank of filters.");
  ops.Add("conv_transpose1d(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1)", &Transposed<1>, "The adjoint of conv1d.");
  ops.Add("conv_transpose2d(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1)", &Transposed<2>, "The adjoint of conv2d.");
  ops.Add("conv_transpose3d(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1)", &Transposed<3>, "The adjoint of conv3d.");
  ops.Add("aten_convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, groups)", &AtenConvolution, "Any of the convolutions. Its result may have its channels last, if an operand does.");
  // clang-format on
}

}  // namespace tensord
