// LSTM and GRU layers over a whole sequence. Only the product with the previous state is taken step
// by step. A backward op computes the gates again, for all steps in one product.
#include "core/ops/copy/assign.h"
#include "core/ops/elementwise/elementwise.h"
#include "core/ops/elementwise/transcendental.h"
#include "core/ops/families.h"
#include "core/ops/linalg/matmul.h"
#include "core/ops/reduce/reduction.h"
#include "core/ops/shape/shape.h"
#include "core/ops/shape/view.h"

namespace tensord {
namespace {

constexpr int64_t kMaxSteps = 1 << 20;

// What both kinds of layer take, widened.
struct Layer {
  Expr input, first, input_weight, state_weight;
  MaybeTensor input_bias, state_bias;
  int gates;

  int64_t steps() const { return input.size(0); }
  int64_t width() const { return first.size(1); }
  Expr Gate(const Expr& all, int gate) const { return Slice(all, -1, gate * width(), width()); }
  Expr FromInput() const { return Matmul(input, Transpose(input_weight, 0, 1)); }
  Expr FromState(const Expr& state) const { return Matmul(state, Transpose(state_weight, 0, 1)); }
  // The bias is added to each gate by itself, so that the sum fuses with what follows.
  Expr Biased(const Expr& product, const MaybeTensor& bias, int gate) const {
    return bias ? Gate(product, gate) + Gate(*bias, gate) : Gate(product, gate);
  }
  Expr Both(const Expr& of_input, const Expr& of_state, int gate) const {
    return Biased(of_input, input_bias, gate) + Biased(of_state, state_bias, gate);
  }
};

absl::StatusOr<Layer> LayerOf(int gates, const Expr& input, const Expr& first,
                              const Expr& input_weight, const Expr& state_weight,
                              const MaybeTensor& input_bias, const MaybeTensor& state_bias) {
  TD_RETURN_IF_ERROR(CheckFloat(input));
  if (input.rank() != 3 || first.rank() != 2 || input.size(1) != first.size(0) ||
      input.size(0) < 1 || input.size(0) > kMaxSteps) {
    return Invalid("takes an input of shape (steps, batch, features), with 1 to ", kMaxSteps,
                   " steps, and a state of shape (batch, width), not ", Show(input.shape()),
                   " and ", Show(first.shape()));
  }
  const int64_t rows = gates * first.size(1);
  auto checked = [&](const Expr& x, const Dims& shape) -> Expr {
    if (x.shape() == shape && x.dtype() == input.dtype()) return Wide(x);
    return Invalid("a state or parameter must be ", input.dtype(), " of shape ", Show(shape),
                   ", not ", x.dtype(), " of shape ", Show(x.shape()));
  };
  Layer layer = {Wide(input),
                 checked(first, first.shape()),
                 checked(input_weight, {rows, input.size(2)}),
                 checked(state_weight, {rows, first.size(1)}),
                 {},
                 {},
                 gates};
  if (input_bias) layer.input_bias = checked(*input_bias, {rows});
  if (state_bias) layer.state_bias = checked(*state_bias, {rows});
  for (const Expr& x : {layer.input, layer.first, layer.input_weight, layer.state_weight,
                        layer.input_bias.value_or(0), layer.state_bias.value_or(0)})
    TD_PROPAGATE(x);
  return layer;
}

absl::Status CheckShapes(const Exprs& tensors, const Dims& shape) {
  for (const Expr& x : tensors) {
    if (x.shape() != shape)
      return Invalid("expected shape ", Show(shape), ", and got ", Show(x.shape()));
  }
  return absl::OkStatus();
}

Expr At(const Expr& sequence, int64_t step) { return Select(sequence, 0, step); }

// Each step's previous state.
Expr Delayed(const Expr& states, const Expr& first) {
  return Cat({Unsqueeze(first, 0), Slice(Wide(states), 0, 0, states.size(0) - 1)}, 0);
}

// The gradients of the input, the first states, the two weights and the two biases, given those of
// the two products.
Exprs Gradients(const Layer& layer, const Expr& previous, const Expr& of_input,
                const Expr& of_state, const Exprs& by_first, DType dtype) {
  auto rows = [](const Expr& x) { return Reshape(x, {x.size(0) * x.size(1), x.size(2)}); };
  Exprs all = {Matmul(of_input, layer.input_weight)};
  all.insert(all.end(), by_first.begin(), by_first.end());
  all.insert(all.end(), {Matmul(Transpose(rows(of_input), 0, 1), rows(layer.input)),
                         Matmul(Transpose(rows(of_state), 0, 1), rows(previous)),
                         Sum(rows(of_input), Bit(0)), Sum(rows(of_state), Bit(0))});
  for (Expr& gradient : all) gradient = Cast(gradient, dtype);
  return all;
}

struct LstmGates {
  LstmGates(const Layer& layer, const Expr& of_input, const Expr& of_state)
      : input(Sigmoid(layer.Both(of_input, of_state, 0))),
        forget(Sigmoid(layer.Both(of_input, of_state, 1))),
        candidate(Tanh(layer.Both(of_input, of_state, 2))),
        output(Sigmoid(layer.Both(of_input, of_state, 3))) {}
  Expr input, forget, candidate, output;
};

ExprsOr Lstm(const Expr& input, const Expr& hx, const Expr& cx, const Expr& w_ih, const Expr& w_hh,
             const MaybeTensor& b_ih, const MaybeTensor& b_hh) {
  TD_ASSIGN(const Layer layer, LayerOf(4, input, hx, w_ih, w_hh, b_ih, b_hh));
  TD_RETURN_IF_ERROR(CheckShapes({cx}, hx.shape()));
  const Expr of_input = layer.FromInput();
  Expr state = layer.first, cell = Wide(cx);
  Exprs states, cells;
  for (int64_t t = 0; t < layer.steps(); ++t) {
    const LstmGates gates(layer, At(of_input, t), layer.FromState(state));
    cell = cells.emplace_back(gates.forget * cell + gates.input * gates.candidate);
    state = states.emplace_back(gates.output * Tanh(cell));
    TD_PROPAGATE(state);
  }
  return Exprs{Cast(Stack(states, 0), input.dtype()), Cast(Stack(cells, 0), input.dtype())};
}

ExprsOr LstmBackward(const Expr& by_output, const Expr& by_cells, const Expr& output,
                     const Expr& cells, const Expr& input, const Expr& hx, const Expr& cx,
                     const Expr& w_ih, const Expr& w_hh, const MaybeTensor& b_ih,
                     const MaybeTensor& b_hh) {
  TD_ASSIGN(const Layer layer, LayerOf(4, input, hx, w_ih, w_hh, b_ih, b_hh));
  TD_RETURN_IF_ERROR(CheckShapes({by_output, by_cells, output, cells},
                                 Concatenated({{layer.steps()}, hx.shape()})));
  const Expr previous = Delayed(output, layer.first), previous_cells = Delayed(cells, Wide(cx));
  const Expr of_input = layer.FromInput(), of_state = layer.FromState(previous);
  Expr by_state = 0, by_cell = 0;
  Exprs by_gates(layer.steps(), 0);
  for (int64_t t = layer.steps() - 1; t >= 0; --t) {
    const auto [i, f, g, o] = LstmGates(layer, At(of_input, t), At(of_state, t));
    const Expr squashed = Tanh(Wide(At(cells, t))), h = Wide(At(by_output, t)) + by_state;
    const Expr c = Wide(At(by_cells, t)) + by_cell + h * o * (1 - squashed * squashed);
    by_cell = c * f;
    by_gates[t] = Cat({c * g * i * (1 - i), by_cell * At(previous_cells, t) * (1 - f),
                       c * i * (1 - g * g), h * squashed * o * (1 - o)},
                      1);
    by_state = Matmul(by_gates[t], layer.state_weight);
    TD_PROPAGATE(by_state);
  }
  const Expr all = Stack(by_gates, 0);
  return Gradients(layer, previous, all, all, {by_state, by_cell}, input.dtype());
}

struct GruGates {
  GruGates(const Layer& layer, const Expr& of_input, const Expr& of_state)
      : reset(Sigmoid(layer.Both(of_input, of_state, 0))),
        update(Sigmoid(layer.Both(of_input, of_state, 1))),
        recalled(layer.Biased(of_state, layer.state_bias, 2)),
        candidate(Tanh(layer.Biased(of_input, layer.input_bias, 2) + reset * recalled)) {}
  Expr reset, update, recalled, candidate;
};

Expr Gru(const Expr& input, const Expr& hx, const Expr& w_ih, const Expr& w_hh,
         const MaybeTensor& b_ih, const MaybeTensor& b_hh) {
  TD_ASSIGN(const Layer layer, LayerOf(3, input, hx, w_ih, w_hh, b_ih, b_hh));
  const Expr of_input = layer.FromInput();
  Expr state = layer.first;
  Exprs states;
  for (int64_t t = 0; t < layer.steps(); ++t) {
    const GruGates gates(layer, At(of_input, t), layer.FromState(state));
    state = states.emplace_back(gates.candidate + gates.update * (state - gates.candidate));
    TD_PROPAGATE(state);
  }
  return Cast(Stack(states, 0), input.dtype());
}

ExprsOr GruBackward(const Expr& by_output, const Expr& output, const Expr& input, const Expr& hx,
                    const Expr& w_ih, const Expr& w_hh, const MaybeTensor& b_ih,
                    const MaybeTensor& b_hh) {
  TD_ASSIGN(const Layer layer, LayerOf(3, input, hx, w_ih, w_hh, b_ih, b_hh));
  TD_RETURN_IF_ERROR(CheckShapes({by_output, output}, Concatenated({{layer.steps()}, hx.shape()})));
  const Expr previous = Delayed(output, layer.first), of_input = layer.FromInput(),
             of_state = layer.FromState(previous);
  Expr by_state = 0;
  Exprs by_input_gates(layer.steps(), 0), by_state_gates(layer.steps(), 0);
  for (int64_t t = layer.steps() - 1; t >= 0; --t) {
    const auto [r, z, recalled, n] = GruGates(layer, At(of_input, t), At(of_state, t));
    const Expr h = Wide(At(by_output, t)) + by_state, by_n = h * (1 - z) * (1 - n * n);
    const Expr by_r = by_n * recalled * r * (1 - r), by_z = h * (At(previous, t) - n) * z * (1 - z),
               carried = h * z;
    by_input_gates[t] = Cat({by_r, by_z, by_n}, 1);
    by_state_gates[t] = Cat({by_r, by_z, by_n * r}, 1);
    by_state = carried + Matmul(by_state_gates[t], layer.state_weight);
    TD_PROPAGATE(by_state);
  }
  return Gradients(layer, previous, Stack(by_input_gates, 0), Stack(by_state_gates, 0), {by_state},
                   input.dtype());
}

}  // namespace

void AddRecurrentOps(OpList& ops) {
  // clang-format off
  ops.Add("lstm_layer(input, hx, cx, w_ih, w_hh, b_ih=None, b_hh=None) -> output, cells", &Lstm, "One LSTM layer over an input of shape [steps, batch, features]. Returns each step's two states.");
  ops.Add("gru_layer(input, hx, w_ih, w_hh, b_ih=None, b_hh=None)", &Gru, "One GRU layer over an input of shape [steps, batch, features]. Returns each step's state.");
  ops.Add("aten_lstm_layer_backward(grad_output, grad_cells, output, cells, input, hx, cx, w_ih, w_hh, b_ih=None, b_hh=None) -> *", &LstmBackward, "The gradients of the seven arguments of lstm_layer.").OffTape();
  ops.Add("aten_gru_layer_backward(grad_output, output, input, hx, w_ih, w_hh, b_ih=None, b_hh=None) -> *", &GruBackward, "The gradients of the six arguments of gru_layer.").OffTape();
  // clang-format on
}

}  // namespace tensord
