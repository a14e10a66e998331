// The probes of cuBLASLt and cuDNN.
#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/shape/view.h"
#include "core/verify/probe.h"

namespace tensord::verify {
namespace {

using enum Route::Op;

Trial Product(const Lab& lab, DType dtype) {
  const int64_t m = lab.Size(40, 8192), k = lab.Size(72, 4096), n = lab.Size(56, 4096);
  return {{lab.Random({m, k}, dtype), lab.Random({n, k}, dtype), lab.Random({n}, dtype)},
          [&](const Exprs& x) { return lab.Call("linear", {x[0], x[1], x[2]}); },
          2.0 * m * n * k};
}

// No two sizes are equal in the small case, so that none can be mistaken for another.
Trial Convolution(const Route& route, const Lab& lab, DType dtype) {
  const int64_t batch = lab.Size(2, 128), inputs = lab.Size(16, 256), outputs = lab.Size(24, 256),
                height = lab.Size(9, 28), width = lab.Size(12, 28), columns = lab.Size(2, 3);
  auto operand = [&](const Dims& s) {
    if (!route.channels_last) return lab.Random(s, dtype);
    return Permute(lab.Random({s[0], s[2], s[3], s[1]}, dtype), {0, 3, 1, 2});
  };
  const Dims stride = {lab.Size(2, 1), 1}, padding = {1, columns - 2}, ones = {1, 1},
             zeros = {0, 0};
  const Dims places = {(height - 1) / stride[0] + 1, width + columns - 3};
  const Expr input = operand({batch, inputs, height, width}),
             weight = operand({outputs, inputs, 3, columns}),
             output = operand({batch, outputs, places[0], places[1]});
  const double flops = 2.0 * batch * outputs * Numel(places) * inputs * 3 * columns;
  auto convolve = [=, &lab](const Expr& x, const Expr& w, bool transposed) {
    return lab.Call("aten_convolution",
                    {x, w, Lab::kNone, stride, padding, ones, transposed, zeros, 1});
  };
  if (route.op == kConvolution)
    return {{input, weight}, [=](const Exprs& x) { return convolve(x[0], x[1], false); }, flops};
  if (route.op == kConvolutionInputGradient)
    return {{output, weight}, [=](const Exprs& x) { return convolve(x[0], x[1], true); }, flops};

  // Only the tape asks for this one.
  const Override<bool> on_tape(weight.context().grad_enabled, true);
  const Expr leaf = lab.Call("requires_grad_", {Detached(weight)})[0];
  const Expr recorded = convolve(input, leaf, false)[0];
  return {{input, output},
          [=, &lab](const Exprs& x) {
            auto list = [](const Expr& one) { return std::vector<Tensor>{one.tensor()}; };
            return lab.Call("grad", {{"outputs", list(recorded)},
                                     {"inputs", list(leaf)},
                                     {"grad_outputs", list(x[1])},
                                     {"retain_graph", Scalar(true)}});
          },
          flops};
}

// Heads are grouped and lie as models have them. A mask leaves one query with nothing to see.
Trial Attention(const Route& route, const Lab& lab, DType dtype) {
  const int64_t batch = lab.Size(2, 4), heads = lab.Size(4, 32), shared = lab.Size(2, 8),
                size = lab.Size(32, 128), queries = lab.Size(route.padded ? 45 : 128, 4096),
                keys = lab.Size(route.padded ? 70 : 128, 4096);
  auto operand = [&](int64_t count, int64_t length) {
    return Transpose(lab.Random({batch, length, count, size}, dtype), 1, 2);
  };
  Exprs inputs = {operand(heads, queries), operand(shared, keys), operand(shared, keys)};
  const bool causal = route.masking == Route::Masking::kCausal,
             masked = route.masking == Route::Masking::kMask;
  if (masked) {
    const Expr draws = lab.Uniform({batch, 1, queries, keys});
    inputs.push_back(
        lab.Place((draws > -0.5) & Unsqueeze(NotEqual(Iota(draws, queries), 1), 1), DType::kBool));
  }
  auto mask_of = [=](const Exprs& x) { return masked ? Lab::Arg(x[3]) : Lab::kNone; };
  constexpr double kScale = 0.5;
  auto forward = [=, &lab](const Exprs& x, int count) {
    return lab.Call("aten_attention", {x[0], x[1], x[2], mask_of(x), causal, kScale}, count);
  };
  const double flops = 4.0 * batch * heads * queries * keys * size / (causal ? 2 : 1);
  if (route.op == kAttention) return {inputs, [=](const Exprs& x) { return forward(x, 1); }, flops};

  for (const Expr& result : forward(inputs, 2)) inputs.push_back(result);
  inputs.push_back(operand(heads, queries));
  return {inputs,
          [=, &lab](const Exprs& x) {
            return lab.Call(
                "aten_attention_backward",
                {x.back(), x[0], x[1], x[2], mask_of(x), x.end()[-3], x.end()[-2], causal, kScale},
                3);
          },
          2.5 * flops};
}

}  // namespace

Probe ProbeOf(const Route& route) {
  Probe probe = {NameOf(route), route.dtype, &Product};
  if (route.op != kProduct)
    probe.prepare = std::bind_front(route.op >= kAttention ? &Attention : &Convolution, route);
  // Each large size costs another plan.
  probe.is_timed =
      route.dtype == DType::kBFloat16 && !route.padded && route.masking != Route::Masking::kMask;
  return probe;
}

}  // namespace tensord::verify
