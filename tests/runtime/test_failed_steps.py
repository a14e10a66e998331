"""A step that fails leaves what it would have overwritten, and training goes on."""

import functools

import numpy as np
import pytest
import torch
from support.daemon_process import DaemonProcess

import tensord as td
import tensord.torch

X = np.random.default_rng(0).standard_normal((5, 8, 6), np.float32)
LABELS = np.arange(40).reshape(5, 8) % 3


def model_on(t, device):
    rng = np.random.default_rng(1)
    model = t.nn.Sequential(t.nn.Linear(6, 8), t.nn.Tanh(), t.nn.Linear(8, 3)).to(device)
    with t.no_grad():
        for weight in model.parameters():
            weight.copy_(t.tensor(rng.standard_normal(weight.shape, np.float32)))
    return model


def train(t, device, optimizer_for, bad=None, skipped=None, compiled=lambda step: step):
    """Returns the weights, the optimizer, and how many errors were raised."""
    model, errors = model_on(t, device), 0
    optimizer = optimizer_for(t.optim)(model.parameters())

    @compiled
    def step(x, labels):
        optimizer.zero_grad()
        loss = t.nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    for number, (x, labels) in enumerate(zip(X, LABELS)):
        if number != skipped:
            loss = step(t.tensor(x).to(device), t.tensor(labels + 9 * (number == bad)).to(device))
            try:
                loss.item()
            except IndexError:
                errors += 1
    return [w.detach().cpu().numpy() for w in model.parameters()], optimizer, errors


def optimizer(name, **options):
    return lambda optim: functools.partial(getattr(optim, name), lr=0.1, **options)


def assert_as_if_skipped(t, device, optimizer_for, bad, **options):
    weights, _, errors = train(t, device, optimizer_for, bad, **options)
    assert errors == 1
    for got, want in zip(weights, train(torch, "cpu", optimizer_for, skipped=bad)[0]):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("bad", [0, 2])
@pytest.mark.parametrize(
    "optimizer_for",
    [
        optimizer("AdamW", fused=True),
        optimizer("SGD", momentum=0.9, fused=True),
        optimizer("SGD"),
    ],
    ids=["fused AdamW", "fused SGD", "SGD"],
)
def test_pytorch_goes_on_as_if_the_bad_batch_had_been_skipped(optimizer_for, bad):
    assert_as_if_skipped(torch, "tensord", optimizer_for, bad)


@pytest.mark.parametrize("bad", [0, 2])
@pytest.mark.parametrize(
    "optimizer_for",
    [optimizer("Adam"), optimizer("AdamW", foreach=True), optimizer("SGD", momentum=0.9)],
    ids=["Adam", "foreach AdamW", "SGD"],
)
def test_an_optimizer_that_is_not_fused_keeps_readable_weights_and_state(optimizer_for, bad):
    weights, used, errors = train(torch, "tensord", optimizer_for, bad)
    assert errors == 1 and all(np.isfinite(each).all() for each in weights)
    assert all(x.isfinite().all() for state in used.state.values() for x in state.values())


@pytest.mark.parametrize("compiled", [lambda step: step, td.jit], ids=["eager", "jit"])
def test_td_goes_on_as_if_the_bad_batch_had_been_skipped(pytestconfig, compiled):
    device, sgd = pytestconfig.getoption("--device"), optimizer("SGD", momentum=0.9)
    assert_as_if_skipped(td, device, sgd, 3, compiled=compiled)


def test_a_write_from_a_failed_result_is_left_out_and_new_results_hold_the_error():
    weights = td.ones(4)
    failed = weights[td.tensor([7])]
    weights -= failed
    derived = failed + weights
    with pytest.raises(IndexError):
        td.synchronize()
    assert weights.tolist() == [1, 1, 1, 1]
    with pytest.raises(IndexError):
        derived.tolist()


def test_an_assignment_with_one_bad_index_writes_none_of_its_elements():
    target = td.zeros(4)
    target[td.tensor([0, 9, 2])] = 1
    with pytest.raises(IndexError):
        td.synchronize()
    assert target.tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize(
    "derive",
    [
        lambda x: torch.cat([x, x]),
        lambda x: torch.nn.functional.pad(x, (1, 1)),
        lambda x: torch.diag_embed(x),
        lambda x: torch.zeros(2, 4, device=x.device).select_scatter(x, 0, 1),
        lambda x: torch.zeros(4, device=x.device).index_add(0, torch.arange(4, device=x.device), x),
        lambda x: torch.zeros(4, device=x.device).index_put((torch.arange(4, device=x.device),), x),
        lambda x: torch.nn.functional.one_hot(x.long(), 3),
        lambda x: torch.block_diag(x, x),
        lambda x: torch.zeros(8, device=x.device).slice_scatter(x, 0, 0, 4),
        lambda x: torch.zeros(4, 4, device=x.device).diagonal_scatter(x),
        lambda x: torch.zeros(4, device=x.device).put(torch.arange(4, device=x.device), x),
        lambda x: torch.nn.functional.bilinear(x, x, torch.ones(1, 4, 4, device=x.device)),
        lambda x: x.repeat(2),
        lambda x: x.roll(1),
        lambda x: x.double(),
        lambda x: x.clone(),
        lambda x: x.expand(2, 4).contiguous(),
        lambda x: x.view(2, 2).T.reshape(4),
        lambda x: torch.stack([x, x]).tril(),
    ],
)
def test_a_pytorch_op_does_not_make_a_good_result_of_a_failed_input(derive):
    failed = torch.ones(4, device="tensord")[torch.tensor([0, 1, 2, 7], device="tensord")]
    result = derive(failed)
    with pytest.raises(IndexError):
        torch.tensord.synchronize()
    with pytest.raises(IndexError):
        result.cpu()


def test_a_step_that_passes_its_quota_leaves_the_weights(pytestconfig):
    with DaemonProcess("--session_memory=20") as daemon, td.connect(daemon.address):
        model = model_on(torch, "tensord")
        adam = torch.optim.AdamW(model.parameters(), fused=True)

        def step(rows):
            adam.zero_grad()
            loss = model(torch.ones(1, 6, device="tensord").repeat(rows, 1)).square().mean()
            loss.backward()
            adam.step()
            return loss.item()

        step(4)
        state = [*model.parameters(), *(x for each in adam.state.values() for x in each.values())]
        before = [x.detach().cpu() for x in state]
        with pytest.raises(torch.OutOfMemoryError):
            step(1 << 20)
        assert all(map(torch.equal, before, (x.detach().cpu() for x in state)))
        assert np.isfinite(step(4))
