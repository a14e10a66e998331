"""Functional updates and composable transforms, with JAX's meaning."""

import numpy as np


def _wave(t, *shape):
    return t.tensor(np.sin(np.arange(np.prod(shape)) * 1.7).reshape(shape).astype(np.float32))


def _loss(t):
    return lambda w, x, y: ((t.tanh(x @ w) - y) ** 2).mean()


def functional_updates_leave_the_source(t):
    x, repeated = _wave(t, 5), t.tensor(np.array([1, 3, 1]))
    return x.at[0].set(9.0), x.at[repeated].add(2.0), x.at[1:4].multiply(3.0), x


def gradient_of_chosen_arguments(t):
    args = _wave(t, 3), _wave(t, 4, 3), _wave(t, 4)
    return t.grad(_loss(t))(*args), t.value_and_grad(_loss(t), argnums=(0, 2))(*args)


def gradient_of_a_dictionary(t):
    grads = t.grad(lambda p: (p["w"] * t.exp(p["b"])).sum())(
        {"w": _wave(t, 2, 3), "b": _wave(t, 3)}
    )
    return grads["w"], grads["b"]


def per_example_gradients(t):
    return t.vmap(t.grad(_loss(t)), in_axes=(None, 0, 0))(_wave(t, 3), _wave(t, 6, 3), _wave(t, 6))


def nested_vmap_with_axes(t):
    inner = t.vmap(lambda a, b: (a * b).sum(), in_axes=(None, 1))
    return t.vmap(inner, in_axes=(0, None), out_axes=1)(_wave(t, 2, 3), _wave(t, 3, 4))


def forward_and_reverse_products(t):
    def f(x):
        return t.tanh(x) * x.sum()

    value, pull = t.vjp(f, _wave(t, 3))
    return t.jvp(f, (_wave(t, 3),), (_wave(t, 3) + 1,)), value, pull(_wave(t, 3) - 1)


def hessian(t):
    return t.hessian(_loss(t))(_wave(t, 3), _wave(t, 4, 3), _wave(t, 4))


def jit_traces_once_per_shape(t):
    traces = []

    @t.jit
    def f(x):
        traces.append(x.shape)
        return (x * x).sum()

    return f(_wave(t, 3)), f(_wave(t, 3) + 1), f(_wave(t, 5)), len(traces)


def jit_refuses_to_branch_on_a_value(t):
    """RAISES"""
    return t.jit(lambda x: x if x.sum() > 0 else -x)(_wave(t, 3))


def transforms_compose_in_any_order(t):
    w, x, y = _wave(t, 3), _wave(t, 6, 3), _wave(t, 6)
    batched = t.vmap(_loss(t), in_axes=(None, 0, 0))
    return (
        t.jit(batched)(w, x, y),
        t.grad(lambda w: t.jit(batched)(w, x, y).sum())(w),
        t.jit(t.grad(_loss(t)))(w, x, y),
    )
