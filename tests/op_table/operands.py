"""Seeded operands for a row, and the gradients of its results, in either library."""

import zlib

import numpy as np
from support.compare import flatten

from op_table.cases import HALVES


def sample(rng, operand, shape, dtype):
    if operand.values == "index":
        return np.asarray(rng.integers(operand.bound, size=shape))
    if dtype == "bool":
        return np.asarray(rng.random(shape) < (0.5 if operand.values == "any" else 1))
    size = (
        rng.uniform(0.1, 0.9, shape) if operand.values == "unit" else rng.uniform(0.3, 2.8, shape)
    )
    if operand.values == "distinct":
        size = rng.permutation(np.size(size)).reshape(shape) + 1
    size = np.ceil(size * 2) if "int" in dtype else size
    signed = operand.values in ("any", "nonzero") and dtype != "uint8"
    values = size * rng.choice([-1, 1] if signed else [1], shape)
    if "complex" in dtype:
        values = values + 1j * rng.uniform(-1, 1, shape)
    return np.asarray(values).astype(dtype)


def operands_for(library, row, dtype, layout, widened=False):
    """Returns the leaves, and the operands, which are those leaves or views of them.

    With `widened`, 16-bit floats keep their values, and are given as float32.
    """
    rng = np.random.default_rng(zlib.crc32(f"{row.op} {dtype} {layout}".encode()))
    leaves, operands = [], []
    for operand in row.operands:
        shape = operand.shape
        if layout == "0-d":
            shape = ()
        elif layout == "empty":  # The same size goes everywhere, so that the operands still fit.
            first = row.operands[0].shape[:1]
            shape = tuple(0 if (size,) == first else size for size in shape)
        stored = {
            "strided": tuple(2 * size + 1 for size in shape[::-1]),
            "broadcast": (1, *shape[1:]) if shape else (),
        }.get(layout, shape)
        name = operand.dtype or dtype
        leaf = library.tensor(sample(rng, operand, stored, "float32" if name in HALVES else name))
        if name in HALVES:  # NumPy has no bfloat16.
            leaf = leaf.to(getattr(library, name))
            leaf = leaf.float() if widened else leaf
        if row.grad and (leaf.is_floating_point() or leaf.is_complex()):
            leaves.append(leaf.requires_grad_())
        if layout == "strided" and shape:
            leaf = leaf[(slice(1, None, 2),) * len(shape)].permute(tuple(range(len(shape)))[::-1])
        operands.append(leaf.expand(shape) if layout == "broadcast" else leaf)
    return leaves, operands


def gradients(library, outputs, leaves):
    """Of a fixed weighting of the outputs. One that is None is given as zeros."""
    outputs = [y for y in flatten(outputs) if getattr(y, "requires_grad", False)]
    if not outputs or not leaves:
        return []
    weights = [np.exp(1j * np.arange(y.numel())).reshape(tuple(y.shape)) for y in outputs]
    seeds = [
        library.tensor(w if y.is_complex() else w.real).to(y.dtype)
        for w, y in zip(weights, outputs)
    ]
    grads = library.autograd.grad(outputs, leaves, seeds, create_graph=True, allow_unused=True)
    return [library.zeros_like(x) if g is None else g for g, x in zip(grads, leaves)]


def values_of(grads):
    return [g.detach() for g in grads]
