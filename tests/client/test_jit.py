"""jit, beside the same code run eagerly by PyTorch."""

import warnings

import numpy as np
import pytest
import torch
from support.compare import assert_same, wave

import tensord as td


def jit(t, function, **options):
    return td.jit(function, **options) if t is td else function


def counted(function):
    def run(*args, **kwargs):
        run.calls += 1
        return function(*args, **kwargs)

    run.calls = 0
    return run


@pytest.fixture(autouse=True)
def every_trace_is_kept():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "jit")
        yield


def training(t, clear):
    weights = [wave(t, 3, 4).requires_grad_(), wave(t, 4).requires_grad_()]
    momenta = [t.zeros_like(w) for w in weights]

    def step(x, rate):
        for w in weights:
            clear(w)
        loss = (x @ weights[0] + weights[1]).tanh().square().mean()
        loss.backward()
        with t.no_grad():
            for w, momentum in zip(weights, momenta):
                momentum.mul_(0.9).add_(w.grad)
                w -= rate * momentum
        return loss.detach()

    step = jit(t, step)
    seen = []
    for i in range(5):
        seen += [step(wave(t, 5, 3, phase=i), 0.1 / (i + 1)), weights[1].grad.clone()]
    return seen, weights, momenta


CLEARINGS = {
    "drops": lambda w: setattr(w, "grad", None),
    "zeroes": lambda w: w.grad is None or w.grad.zero_(),
    "replaces": lambda w: setattr(w, "grad", w.detach() * 0.5),
    "keeps": lambda w: None,
}


@pytest.mark.parametrize("how", CLEARINGS)
def test_a_training_step_that(how):
    assert_same(training(td, CLEARINGS[how]), training(torch, CLEARINGS[how]))


def grads_cleared_outside(t):
    w, unused = wave(t, 3).requires_grad_(), wave(t, 3).requires_grad_()
    step = jit(t, lambda x, p: (unused * 2, (p * x).sum().backward())[1])
    seen = []
    for i in range(5):
        if i % 2:
            w.grad = None
        step(wave(t, 3, phase=i), w)
        seen += [w.grad.clone(), unused.grad is None]
    return seen


def backward_through_a_program(t):
    a, b, c = (wave(t, 3, phase=i).requires_grad_() for i in range(3))
    f = jit(t, lambda x, y: ((x * c).sum(), y.exp().sum()))
    seen = []
    for which in (0, 1, 0):
        a.grad = b.grad = c.grad = None
        f(a * 2, b)[which].backward()
        seen += [None if x.grad is None else x.grad for x in (a, b, c)]
    return seen


def an_argument_that_is_also_captured(t):
    x, y = wave(t, 3), wave(t, 3, phase=1)
    f = jit(t, lambda a, b: a - 2 * b + 4 * x)
    return f(x, x), f(y, x), f(x, y), x.add_(1).clone(), f(y, y)


def writes_to_arguments_and_their_views(t):
    f = jit(t, lambda x: (x[1:].mul_(2).sum(), x))
    seen = []
    for i in range(3):
        base = wave(t, 2, 4, phase=i)
        row = base[i % 2]
        total, same = f(row)
        seen += [total, same is row, base]
    return seen


def results_of_every_kind(t):
    f = jit(t, lambda x: [y := x * 2, y, x.T, y[0], "text", None, 3, t.tensor([1.0, 2.0]).add_(1)])
    return [f(wave(t, 2, 3, phase=i)) for i in range(3)]


def repeated_work_that_is_then_changed(t):
    f = jit(t, lambda x: (x.exp(), x.exp().view(-1).mul_(2), x.exp(), x.add_(1).exp()))
    return [f(wave(t, 3, phase=i)) for i in range(2)]


def a_large_constant(t):
    f = jit(t, lambda x: t.tensor(np.ones(300_000, np.float32)).add_(x).sum())
    return [f(t.tensor(float(i))) for i in range(3)]


def views_relative_to_an_argument(t):
    f, x = jit(t, lambda x: x.as_strided((2,), (2,)) * 1), wave(t, 9)
    return f(x[:4]), f(x[3:7])


def numbers_keep_the_precision_of_doubles(t):
    f = jit(t, lambda x, k: x * k)
    return [f(wave(t, 3).double(), k) for k in (0.1, 0.7)]


def no_arguments_and_no_results(t):
    count = t.zeros(())
    f, g = jit(t, lambda: count.add_(1) is None), jit(t, lambda: t.ones(2))
    return [(f(), g()) for _ in range(3)], count


def state_that_the_first_call_creates(t):
    state = {}

    def step(x):
        if not state:
            state["total"] = t.zeros(3)
        return state["total"].add_(x).sum()

    step = jit(t, step)
    return [step(wave(t, 3, phase=i)) for i in range(4)]


@pytest.mark.parametrize(
    "case",
    [
        grads_cleared_outside,
        backward_through_a_program,
        an_argument_that_is_also_captured,
        writes_to_arguments_and_their_views,
        results_of_every_kind,
        repeated_work_that_is_then_changed,
        a_large_constant,
        views_relative_to_an_argument,
        numbers_keep_the_precision_of_doubles,
        no_arguments_and_no_results,
        state_that_the_first_call_creates,
    ],
)
def test_case_agrees_with_pytorch(case):
    assert_same(case(td), case(torch))


def test_donated_arguments_stay_usable():
    x = td.arange(3.0)
    for options in ({"donate_argnums": 0}, {"donate_argnames": ["x"]}):
        double = td.jit(**options)(lambda x: x * 2)
        assert double(double(x)).tolist() == [0, 4, 8]
    assert x.tolist() == [0, 1, 2]


