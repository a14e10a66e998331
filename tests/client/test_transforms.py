"""grad, jvp, vjp, the Jacobians, vmap and `at`, beside JAX."""

import collections
import inspect
import random
import types

import jax
import numpy as np
import pytest
import torch
from parity import transforms
from support.compare import assert_same, builtin_class, wave

import tensord as td

Pair = collections.namedtuple("Pair", "first second")


# JAX, under the names that tensord has.
JAX = types.SimpleNamespace(
    **{name: getattr(jax.numpy, name) for name in "exp sin tanh".split()},
    **{
        name: getattr(jax, name)
        for name in "grad hessian jacfwd jacrev jit jvp value_and_grad vjp vmap".split()
    },
    tensor=jax.numpy.asarray,
)


def assert_same_as_jax(got, want):
    """The structures must agree too."""
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want)):
        is_array = isinstance(theirs, jax.Array)
        assert_same(ours, torch.from_numpy(np.array(theirs)) if is_array else theirs)


def spiral(t, *shape):
    return wave(t, *shape) + 1j * wave(t, *shape, phase=1)


def indices(t, *values):
    return t.tensor(np.array(values))


def layers(t):
    return [{"w": wave(t, 3, 4), "b": wave(t, 4)}, Pair(wave(t, 4, 2, phase=1), None)]


def network(t):
    def apply(p, x):
        return t.tanh(t.tanh(x @ p[0]["w"] + p[0]["b"]) @ p[1].first)

    return apply


def loss(t):
    return lambda p, x: (network(t)(p, x) ** 2).sum()


