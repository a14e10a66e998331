"""Autograd's bookkeeping. The derivatives themselves are in the op table."""

import pytest
import torch
from support.compare import assert_same, wave

import tensord as td


def leaf(t, *values):
    return t.tensor(values or (1.0, 2.0), requires_grad=True)


def unreached_leaves_keep_no_grad(t):
    a, b = leaf(t), leaf(t)
    (a * b.detach()).sum().backward()
    return a.grad, b.grad


def grad_is_one_tensor_that_accumulates(t):
    a = leaf(t)
    a.sum().backward()
    first = a.grad
    (a * 3).sum().backward()
    return first, first is a.grad


def grads_share_no_memory(t):
    a, b, seed = leaf(t), leaf(t), t.ones(2)
    (a + b).backward(seed)
    a.grad.mul_(5)
    c, d = leaf(t), leaf(t)
    ((c + d) * 2).sum().backward()
    c.grad.zero_()
    return a.grad, b.grad, seed, d.grad


def grad_is_laid_out_like_its_leaf(t):
    a = t.ones(3, 2).T.requires_grad_()
    (a @ t.ones(3, 4)).sum().backward()
    return a.grad, a.grad.stride(), a.is_leaf


def only_the_chosen_inputs_get_grads(t):
    a, b = leaf(t), leaf(t)
    inner = a * b
    inner.exp().sum().backward(inputs=[b, inner])
    return a.grad, b.grad, inner.grad


def a_frozen_leaf_gets_no_grad(t):
    a, b = leaf(t), leaf(t)
    loss = (a * b).sum()
    a.requires_grad = False
    loss.backward()
    return a.grad, b.grad


def retain_grad_works_after_the_use(t):
    inner = leaf(t) * 2
    loss = inner.square().sum()
    inner.retain_grad()
    loss.backward()
    return inner.grad


def backward_through_a_recorded_grad(t):
    a, b, c = leaf(t), leaf(t, 3.0, 4.0), leaf(t)
    (a * a * b + c).sum().backward(create_graph=True)
    slope = a.grad
    a.grad = b.grad = c.grad = None
    slope.sum().backward()
    return a.grad, b.grad, c.grad


def a_retained_graph_serves_twice(t):
    a = leaf(t)
    loss = a.exp().sum()
    loss.backward(retain_graph=True)
    loss.backward()
    return a.grad


def several_outputs_and_unused_inputs(t):
    a, b = leaf(t), leaf(t)
    return t.autograd.grad([a.sum(), a * a], [a, b, a], [None, t.ones(2)], allow_unused=True)


def updates_through_data(t):
    a = leaf(t)
    a.data -= 0.5
    a.data.mul_(2)
    return a, a.is_leaf


def grad_modes_nest(t):
    a = leaf(t)

    @t.no_grad()
    def quiet():
        with t.enable_grad():
            loud = a * 2
        return a * 2, loud

    with t.set_grad_enabled(False):
        off = a * 2
    return quiet(), off, t.is_grad_enabled()


def a_write_to_a_window_of_a_wider_storage(t):
    a = leaf(t, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0)
    base = a * 1
    windows = base.as_strided((4, 3), (1, 1))
    base[2:4].mul_(a[:2])
    windows.square().sum().backward()
    return a.grad


CASES = [
    f
    for name, f in list(vars().items())
    if callable(f) and f.__module__ == __name__ and f is not leaf
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", CASES)
def test_case_agrees_with_pytorch(case):
    for _ in range(2):  # The second time, the client predicts the results.
        assert_same(case(td), case(torch))


def test_transforms_pass_through_reads_and_writes_in_a_loop():
    def loss(t, x):
        out = x * 1
        for i in range(3):
            out[i] = (out[i - 1] * 2).sin() * x[i]
            out[t.tensor([i])] = out[t.tensor([i - 1])] + out[i]
        return (out * out).sum()

    ours, theirs = (lambda x: loss(td, x)), (lambda x: loss(torch, x))
    xs, ys = wave(td, 2, 3, 2).double(), wave(torch, 2, 3, 2).double()
    reference = torch.autograd.functional
    slopes = torch.stack([reference.jacobian(theirs, y) for y in ys])
    assert_same(td.vmap(td.grad(ours))(xs), slopes)
    assert_same(td.hessian(ours)(xs[0]), reference.hessian(theirs, ys[0]))
    assert_same(td.jvp(ours, (xs[0],), (xs[1],)), reference.jvp(theirs, ys[0], ys[1]))


def test_an_in_place_op_keeps_the_operand_that_it_overwrites():
    a = leaf(td, 3.0, -2.0)
    y = a * 1
    y.mul_(y).sum().backward()
    assert a.grad.tolist() == [6, -4]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: td.ones(()).backward(), "does not require grad"),
        (lambda: (leaf(td) * 2).backward(), "not a scalar"),
        (lambda: (leaf(td) * 2).backward(td.ones(3)), r"shape \(2,\) and its gradient has \(3,\)"),
        (lambda: td.autograd.grad(leaf(td).sum(), leaf(td)), "allow_unused"),
        (lambda: td.arange(2).requires_grad_(), "only floating-point"),
        (lambda: (leaf(td) * 2).requires_grad_(False), "only a leaf"),
        (lambda: leaf(td)[0].zero_(), "view of a leaf"),
        (lambda: setattr(leaf(td), "grad", td.ones(3)), r"grad of shape \(3,\)"),
        (lambda: leaf(td).numpy(), "detach"),
    ],
)
def test_misuse_is_explained(action, message):
    with pytest.raises(RuntimeError, match=message):
        action()


def test_a_failed_backward_changes_no_grad_and_frees_nothing():
    a, b, data = leaf(td), leaf(td), td.ones(2)
    leaf(td).sum().backward()  # From here on, the client does not wait for backward.
    sound = b.exp().sum()
    loss = (a * data).sum() + sound
    data.zero_()
    loss.backward()
    with pytest.raises(RuntimeError, match="modified by an in-place operation"):
        td.synchronize()
    assert a.grad is None and b.grad is None
    sound.backward()
    assert td.equal(b.grad, b.detach().exp())


def test_a_long_chain_is_walked_and_freed_without_recursion():
    a = leaf(td)
    for differentiate in (False, True):
        y = a
        for _ in range(150_000):
            y = y + 1
        if differentiate:
            y.sum().backward()
        del y
    assert a.grad.tolist() == [1, 1]


def test_graphs_are_freed_with_their_tensors():
    a = td.ones(1000, requires_grad=True)
    a.exp().square().sum().backward(create_graph=True)
    assert td.stats()["live_bytes"] > 8000
    del a
    assert td.stats()["live_bytes"] == 0
