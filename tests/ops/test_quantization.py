"""Making quantized weights. Their products are in test_tuned_kernels.py."""

import pytest
from support.compare import wave

import tensord as td

F = td.nn.functional


def test_8_bits_take_the_largest_weight_to_127():
    packed, scales = F.quantize_weight(td.tensor([[-254.0, 3.2, 0.9, 100.0, 0, 0, 0, 0]]), 8, 4)
    assert (packed.dtype, packed.tolist()) == (td.int8, [[-127, 2, 0, 50, 0, 0, 0, 0]])
    assert scales.tolist() == [[2, 0]]


def test_4_bits_take_it_to_minus_8_and_put_the_first_of_a_pair_low():
    weight = td.tensor([[16.0, -16.0 + 1, 4.2, 0.0], [-8.0, 1.0, 2.0, 3.0]])
    packed, scales = F.quantize_weight(weight, 4, 4)
    assert (packed.dtype, packed.tolist()) == (td.uint8, [[0xF0, 0x86], [0x90, 0xBA]])
    assert scales.tolist() == [[-2], [1]]
    assert F.dequantize_weight(packed, scales).tolist() == [[16, -14, 4, 0], [-8, 1, 2, 3]]


@pytest.mark.parametrize(("bits", "steps"), [(8, 2 * 127), (4, 8)])
def test_no_weight_moves_by_more_than_the_format_allows(bits, steps):
    weight = wave(td, 64, 5).T * td.tensor([[1e-20], [1e-3], [1], [1e3], [1e30]])
    restored = F.dequantize_weight(*F.quantize_weight(weight, bits))
    largest = weight.abs().amax(1, keepdim=True)
    assert ((restored - weight).abs() <= largest / steps * 1.001).all().item()


def test_the_gradient_reaches_scales_that_ask_for_it():
    packed, scales = td.tensor([[1, 2, 3, 4]], dtype=td.int8), td.ones(1, 2, requires_grad=True)
    F.quantized_linear(td.tensor([1.0, 10, 100, 1000]), packed, scales).sum().backward()
    assert scales.grad.tolist() == [[21, 4300]]


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda w: F.quantize_weight(w, 3), ValueError, "bits must be 8 or 4, not 3"),
        (lambda w: F.quantize_weight(w, 8, 5), ValueError, "must divide the 96 weights"),
        (lambda w: F.quantize_weight(w, 8, 0), ValueError, "must divide"),
        (lambda w: F.quantize_weight(w, 4, 3), ValueError, "must be even"),
        (lambda w: F.quantize_weight(w.long()), TypeError, "not int64"),
        (lambda w: F.quantize_weight(w[0, 0]), ValueError, "no rows"),
        (lambda w: F.dequantize_weight(w, w), TypeError, "takes int8"),
        (lambda w: F.dequantize_weight(w.to(td.int8), w[:, :5]), ValueError, "cannot have scales"),
        (lambda w: F.quantized_linear(w.T, *F.quantize_weight(w)), ValueError, "take 96 features"),
        (lambda w: F.quantized_linear(w, *F.quantize_weight(w), w[0]), ValueError, "the bias"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call(td.ones(2, 96))