CASES = {
    "a_tree_of_parameters": lambda t: t.value_and_grad(loss(t))(layers(t), wave(t, 5, 3)),
    "kinds_of_dict": lambda t: t.jit(t.grad(lambda p: (p[0]["z"] * p[1]["y"]).sum()))(
        [
            collections.defaultdict(list, z=wave(t, 3), a=wave(t, 2)),
            collections.OrderedDict(y=wave(t, 3, phase=1), b=wave(t, 2)),
        ]
    ),
    "aux": lambda t: (
        t.grad(lambda x: (x.sum() ** 2, {"twice": x * 2}), has_aux=True)(wave(t, 3)),
        t.value_and_grad(lambda x: (x.sum(), [x]), has_aux=True)(wave(t, 3)),
        t.jacfwd(lambda x: (x * x, x), has_aux=True)(wave(t, 2)),
        t.hessian(lambda x: ((x**3).sum(), x), has_aux=True)(wave(t, 2)),
        t.jvp(lambda x: (x * x, x), [wave(t, 2)], [wave(t, 2)], has_aux=True),
    ),
    "python_numbers": lambda t: (
        t.grad(t.grad(t.grad(lambda x: x**4)))(1.5),
        t.jvp(t.sin, (0.5,), (2.0,)),
    ),
    "unused_and_constant": lambda t: (
        t.grad(lambda x, y: x.sum(), (1, 0))(wave(t, 2), wave(t, 3)),
        t.grad(lambda x: wave(t, 2).sum())(wave(t, 3)),
        t.jvp(lambda x, y: (x, wave(t, 1)), (wave(t, 2), wave(t, 3)), (wave(t, 2), wave(t, 3))),
        t.hessian(lambda x: x.sum())(wave(t, 2)),
    ),
    "one_tensor_in_two_places": lambda t: (
        t.grad(lambda a, b: (a * b * b).sum())(x := wave(t, 3), x),
        t.grad(lambda a: (a * x).sum())(x),
    ),
    "nested_grads_keep_their_variables_apart": lambda t: (
        t.grad(lambda x: x * t.grad(lambda y: x + y)(x))(2.0),
        t.grad(lambda x: t.grad(lambda y: x * x * y * y)(x))(2.0),
        t.jvp(lambda x: x * t.jvp(lambda y: x * y, (x,), (x,))[1], (2.0,), (1.0,)),
    ),
    "a_pullback_serves_again": lambda t: (
        (pull := t.vjp(network(t), layers(t), wave(t, 3))[1])(wave(t, 2)),
        t.vmap(pull)(wave(t, 4, 2)),
        t.grad(lambda v: (pull(v)[1] ** 2).sum())(wave(t, 2)),
    ),
    "jacobians_of_trees": lambda t: [
        jacobian(lambda p, x: {"y": network(t)(p, x), "s": x.sum()}, (0, 1))(layers(t), wave(t, 3))
        for jacobian in (t.jacfwd, t.jacrev)
    ],
    "hessian_of_a_tree": lambda t: t.hessian(loss(t))(layers(t), wave(t, 3)),
    "complex_gradients": lambda t: (
        t.grad(lambda z: (z * z).real.sum() + abs(z).sum())(spiral(t, 3)),
        t.grad(lambda z: t.sin(z).sum(), holomorphic=True)(spiral(t, 3)),
        t.vjp(lambda z: z * z.conj() * z, spiral(t, 3))[1](spiral(t, 3) * 2j),
        t.jvp(lambda z: z * z.conj() * z, (spiral(t, 3),), (spiral(t, 3) * 2j,)),
        t.jacfwd(t.exp, holomorphic=True)(spiral(t, 2)),
        t.jacrev(t.exp, holomorphic=True)(spiral(t, 2)),
    ),
    "per_example_gradients": lambda t: t.vmap(t.grad(loss(t)), (None, 0))(layers(t), wave(t, 5, 3)),
    "axes_follow_the_trees": lambda t: t.vmap(
        lambda d, k: {"a": d["x"] * d["y"] + k, "b": (d["y"], 1.5)},
        in_axes=({"x": -1, "y": None}, 0),
        out_axes={"a": 1, "b": (None, 0)},
    )({"x": wave(t, 2, 3), "y": wave(t, 2)}, wave(t, 3)),
    "keywords_and_axis_size": lambda t: (
        t.vmap(lambda x, y: x - y)(wave(t, 3), y=wave(t, 3, 2)),
        t.vmap(lambda: wave(t, 2), axis_size=3)(),
    ),
    "no_examples": lambda t: t.vmap(lambda x: x[1:] * 2, 1, 1)(wave(t, 3, 0)),
    "an_inner_vmap_captures_an_outer_example": lambda t: t.vmap(
        lambda a: t.vmap(lambda b: t.vmap(lambda c: a @ b * c)(wave(t, 2)))(wave(t, 4, 3))
    )(wave(t, 5, 3, phase=1)),
    "a_mapped_index": lambda t: t.vmap(t.grad(lambda x, i: x[i, 1] ** 2), (None, 0))(
        wave(t, 3, 2), indices(t, 2, 0, -1)
    ),
    "at_with_every_kind_of_index": lambda t: [
        getattr(wave(t, 3, 4).at[key], name)(value)
        for name in ("set", "add", "multiply", "min", "max")
        for key, value in [
            (1, wave(t, 4, phase=2)),
            ((slice(None, None, -2), None, -1), 0.25),
            ((indices(t, 2, 0), slice(1, 3)), wave(t, 2, 1, phase=2)),
            (wave(t, 3, 4) > 0, 0.5),
            (..., 0.5),
        ]
    ],
    "at_gradients_with_repeats": lambda t: [
        t.grad(
            lambda x, v, name=name: (getattr(x.at[indices(t, 1, 3, 1)], name)(v) ** 2).sum(), (0, 1)
        )(wave(t, 5), wave(t, 3, phase=2))
        for name in ("set", "add", "min", "max")
    ],
    "at_with_mapped_indices_and_values": lambda t: t.vmap(lambda i, v: wave(t, 4).at[i].add(v))(
        indices(t, 3, 0), wave(t, 2)
    ),
}
CASES |= {
    name: case
    for name, case in vars(transforms).items()
    if inspect.isfunction(case) and name[0] != "_" and "RAISES" not in (case.__doc__ or "")
}


@pytest.mark.parametrize("case", CASES)
def test_case_agrees_with_jax(case):
    want = CASES[case](JAX)
    for _ in range(2):
        assert_same_as_jax(CASES[case](td), want)


# Each takes a function from vectors to vectors, and makes another.
WRAPPERS = {
    "grad": lambda t, f: t.grad(lambda x: t.sin(f(x)).sum()),
    "jvp": lambda t, f: lambda x: t.jvp(f, (x,), (t.sin(x),))[1],
    "vmap": lambda t, f: lambda x: t.vmap(f, 1)(x[:, None] * wave(t, 2)).sum(0),
    "jit": lambda t, f: t.jit(f) if t is td else f,  # Compiling would only cost JAX time.
    "jacrev": lambda t, f: lambda x: t.jacrev(f)(x) @ x,
}


