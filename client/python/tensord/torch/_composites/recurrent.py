"""Sends each layer and direction of an LSTM or a GRU to the daemon whole.

Projections, packed sequences and cells go step by step, as PyTorch's own composites.
"""

from __future__ import annotations

import functools
from typing import Any

import torch
import torch.nn.functional as F

from tensord.torch._composites import custom_ops
from tensord.torch._composites.precision import rounding_once

aten = torch.ops.aten

_WEIGHTS = "Tensor w_ih, Tensor w_hh, Tensor? b_ih, Tensor? b_hh"
_LSTM, _GRU = (
    f"Tensor input, Tensor hx, Tensor cx, {_WEIGHTS}",
    f"Tensor input, Tensor hx, {_WEIGHTS}",
)


def _states(x: Any, state: Any, *rest: Any) -> Any:
    return x.new_empty(x.shape[0], *state.shape)


def _gradients(*inputs: Any) -> tuple[Any, ...]:
    """A layer with no biases still gets their gradients."""
    *operands, weight = inputs[:-2]
    shapes = [x.shape for x in (*operands, weight)] + [weight.shape[:1]] * 2
    return tuple(map(weight.new_empty, shapes))


_lstm_layer = custom_ops.define(
    f"lstm_layer({_LSTM}) -> (Tensor, Tensor)", lambda *args: (_states(*args), _states(*args))
)
_gru_layer = custom_ops.define(f"gru_layer({_GRU}) -> Tensor", _states)
_lstm_layer_backward = custom_ops.define(
    "lstm_layer_backward(Tensor by_output, Tensor by_cells, Tensor output, Tensor cells, "
    f"{_LSTM}) -> ({', '.join(['Tensor'] * 7)})",
    lambda *args: _gradients(*args[4:]),
)
_gru_layer_backward = custom_ops.define(
    f"gru_layer_backward(Tensor by_output, Tensor output, {_GRU}) -> ({', '.join(['Tensor'] * 6)})",
    lambda *args: _gradients(*args[2:]),
)


def _lstm_in_steps(x: Any, state: Any, cell: Any, *weights: Any) -> Any:
    pairs = [(state, cell)]
    for step in x:
        pairs.append(torch.lstm_cell(step, pairs[-1], *weights))
    return [torch.stack(each) for each in zip(*pairs[1:])]


def _gru_in_steps(x: Any, state: Any, *weights: Any) -> Any:
    return torch.stack([state := torch.gru_cell(step, state, *weights) for step in x])


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.save_for_backward(*(output if isinstance(output, tuple) else [output]), *inputs)


def _backward(whole: Any, steps: Any, ctx: Any, *grads: Any) -> tuple[Any, ...]:
    saved = ctx.saved_tensors
    inputs = saved[len(grads) :]
    if torch.is_grad_enabled():
        return tuple(custom_ops.differentiate(steps, inputs, grads))
    return tuple(x if x is None else grad for x, grad in zip(inputs, whole(*grads, *saved)))


for _op, _ways in (
    (_lstm_layer, (_lstm_layer_backward, _lstm_in_steps)),
    (_gru_layer, (_gru_layer_backward, _gru_in_steps)),
):
    _formula = functools.partial(_backward, *_ways)
    torch.library.register_autograd(_op, _formula, setup_context=_keep, lib=custom_ops.library)


def _network(op: Any, x: Any, first: Any, params: list[Any], *settings: Any) -> Any:
    has_biases, layers, dropout, train, bidirectional, batch_first = settings
    states, count, directions = (
        first if op is aten.lstm.input else [first],
        2 + 2 * has_biases,
        1 + bidirectional,
    )
    if (
        len(params) != count * layers * directions
        or not x.numel()
        or not custom_ops.can_run_whole()
    ):
        return op._op_dk(
            torch._C.DispatchKey.CompositeImplicitAutograd, x, first, params, *settings
        )
    if torch.is_autocast_enabled(x.device.type) and x.dtype != torch.float64:
        narrow = torch.get_autocast_dtype(x.device.type)
        x, states, params = (
            x.to(narrow),
            [s.to(narrow) for s in states],
            [p.to(narrow) for p in params],
        )
    x, lasts = x.transpose(0, 1) if batch_first else x, []
    for layer in range(layers):
        x, outputs = F.dropout(x, dropout, train) if layer else x, []
        for is_reverse in range(directions):
            at = layer * directions + is_reverse
            weights = [*params[at * count :][:count], None, None][:4]
            operands = x.flip(0) if is_reverse else x, *(s[at] for s in states), *weights
            results = _lstm_layer(*operands) if len(states) == 2 else [_gru_layer(*operands)]
            outputs.append(results[0].flip(0) if is_reverse else results[0])
            lasts.append([each[-1] for each in results])
        x = torch.cat(outputs, 2) if bidirectional else outputs[0]
    # The backward op reads the layer's own output, which the caller must be free to overwrite.
    x = x.clone() if x.requires_grad and not bidirectional else x
    return x.transpose(0, 1) if batch_first else x, *map(torch.stack, zip(*lasts))


def _gates(gates: Any, bias: Any) -> Any:
    return gates if bias is None else gates + bias


def _lstm_cell(
    inputs: Any, hidden: Any, cell: Any, input_bias: Any = None, hidden_bias: Any = None
) -> Any:
    gates = _gates(inputs, input_bias) + _gates(hidden, hidden_bias)
    admit, forget, candidate, emit = gates.chunk(4, 1)
    cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell, gates


def _gru_cell(
    inputs: Any, hidden: Any, state: Any, input_bias: Any = None, hidden_bias: Any = None
) -> Any:
    a, b = _gates(inputs, input_bias).chunk(3, 1), _gates(hidden, hidden_bias).chunk(3, 1)
    candidate = (a[2] + (a[0] + b[0]).sigmoid() * b[2]).tanh()
    return candidate.lerp(state, (a[1] + b[1]).sigmoid()), candidate


DIFFERENTIATED = {
    "lstm.input": functools.partial(_network, aten.lstm.input),
    "gru.input": functools.partial(_network, aten.gru.input),
    "_thnn_fused_lstm_cell": rounding_once(_lstm_cell),
    "_thnn_fused_gru_cell": rounding_once(_gru_cell),
}
