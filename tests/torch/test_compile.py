"""torch.compile's programs, beside eager PyTorch on the CPU."""

import io

import pytest
import torch
import torch.nn.functional as F
from support.torch_device import assert_close, on_both
from torch import nn

import tensord
from tensord._transport import programs, sessions
from tensord.torch._compile.graph import MAX_STATIC_PROGRAMS


@pytest.fixture
def registered(monkeypatch):
    """The commands of each program that the test has registered so far."""
    found, register = [], programs.register
    monkeypatch.setattr(programs, "register", lambda *a: found.append(a[1]) or register(*a))
    torch._dynamo.reset()
    return found


def compiled(function, device, **options):
    if device == "cpu":
        return function
    return torch.compile(function, backend="tensord", fullgraph=True, **options)


def calls():
    """How many ops the session has sent."""
    session = sessions.current()
    session.synchronize()
    return sum(each.calls for each in session.channel.call("Inspect", 10).sessions)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.mix, self.slope = nn.LayerNorm(8), nn.Linear(8, 24), 0.25

    def forward(self, x):
        length = x.shape[0]
        q, k, v = self.mix(self.norm(x)).view(length, 3, 2, 4).permute(1, 2, 0, 3)
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(0, 1).flatten(1)
        y = y + torch.arange(length, device=x.device)[:, None] / length
        return torch.cat([F.elu(y), x[-1:] * self.slope]).mean(0) * length**-0.5


def test_all_lengths_share_a_forward_and_a_backward_program(registered):
    def train(device, lengths):
        torch.manual_seed(0)
        model = Block().to(device)
        run, found = compiled(model, device, dynamic=True), []
        for length in lengths:
            x = torch.randn(length, 8).to(device).requires_grad_()
            y = run(x)
            found.append([y, torch.autograd.grad(y.square().sum(), [x, *model.parameters()])])
        return found

    lengths = [11, *range(2, 52)]
    assert_close(train("tensord", lengths), train("cpu", lengths))
    assert len(registered) == 2


def test_one_program_takes_any_strides_and_offsets(registered):
    def sweep(device):
        run = compiled(lambda x, n: (x.sin().cumsum(0) * n, x[1:], n + 1), device, dynamic=True)
        whole = torch.randn(64, 64).to(device)
        found = [run(whole[n : 3 * n : 2, 3 :: n + 1], n + 40) for n in range(3, 15)]
        assert device == "cpu" or len(registered) == 1
        return found, [run(x, n) for x, n in [(whole[:1], 1), (whole[:6:2, ::5], -3)]]

    on_both(sweep)


def test_slices_and_their_gradients_fix_no_size(registered):
    def function(x):
        y = x.new_ones(x.shape)
        y[1:], y[0] = x[:-1].sin(), x[-1] * x.new_full(x.shape[1:], 3)
        return y

    def sweep(device):
        run = compiled(function, device, dynamic=True)
        inputs = [torch.randn(n, n + 2).to(device).requires_grad_() for n in (5, 3, 4, 9)]
        return [(y := run(x), torch.autograd.grad(y.square().sum(), x)) for x in inputs]

    on_both(sweep)
    assert len(registered) == 2


def test_an_op_that_reads_a_size_has_a_program_for_each_case(registered):
    def sweep(device):
        run = compiled(lambda x: F.adaptive_avg_pool1d(x, 3).repeat(1, 2), device, dynamic=True)
        return [run(torch.randn(2, n).to(device)) for n in (6, 7, 9, 6, 4)]

    on_both(sweep)


def test_dynamic_draws_are_those_of_eager_code(registered):
    def draws(function):
        torch.manual_seed(3)
        return [function(torch.ones(n, device="tensord")).tolist() for n in (4, 5, 4, 9)]

    def noisy(x):
        return x * torch.rand_like(x) + torch.rand(x.shape, device=x.device)

    assert draws(compiled(noisy, "tensord", dynamic=True)) == draws(noisy)
    assert len(registered) == 1


def test_a_constant_may_look_like_a_placeholder(registered):
    def sweep(device):
        run = compiled(lambda x: x + programs.FIRST_PLACEHOLDER, device, dynamic=True)
        return [run(torch.arange(n).to(device)).tolist() for n in (3, 4)]

    on_both(sweep)


