"""Compares tensord's results with PyTorch's."""

import numpy as np
import torch

TOLERANCE = {"float32": 2e-5, "float64": 1e-10, "complex64": 2e-5, "complex128": 1e-10}
EPSILON = {"float16": 2**-10, "bfloat16": 2**-7}


def dtype_name(tensor):
    return str(tensor.dtype).rpartition(".")[2]


def values(tensor):
    return tensor.detach().cpu().numpy(force=True)


def flatten(result):
    if isinstance(result, (tuple, list)):
        return [leaf for item in result for leaf in flatten(item)]
    return [result]


def assert_same(got, want, context="", precision=None):
    """Shapes, dtypes and values must agree, as must whether each tensor requires grad.

    `precision` is the dtype that the results were computed in, if that is lower than their own.
    """
    got, want = flatten(got), flatten(want)
    assert len(got) == len(want), context
    for ours, theirs in zip(got, want):
        if not isinstance(theirs, torch.Tensor):
            assert (
                np.array_equal(ours, theirs) if isinstance(theirs, np.ndarray) else ours == theirs
            ), context
            continue
        assert ours is not None, context
        assert (dtype_name(ours), tuple(ours.shape)) == (dtype_name(theirs), theirs.shape), context
        assert ours.requires_grad == theirs.requires_grad, context
        ours, theirs = (x.float() if "bfloat16" in str(x.dtype) else x for x in (ours, theirs))
        a, b = ours.detach().cpu().numpy(), theirs.numpy(force=True)
        if tolerance := TOLERANCE.get(precision or dtype_name(theirs)):
            np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, err_msg=context)
        else:
            np.testing.assert_array_equal(a, b, err_msg=context)


def assert_same_in_16_bits(got, want, exact, dtype, context=""):
    """Forms must be as in `want`, which PyTorch computed in 16 bits.

    Libraries round at different steps. So each value must lie within two roundings of PyTorch's,
    or of `exact`, which is its result in float32 from the same operands.
    """
    got, want, exact = flatten(got), flatten(want), flatten(exact)
    assert len(got) == len(want), context
    for ours, theirs, wide in zip(got, want, exact):
        if not (isinstance(theirs, torch.Tensor) and theirs.is_floating_point()):
            assert_same(ours, theirs, context)
            continue
        assert (dtype_name(ours), tuple(ours.shape)) == (dtype_name(theirs), theirs.shape), context
        assert ours.requires_grad == theirs.requires_grad, context
        a, b, c = (values(x.detach().float()) for x in (ours, theirs, wide))
        # A sum's error follows its terms, of which the largest result gives the size.
        rtol = 2 * EPSILON[dtype]
        near = {"rtol": rtol, "atol": rtol * np.abs(b[np.isfinite(b)]).max(initial=1)}
        is_close = np.isclose(a, c, equal_nan=True, **near) if c.shape == a.shape else False
        np.testing.assert_allclose(np.where(is_close, b, a), b, err_msg=context, **near)


def has_complex32(results):
    """tensord lacks that dtype, so it has no answer to compare."""
    return any(getattr(x, "dtype", None) is torch.complex32 for x in flatten(results))


def builtin_class(error):
    return next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")


def wave(t, *shape, phase=0.0):
    """The same unremarkable float32 values, in any library."""
    values = np.sin(np.arange(np.prod(shape)) * 1.7 + phase + 0.3).reshape(shape)
    return t.tensor(values.astype(np.float32))
