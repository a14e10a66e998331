// The probes of our own kernels, cuBLAS, cuSOLVER and cuFFT. The small sizes are awkward on
// purpose, and large enough for packs and for several blocks.
#include <utility>

#include "core/ops/copy/assign.h"
#include "core/ops/creation/creation.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/indexing/indexing.h"
#include "core/ops/linalg/matmul.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/view.h"
#include "core/verify/probe.h"

namespace tensord::verify {
namespace {

using enum DType;
using Prepare = decltype(Probe::prepare);

Dims MatrixShape(const Lab& lab) { return {lab.Size(136, 8192), lab.Size(264, 8192)}; }

Prepare OfMatrices(int count, const std::function<Expr(const Lab&, const Exprs&)>& compute) {
  return [=](const Lab& lab, DType dtype) {
    Trial trial = {{}, [=, &lab](const Exprs& x) { return Exprs{compute(lab, x)}; }};
    for (int i = 0; i < count; ++i) trial.inputs.push_back(lab.Random(MatrixShape(lab), dtype));
    return trial;
  };
}

Prepare SumOver(DimMask dims) {
  return OfMatrices(1, [=](const Lab&, const Exprs& x) { return Sum(x[0], dims); });
}

// The op is given the matrix and then `argument`.
Prepare AlongRows(const char* op, int64_t small_length, int64_t large_length, int64_t argument) {
  return [=](const Lab& lab, DType dtype) -> Trial {
    const Dims shape = {lab.Size(5, (1 << 26) / large_length),
                        lab.Size(small_length, large_length)};
    return {{lab.Random(shape, dtype)},
            [=, &lab](const Exprs& x) { return lab.Call(op, {x[0], argument}); }};
  };
}

Trial Conversions(const Lab& lab, DType /*dtype*/) {
  Trial trial;
  for (const DType narrow : {kFloat16, kBFloat16, kFloat8E4M3, kFloat8E5M2})
    trial.inputs.push_back(lab.Place(lab.Uniform({5000}) * 300, narrow));
  trial.inputs.push_back(lab.Random({5000}, kFloat32));
  trial.run = [](const Exprs& x) {
    Exprs results;
    for (int i = 0; i < 4; ++i) results.push_back(Cast(x[i], kFloat32));
    for (const DType narrow : {kFloat16, kBFloat16, kFloat8E4M3})
      results.push_back(Cast(x[4], narrow));
    return results;
  };
  return trial;
}

Prepare Indexed(const char* op, bool has_source) {
  return [=](const Lab& lab, DType dtype) -> Trial {
    const Dims shape = MatrixShape(lab);
    return {
        {lab.Random(shape, dtype), lab.Integers(shape, 0, shape[1])}, [=, &lab](const Exprs& x) {
          return has_source ? lab.Call(op, {x[0], 1, x[1], x[0]}) : lab.Call(op, {x[0], 1, x[1]});
        }};
  };
}

Trial Graph(const Lab& lab, DType dtype) {
  return {{lab.Random({24, 24}, dtype), lab.Integers({24, 24}, 0, 24)}, [](const Exprs& x) {
            return Exprs{Sum(Matmul(Gather(x[0], 1, x[1]), x[0]) + 1, Bit(0))};
          }};
}

// An update that depends on an index, and so must ask whether that was good.
Trial GuardedWrite(const Lab& lab, DType dtype) {
  return {{lab.Random({24, 24}, dtype), lab.Integers({24, 24}, 0, 24)}, [](const Exprs& x) {
            Context& context = x[0].context();
            const Override<uint64_t> updates(context.preserved_below,
                                             context.scheduler.next_serial());
            return Exprs{Assign(x[0], x[0] + Gather(x[0], 1, x[1]))};
          }};
}

Trial Clock(const Lab& lab, DType /*dtype*/) {
  return {{}, [&](const Exprs&) {
            return Exprs{lab.Call("clock", {{"device", lab.device().name()}})[0] > 0};
          }};
}

Prepare Norm(bool centred, bool backward) {
  return [=](const Lab& lab, DType dtype) -> Trial {
    const Dims row = {lab.Size(1160, 4096)}, shape = {lab.Size(70, 16384), row[0]};
    const Expr x = lab.Random(shape, dtype), weight = lab.Random(row, dtype);
    auto forward = [=, &lab](const Exprs& in) {
      return centred ? lab.Call("aten_layer_norm", {in[0], row, in[1], in[1], 1e-5}, 3)
                     : lab.Call("aten_rms_norm", {in[0], row, in[1], 1e-5}, 2);
    };
    if (!backward) return {{x, weight}, forward};
    const Exprs known = forward({x, weight});
    return {{lab.Random(shape, dtype), x, weight}, [=, &lab](const Exprs& in) {
              return centred ? lab.Call("aten_layer_norm_backward",
                                        {in[0], in[1], row, known[1], known[2], in[2]}, 3)
                             : lab.Call("aten_rms_norm_backward",
                                        {in[0], in[1], row, known[1], in[2]}, 2);
            }};
  };
}

Prepare CrossEntropy(bool backward) {
  return [=](const Lab& lab, DType dtype) -> Trial {
    const int64_t rows = lab.Size(5, 2048), classes = lab.Size(20011, 128256);
    const Exprs inputs = {lab.Place(lab.Uniform({rows, classes}) * 8, dtype),
                          lab.Integers({rows}, 0, classes)};
    auto forward = [&lab](const Exprs& x) {
      return lab.Call("aten_cross_entropy", {x[0], x[1], -100}, 2);
    };
    if (!backward) return {inputs, [=](const Exprs& x) { return Exprs{forward(x)[0]}; }};
    const Expr statistics = forward(inputs)[1], grad = lab.Random({rows}, kFloat32);
    return {inputs, [=, &lab](const Exprs& x) {
              return lab.Call("aten_cross_entropy_backward", {grad, x[0], x[1], statistics, -100});
            }};
  };
}

// Weights of another dtype are cast, as programs do it, and fusion leaves that cast out.
Prepare VectorProduct(std::optional<DType> stored) {
  return [=](const Lab& lab, DType dtype) -> Trial {
    const int64_t depth = lab.Size(592, 8192), columns = lab.Size(70, 32768);
    const Expr weights = stored == kInt8 ? lab.Integers({columns, depth}, -128, 128, kInt8)
                                         : lab.Random({columns, depth}, stored.value_or(dtype));
    return {{lab.Random({lab.Size(3, 1), depth}, dtype), weights},
            [&](const Exprs& x) { return lab.Call("linear", {x[0], Cast(x[1], x[0].dtype())}); },
            2.0 * depth * columns};
  };
}

Prepare QuantizedProduct(int bits, bool of_vector) {
  return [=](const Lab& lab, DType dtype) -> Trial {
    const int64_t rows = of_vector ? 1 : lab.Size(20, 2048), depth = lab.Size(576, 8192),
                  columns = lab.Size(70, of_vector ? 32768 : 8192);
    const Expr packed = bits == 8 ? lab.Integers({columns, depth}, -127, 128, kInt8)
                                  : lab.Integers({columns, depth / 2}, 0, 256, kUInt8);
    return {{lab.Random({rows, depth}, dtype), packed, lab.Random({columns, depth / 32}, dtype)},
            [&](const Exprs& x) { return lab.Call("quantized_linear", {x[0], x[1], x[2]}); },
            2.0 * rows * depth * columns};
  };
}

Prepare Decoding(bool masked) {
  return [=](const Lab& lab, DType dtype) -> Trial {
    const int64_t batch = lab.Size(2, 16), shared = lab.Size(2, 8),
                  keys = lab.Size(masked ? 50 : 300, 4096);
    const Dims cache = {batch, shared, keys, lab.Size(64, 128)};
    const Expr mask = lab.Place(lab.Uniform({batch, 1, 1, keys}) > -0.5, kBool);
    return {{lab.Random({batch, 4 * shared, 1, cache[3]}, dtype), lab.Random(cache, dtype),
             lab.Random(cache, dtype)},
            [=, &lab](const Exprs& x) {
              return lab.Call("aten_attention",
                              {x[0], x[1], x[2], masked ? Lab::Arg(mask) : Lab::kNone, false, 0.5});
            },
            16.0 * Numel(cache)};
  };
}

Prepare Product(int64_t batch) {
  return [=](const Lab& lab, DType dtype) -> Trial {
    const int64_t m = lab.Size(24, 8192 / batch), k = lab.Size(40, m), n = lab.Size(56, m);
    auto operand = [&](int64_t rows) {
      return IsInteger(dtype) ? lab.Integers({batch, rows, k}, -99, 99)
                              : lab.Random({batch, rows, k}, dtype);
    };
    return {{operand(m), operand(n)},
            [](const Exprs& x) { return Exprs{Matmul(x[0], Transpose(x[1], 1, 2))}; },
            2.0 * batch * m * k * n};
  };
}

// The matrices are symmetric, with eigenvalues that are positive and well apart.
Prepare Factorization(const char* op, int results, bool is_batch) {
  return [=](const Lab& lab, DType dtype) -> Trial {
    const int64_t side = 12;
    const Expr noise = lab.Uniform({is_batch ? lab.Size(5, 16384) : 1, side, side});
    const Expr matrices =
        (noise + Transpose(noise, 1, 2)) / 8 + Identity(noise, side) * (Iota(noise, side) + 2);
    return {.inputs = {lab.Place(matrices, dtype)},
            .run = [=, &lab](const Exprs& x) { return lab.Call(op, {x[0]}, results); },
            .normalized = [](const Expr& x) { return Abs(x); }};
  };
}

// They come in any order.
Trial Eigenvalues(const Lab& lab, DType dtype) {
  Trial trial = Factorization("linalg_eigvals", 1, false)(lab, dtype);
  trial.normalized = [](const Expr& x) { return Sum(x * x); };
  return trial;
}

void AddGeneratedKernels(std::vector<Probe>& probes) {
  const Prepare add = OfMatrices(2, [](const Lab&, const Exprs& x) { return x[0] + x[1]; });
  const Prepare fused = OfMatrices(2, [](const Lab& lab, const Exprs& x) {
    return lab.Call("tanh", {x[0]})[0] * lab.Call("exp", {x[1]})[0];
  });
  const Prepare transpose =
      OfMatrices(1, [](const Lab&, const Exprs& x) { return Contiguous(Transpose(x[0], 0, 1)); });
  probes.insert(
      probes.end(),
      {
          {"add", kFloat32, add, true},
          {"add", kBFloat16, add, true},
          {"tanh(x) * exp(y)", kBFloat16, fused, true},
          {"tanh(x) * exp(y)", kFloat64, fused},
          {"conversions", kFloat64, &Conversions},
          {"transpose", kFloat32, transpose, true},
          {"sum", kFloat32, SumOver(kAllDims), true},
          {"sum of rows", kBFloat16, SumOver(Bit(1)), true},
          {"sum of columns", kBFloat16, SumOver(Bit(0)), true},
          {"gather", kFloat32, Indexed("gather", false), true},
          {"scatter", kFloat32, Indexed("scatter_add", true), true},
          {"scan", kFloat32, AlongRows("cumsum", 9001, 1 << 20, 1), true},
          {"sort", kFloat32, AlongRows("sort", 300, 1024, 1), true},
          {"top 50", kFloat32, AlongRows("topk", 9001, 1 << 17, 50), true},
          {"product", kInt64, Product(1)},
          {"guarded write", kFloat32, &GuardedWrite},
          {"clock", kInt64, &Clock},
          {.name = "CUDA graph", .dtype = kFloat32, .prepare = &Graph, .is_program = true},
      });
}

void AddTunedKernels(DType dtype, std::vector<Probe>& probes) {
  const bool timed = dtype == kBFloat16;
  probes.insert(
      probes.end(),
      {
          {"softmax", dtype, AlongRows("softmax", 1001, 4096, 1), timed},
          {"log-softmax of long rows", dtype, AlongRows("log_softmax", 20011, 1 << 17, 1), timed},
          {"cross-entropy", dtype, CrossEntropy(false), timed},
          {"cross-entropy backward", dtype, CrossEntropy(true), timed},
          {"layer norm", dtype, Norm(true, false), timed},
          {"layer norm backward", dtype, Norm(true, true), timed},
          {"RMS norm", dtype, Norm(false, false), timed},
          {"RMS norm backward", dtype, Norm(false, true)},
          {"attention of one query", dtype, Decoding(false), timed},
          {"attention of one query, masked", dtype, Decoding(true)},
          {"vector by matrix", dtype, VectorProduct({}), timed},
          {"vector by float8", dtype, VectorProduct(kFloat8E4M3), timed},
          {"vector by int8", dtype, VectorProduct(kInt8), timed},
          {"vector by 8-bit groups", dtype, QuantizedProduct(8, true), timed},
          {"vector by 4-bit groups", dtype, QuantizedProduct(4, true), timed},
          {"matrix by 4-bit groups", dtype, QuantizedProduct(4, false), timed},
          {"cuBLAS product", dtype, Product(1), true},
          {"cuBLAS batch of products", dtype, Product(4), timed},
      });
}

void AddFactorizations(std::vector<Probe>& probes) {
  for (const bool is_batch : {false, true}) {
    for (const auto& [op, results] : {std::pair("linalg_inv", 1),
                                      {"linalg_cholesky", 1},
                                      {"linalg_qr", 2},
                                      {"linalg_eigh", 2},
                                      {"linalg_svd", 3}}) {
      probes.push_back({absl::StrCat(op, is_batch ? ", batched" : ""), kFloat32,
                        Factorization(op, results, is_batch), is_batch});
    }
  }
  probes.push_back({"linalg_eigvals", kFloat64, &Eigenvalues});
  probes.push_back({"cuFFT", kComplex64, AlongRows("fft_fft", 60, 60, 60)});
}

}  // namespace

Probe PilotProbe() { return {"layer norm", kBFloat16, Norm(true, false)}; }

std::vector<Probe> KernelProbes() {
  std::vector<Probe> probes;
  AddGeneratedKernels(probes);
  for (const DType dtype : {kBFloat16, kFloat16, kFloat32}) AddTunedKernels(dtype, probes);
  AddFactorizations(probes);
  return probes;
}

}  // namespace tensord::verify