def test_a_new_trace_needs_a_new_shape_dtype_or_static_value():
    body = counted(lambda x, k, power=2, *, name="": (x * k) ** power)
    f = td.jit(
        lambda x, k, power=2, *, name="": body(x, k, power),
        static_argnums=2,
        static_argnames="name",
    )
    x = td.arange(6.0)
    for expected, call in [
        (1, lambda: f(x[:3], 2.0)),
        (1, lambda: f(x[3:], 3.0)),
        (1, lambda: f(np.ones(3, np.float32), 3.0)),
        (2, lambda: f(x, 2.0)),
        (3, lambda: f(x.long(), 2.0)),
        (4, lambda: f(x, 2.0, 3)),
        (4, lambda: f(x, 1.0, 3)),
        (5, lambda: f(x, 2.0, 3.0)),
        (6, lambda: f(x, 2.0, power=1, name="a")),
        (6, lambda: f(x, 2.0, power=1, name="a")),
    ]:
        call()
        assert body.calls == expected
    assert f(x[1:4], 2.0).tolist() == [4, 16, 36]


def test_captured_numbers_are_frozen():
    factor = 2
    f = td.jit(lambda x: x * factor)
    f(td.ones(()))
    factor = 3
    assert f(td.ones(())).item() == 2


def test_each_call_draws_what_eager_code_would():
    def noise(x):
        return x + td.randn(4) + td.randn(4) * td.rand_like(x)

    def draws(function):
        td.manual_seed(7)
        return [function(td.zeros(4)).tolist() for _ in range(3)]

    first, second, third = draws(td.jit(noise))
    assert [first, second, third] == draws(noise) and second != third


def test_a_call_is_one_command_and_no_round_trip(session, monkeypatch):
    w = td.ones(3, requires_grad=True)

    @td.jit
    def step(x):
        (w * x).sum().backward()
        w.data -= w.grad
        w.grad = None

    x, sent = td.ones(3), []
    step(x), step(x)
    trips, submit = td.stats()["round_trips"], session._client.pipeline.submit
    monkeypatch.setattr(session._client.pipeline, "submit", lambda c: (sent.append(c), submit(c)))
    step(x)
    assert (len(sent), td.stats()["round_trips"], w.tolist()) == (1, trips, [-2] * 3)


def test_dead_and_repeated_work_is_not_run():
    f, x = td.jit(lambda x: (x @ x.T, x @ x + x @ x)[1]), td.ones(4, 4)
    f(x), f(x)
    launches = td.stats()["kernel_launches"]
    assert f(x).tolist() == [[8] * 4] * 4
    assert td.stats()["kernel_launches"] == launches + 2


def test_a_program_may_be_longer_than_a_message():
    def long(x):
        for _ in range(50_000):
            x = x + 1
        return x

    f = td.jit(long)
    assert [f(td.tensor(i)).item() for i in range(2)] == [50_000, 50_001]


@pytest.mark.parametrize(
    "read",
    [bool, float, td.Tensor.tolist, lambda x: x.cpu().numpy(), lambda x: x.expand(10**6).tolist()],
)
def test_reading_a_traced_value_says_what_to_do(read):
    with pytest.raises(TypeError, match=r"reads the value.*tensord\.where.*static_argnums"):
        td.jit(read)(td.ones(()))
    assert td.ones(()).item() == 1


def test_printing_a_traced_tensor_shows_its_shape():
    assert "size=(2,)" in td.jit(lambda x: f"{x}")(td.ones(2))


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match=r"is a str.*static_argnums"):
        td.jit(len)("text")
    with pytest.raises(ValueError, match="static argument 0 is a list"):
        td.jit(lambda sizes: td.ones(sizes), static_argnums=0)([2])


def test_a_late_error_names_the_line_in_the_function():
    @td.jit
    def pick(x, i):
        return x[i]

    x = td.arange(3)
    assert [pick(x, i).item() for i in (0, 2)] == [0, 2]
    line = pick.__wrapped__.__code__.co_firstlineno + 2
    with pytest.raises(IndexError, match=rf"index 3 is out of bounds.*test_jit\.py:{line}"):
        pick(x, 3).item()
    assert pick(x, 1).item() == 1


def test_a_function_that_rebinds_its_state_stays_right_and_warns():
    state = {"total": td.zeros(())}
    step = td.jit(lambda x: state.update(total=state["total"] + x))
    with pytest.warns(RuntimeWarning, match="traced anew"):
        for _ in range(4):
            step(td.ones(()))
    assert state["total"].item() == 4


def test_state_that_is_both_kept_and_returned_still_advances():
    state = {"total": td.zeros(())}

    @td.jit
    def step(x):
        state["total"] = state["total"] + x
        return state["total"]

    with pytest.warns(RuntimeWarning, match="traced anew"):
        assert [step(td.ones(())).item() for _ in range(4)] == [1, 2, 3, 4]


def test_dict_keys_are_sorted_by_value():
    assert list(td.jit(lambda x: {10: x, 9: x})(td.ones(1))) == [9, 10]


def test_a_dropped_function_frees_what_it_captured():
    def make():
        table = td.ones(10**6)
        return td.jit(lambda x: table.sum() + x + td.tensor([1.0] * 1000).sum())

    f = make()
    assert [f(1).item() for _ in range(2)] == [1_001_001] * 2
    del f
    assert (td.stats()["live_bytes"], td.stats()["live_handles"]) == (0, 0)