def test_a_float_that_keeps_changing_stops_making_programs(registered):
    def sweep(device):
        run, x = compiled(lambda x, rate: x * rate, device), torch.randn(3).to(device)
        return [run(x, 1 / n) for n in range(2, 2 * MAX_STATIC_PROGRAMS)]

    on_both(sweep)
    assert len(registered) <= 1 + MAX_STATIC_PROGRAMS


def decode(x, keys, values, place):
    """Four heads share two of a cache, as transformers writes it."""
    mask = (torch.arange(keys.shape[2], device=x.device) <= place)[None]
    keys.index_copy_(2, place, x[:, :2].cos())
    values[:, :, place] = x[:, 2:].sin()
    place.add_(1)
    k, v = (c[:, :, None].expand(1, 2, 2, -1, 8).reshape(1, 4, -1, 8) for c in (keys, values))
    return F.scaled_dot_product_attention(x, k, v, mask)


def test_a_decoding_step_is_one_replayed_command_that_copies_no_cache(registered):
    def steps(device):
        run = compiled(decode, device)
        keys, values = torch.zeros(2, 1, 2, 4096, 8, device=device).unbind()
        state = keys.clone(), values.clone(), torch.tensor([0], device=device)
        inputs = [torch.randn(1, 4, 1, 8).to(device) for _ in range(6)]
        found = [run(x, *state) for x in inputs[:-1]]
        if device == "cpu":
            return found, run(inputs[-1], *state), state
        before, replays = calls(), sessions.current().usage().program_replays
        last = run(inputs[-1], *state)
        assert calls() == before + 1
        assert sessions.current().usage().program_replays == replays + 1
        return found, last, state

    on_both(steps)
    (commands,) = registered
    ops = b"".join(commands)
    assert b"index_copy_" in ops and b"index_put_" in ops and b"clone" not in ops
    assert b"detach" not in ops  # Which is how a lowering copies.


def reads_the_old_value_later(cache, x, index):
    old = cache.clone()
    new = cache.index_copy(0, index, x)
    total = (cache * new).sum()
    cache.copy_(new)
    return total, old


def writes_twice(cache, x, index):
    cache.index_copy_(0, index, x)
    between = cache.sum(0)
    cache[1:3] = cache[:2] + 1
    cache[0] = between
    return cache.index_add_(0, index, x) * 1


def returns_the_new_value(cache, x, index):
    new = cache.index_copy(0, index, x)
    cache.copy_(new)
    return new


def swaps(cache, x, index):
    old = x.clone()
    x.copy_(cache[:2])
    cache.index_copy_(0, index, old)
    return (x + 1).t()


@pytest.mark.parametrize(
    "function", [reads_the_old_value_later, writes_twice, returns_the_new_value, swaps]
)
def test_a_write_to_an_input_keeps_its_place_in_a_graph_that(function, registered):
    def steps(device):
        run, found = compiled(function, device), []
        cache, index = torch.randn(5, 3).to(device), torch.tensor([3, 1], device=device)
        for _ in range(4):
            x = torch.randn(2, 3).to(device)
            found += run(cache, x, index), x
        return found, cache

    on_both(steps)


def test_equal_results_are_computed_once_but_returned_apart(registered):
    def twice(x):
        return x.erf() + 1, x.erf() + 1

    for _ in range(2):
        a, b = compiled(twice, "tensord")(torch.zeros(2, device="tensord"))
        assert (a.zero_().tolist(), b.tolist()) == ([0, 0], [1, 1])
    assert b"".join(registered[0]).count(b"erf") == 1


def test_each_session_has_its_own_programs(daemon, registered):
    run = compiled(lambda x: x * 2 + 1, "tensord", dynamic=True)
    assert run(torch.ones(3, device="tensord")).tolist() == [3] * 3
    with tensord.connect(daemon.address):
        assert run(torch.ones(4, device="tensord")).tolist() == [3] * 4
    assert len(registered) == 2


@pytest.mark.filterwarnings("error:Dynamo")
def test_what_runs_between_graphs_is_not_traced_into_the_devices_kernels(registered):
    @torch.compile(backend="tensord")
    def interrupted(x):
        print(x.tolist(), file=io.StringIO())
        return x + 1

    assert interrupted(torch.ones(2, device="tensord")).tolist() == [2, 2]
    assert len(registered) == 1