@pytest.mark.parametrize("outer", WRAPPERS)
def test_transforms_compose_in_any_order(outer):
    def composed(t, names):
        matrix = wave(t, 3, 3)

        def function(x):
            return t.tanh(matrix @ x) * x.sum() / 4

        for name in names:
            function = WRAPPERS[name](t, function)
        return function

    # Every pair, around a seeded third.
    for middle in WRAPPERS:
        inner = random.Random(outer + middle).choice(list(WRAPPERS))
        ours, theirs = (composed(t, (inner, middle, outer)) for t in (td, JAX))
        for phase in (0, 1):
            assert_same_as_jax(ours(wave(td, 3, phase=phase)), theirs(wave(JAX, 3, phase=phase)))


MISTAKES = {
    "one scalar": lambda t: t.grad(t.sin)(wave(t, 2)),
    "cannot differentiate": lambda t: t.grad(lambda i: i.sum() * 1.0)(indices(t, 1)),
    "needs real floats": lambda t: t.grad(lambda z: z.sum())(spiral(t, 2)),
    "must be complex": lambda t: t.grad(t.sin, holomorphic=True)(1.0),
    "argnums is 1": lambda t: t.grad(t.sin, 1)(1.0),
    "got a str": lambda t: t.grad(lambda x: 1.0)("x"),
    "must return a pair": lambda t: t.grad(t.sin, has_aux=True)(1.0),
    "tangents are": lambda t: t.jvp(t.sin, (1.0,), ([1.0],)),
    "of shape": lambda t: t.jvp(t.sin, (wave(t, 2),), (wave(t, 3),)),
    "one size": lambda t: t.vmap(lambda a, b: a + b)(wave(t, 2), wave(t, 3)),
    "no axis 1": lambda t: t.vmap(t.sin, 1)(wave(t, 2)),
    "no argument is mapped": lambda t: t.vmap(t.sin, None)(wave(t, 2)),
    "where the structure is": lambda t: t.vmap(t.sin, (0, 0))(wave(t, 2)),
    "differs between the examples": lambda t: t.vmap(t.sin, 0, None)(wave(t, 2)),
    "reads the value": transforms.jit_refuses_to_branch_on_a_value,
    "cannot be read": lambda t: t.vmap(lambda x: x if x > 0 else -x)(wave(t, 2)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistake_raises_what_jax_does(message):
    with pytest.raises(Exception) as theirs:
        MISTAKES[message](JAX)
    with pytest.raises(builtin_class(theirs.value), match=message):
        MISTAKES[message](td)


def test_transforms_take_part_in_a_backward_pass_around_them():
    def run(t, func):
        w, unused = wave(t, 3).requires_grad_(), wave(t, 3).requires_grad_()
        slopes = func.vmap(func.grad(lambda x: (w * x).sin().sum() + unused.sum()))(wave(t, 4, 3))
        slopes.square().sum().backward()
        with t.no_grad():
            quiet = func.grad(lambda x: (w * x).sum())(w)
        return slopes, w.grad, unused.grad is None, quiet

    assert_same(run(td, td), run(torch, torch.func))


def test_assignment_by_a_mask_works_under_vmap():
    def clipped(x):
        y = x.clone()
        y[y < 0] = 0
        return y

    assert_same(td.vmap(clipped)(wave(td, 3, 4)), wave(torch, 3, 4).relu())


def test_a_shared_tensor_cannot_be_written_by_each_example():
    total = td.zeros(2)
    with pytest.raises(RuntimeError, match="vmap"):
        td.vmap(total.add_)(wave(td, 3, 2))
    assert total.tolist() == [0, 0]


def test_vmap_launches_no_more_for_more_examples():
    def launches(count):
        p, x = layers(td), wave(td, count, 3)
        before = td.stats()["kernel_launches"]
        held = td.vmap(td.grad(loss(td)), (None, 0))(p, x)
        assert held[0]["w"].shape == (count, 3, 4)
        return td.stats()["kernel_launches"] - before

    assert launches(500) < 40


def test_a_steady_loop_of_transforms_makes_no_round_trip():
    step, p, x = td.vmap(td.hessian(loss(td), 1), (None, 0)), layers(td), wave(td, 4, 3)
    step(p, x)
    trips = td.stats()["round_trips"]
    step(p, x)
    assert td.stats()["round_trips"] == trips
