"""Recurrent layers, CTC, and the ops of object detection."""

import pytest
import torch

from op_table.rows import FLOATS, F, Operand, pair, row, shaped

STEPS, STATE = Operand((4, 2, 3), "unit"), Operand((2, 5), "unit")


def weights(gates):
    rows = gates * 5
    return [Operand(shape, "unit") for shape in [(rows, 3), (rows, 5), (rows,), (rows,)]]


def lstm(x, state, cell, *parameters):
    pairs = [(state, cell)]
    for step in x:
        pairs.append(torch.lstm_cell(step, pairs[-1], *(p - 0.5 for p in parameters)))
    return [torch.stack(each) for each in zip(*pairs[1:])]


def gru(x, state, *parameters):
    return torch.gru(x, state[None], [p - 0.5 for p in parameters], True, 1, 0, True, False, False)[
        0
    ]


def our_lstm(t, x, state, cell, *parameters):
    return list(F(t).lstm_layer(x, state, cell, *(p - 0.5 for p in parameters)))


def our_gru(t, x, state, *parameters):
    return F(t).gru_layer(x, state, *(p - 0.5 for p in parameters))


def backward_of(layer):
    """With each result as its own gradient."""

    def gradients(*operands):
        leaves = [x.detach().requires_grad_() for x in operands]
        results = layer(*leaves)
        return torch.autograd.grad(results, leaves, results)

    return gradients


def lstm_backward(t, x, state, cell, *parameters):
    results = our_lstm(t, x, state, cell, *parameters)
    operands = x, state, cell, *(p - 0.5 for p in parameters)
    return t.aten.lstm_layer_backward(*results, *results, *operands)


def gru_backward(t, x, state, *parameters):
    result = our_gru(t, x, state, *parameters)
    return t.aten.gru_layer_backward(result, result, x, state, *(p - 0.5 for p in parameters))


LSTM, GRU = (STEPS, STATE, STATE, *weights(4)), (STEPS, STATE, *weights(3))
pair("lstm_layer", our_lstm, lstm, *LSTM)
pair("gru_layer", our_gru, gru, *GRU)
pair("aten_lstm_layer_backward", lstm_backward, backward_of(lstm), *LSTM, grad=False)
pair("aten_gru_layer_backward", gru_backward, backward_of(gru), *GRU, grad=False)


def ctc(targets, refused_by=(), **options):
    def call(t, x):
        lengths = t.tensor([6, 4, 2]), t.tensor([3, 2, 3 if options.get("zero_infinity") else 0])
        return F(t).ctc_loss(x.log_softmax(2), t.tensor(targets), *lengths, **options)

    row(
        "ctc_loss",
        call,
        shaped(6, 3, 4),
        dtypes=FLOATS,
        but=("0-d", "empty"),
        orders=1,
        refused_by=refused_by,
    )


ctc([[1, 1, 2], [3, 2, 0], [0, 0, 0]])
ctc([1, 0, 2, 2, 2, 0, 1, 0], ("vmap",), blank=3, reduction="none", zero_infinity=True)


def vision():
    """A GPU host may lack it."""
    return pytest.importorskip("torchvision").ops


def boxes(t, corners, sizes):
    """Every dtype holds these exactly."""
    return (
        t.cat([(corners * 7).floor(), (corners * 7).floor() + (sizes * 7).ceil()], 1).detach() / 8
    )


def regions(t, corners, sizes):
    return t.cat([(corners[:, :1] > 1.5).to(corners.dtype), boxes(t, corners, sizes)], 1)


CORNERS = Operand((9, 2), "positive")
pair(
    "nms",
    lambda t, a, b, scores: F(t).nms(boxes(t, a, b), scores, 0.2),
    lambda a, b, scores: vision().nms(boxes(torch, a, b), scores, 0.2),
    CORNERS,
    CORNERS,
    Operand((9,), "distinct"),
    grad=False,
    refused_by=("jit", "vmap"),
)
for settings in [((2, 3), 1.5, 2, True), ((2, 2), 1.0, -1, False)]:
    pair(
        "roi_align",
        lambda t, x, a, b, s=settings: F(t).roi_align(x, regions(t, a, b), *s),
        lambda x, a, b, s=settings: vision().roi_align(x, regions(torch, a, b), *s),
        shaped(2, 3, 6, 5),
        CORNERS,
        CORNERS,
        orders=1,
    )
