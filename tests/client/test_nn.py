"""td.nn, td.optim and td.autocast, beside PyTorch's."""

import copy
import pickle

import numpy as np
import pytest
import torch
from support.compare import assert_same, dtype_name, wave

import tensord as td


def cnn(nn):
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, padding=1, bias=False),
        nn.BatchNorm2d(4),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.ConvTranspose2d(4, 4, 2, 2, groups=2),
        nn.GroupNorm(2, 4),
        nn.SiLU(inplace=True),
        nn.Upsample(scale_factor=1.5, mode="bilinear"),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.LayerNorm(16),
        nn.Linear(16, 5),
        nn.GELU(),
        nn.RMSNorm(5),
    )


def twins(build):
    torch.manual_seed(0)
    theirs, ours = build(torch.nn), build(td.nn)
    ours.load_state_dict({name: td.tensor(x.numpy()) for name, x in theirs.state_dict().items()})
    return ours, theirs


def train(t, model, optimizer, settings, jitted=False):
    optimizer = getattr(t.optim, optimizer)(model.parameters(), **settings)
    criterion, labels = t.nn.CrossEntropyLoss(label_smoothing=0.1), t.tensor([0, 4, 2])

    def step(x):
        optimizer.zero_grad()
        loss = criterion(model(x), labels)
        loss.backward()
        norm = t.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        return loss.detach(), norm

    step, seen = t.jit(step) if jitted else step, []
    for i in range(6):
        optimizer.param_groups[0]["lr"] = 0.02 / (i + 1)
        seen.append(step(wave(t, 3, 2, 6, 6, phase=i).double()))
    return seen, list(model.state_dict().values()), model.eval()(wave(t, 1, 2, 4, 4).double())


@pytest.mark.filterwarnings("error:jit")
@pytest.mark.parametrize("jitted", [False, True])
@pytest.mark.parametrize(
    ("optimizer", "settings"),
    [("AdamW", {"eps": 1e-3}), ("SGD", {"momentum": 0.9, "dampening": 0.1})],
)
def test_training_follows_pytorch(optimizer, settings, jitted):
    ours, theirs = (model.double() for model in twins(cnn))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert_same(
        train(td, ours, optimizer, settings, jitted),
        train(torch, theirs, optimizer, settings),
        precision="float32",
    )


def test_moving_a_module_keeps_its_objects_ties_and_grads():
    model = td.nn.Sequential(td.nn.Embedding(5, 3), td.nn.Linear(3, 5), td.nn.BatchNorm1d(5))
    weight = model[1].weight = model[0].weight
    model(td.tensor([1, 2])).square().sum().backward()
    assert model.half() is model and model[0].weight is weight is model[1].weight
    assert (weight.dtype, weight.grad.dtype, weight.is_leaf) == (td.float16, td.float16, True)
    assert [x.dtype for x in model.buffers()] == [td.float16, td.float16, td.int64]
    assert len(list(model.parameters())) == 4 and "1.weight" in model.state_dict()
    model(td.tensor([1, 2])).sum().backward()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_module_is_its_own(duplicate):
    model, x = cnn(td.nn), wave(td, 2, 2, 4, 4)
    other, want = duplicate(model), model(x).tolist()
    td.nn.init.zeros_(model[0].weight)
    assert other(x).tolist() == want and isinstance(other[0].weight, td.nn.Parameter)


def test_a_state_dict_that_does_not_fit_changes_nothing():
    layer = td.nn.Linear(2, 3)
    before = layer.weight.tolist()
    with pytest.raises(RuntimeError, match=r"unexpected_keys: \['x'\]; bias has shape \(2,\)"):
        layer.load_state_dict({"weight": td.zeros(3, 2), "bias": td.zeros(2), "x": td.zeros(1)})
    assert layer.weight.tolist() == before
    assert layer.load_state_dict({}, strict=False).missing_keys == ["weight", "bias"]


def test_an_optimizer_resumes_from_its_state_dict():
    def run(steps, weight, optimizer):
        for _ in range(steps):
            optimizer.zero_grad(set_to_none=False)
            weight.sin().sum().backward()
            optimizer.step()
        return weight.tolist()

    first = td.nn.Parameter(wave(td, 4))
    optimizer = td.optim.AdamW([first], lr=0.1)
    run(3, first, optimizer)
    second = copy.deepcopy(first)
    resumed = td.optim.AdamW([second])
    resumed.load_state_dict(pickle.loads(pickle.dumps(optimizer.state_dict())))
    assert run(2, second, resumed) == run(2, first, optimizer)


def test_a_module_prints_its_tree():
    model = td.nn.ModuleDict({"a": td.nn.Sequential(td.nn.Linear(2, 3), td.nn.Dropout(0.25))})
    assert repr(model).splitlines()[1:4] == [
        "  (a): Sequential(",
        "    (0): Linear(in_features=2, out_features=3)",
        "    (1): Dropout(p=0.25, inplace=False)",
    ]


def test_layers_and_initializers_have_pytorchs_spread():
    td.manual_seed(0)
    for fill in ("xavier_uniform_", "xavier_normal_", "kaiming_uniform_", "kaiming_normal_"):
        ours, theirs = (
            getattr(t.nn.init, fill)(t.empty(50, 80, 3)).std().item() for t in (td, torch)
        )
        assert ours == pytest.approx(theirs, rel=0.05)
    assert td.nn.Conv2d(8, 99, 5).weight.abs().max().item() == pytest.approx(200**-0.5, rel=0.01)


def test_dropout_keeps_the_mean_and_its_gradient_has_the_same_mask():
    td.manual_seed(0)
    x, layer = td.ones(20_000, requires_grad=True), td.nn.Dropout(0.25)
    y = layer(x)
    y.sum().backward()
    assert y.unique().tolist() == pytest.approx([0, 4 / 3]) and td.equal(x.grad, y.detach())
    assert y.mean().item() == pytest.approx(1, abs=0.02) and layer.eval()(x) is x


def test_autocast_narrows_products_and_widens_losses():
    def run(t, device_type):
        x, w = wave(t, 4, 8), wave(t, 3, 8).requires_grad_()
        with t.autocast(device_type, t.bfloat16):
            y = t.nn.functional.linear(x, w)
            loss = t.nn.functional.mse_loss(y, y.detach() * 0)
            with t.autocast(device_type, enabled=False):
                exact = x @ w.T
        loss.backward()
        return [dtype_name(z) for z in (y, loss, exact, w.grad, x @ x.T)], w.grad.tolist()

    ours, theirs = run(td, td.get_default_device().type), run(torch, "cpu")
    assert ours[0] == theirs[0]
    np.testing.assert_allclose(ours[1], theirs[1], rtol=2**-6, atol=2**-8)


def attend(t, mask, **options):
    rng = np.random.default_rng(0)
    shapes = [(2, 4, 300, 4), (2, 2, 700, 4), (2, 2, 700, 3)] + ([] if mask is None else [mask])
    inputs = [t.tensor(rng.standard_normal(shape)).requires_grad_() for shape in shapes]
    y = t.nn.functional.scaled_dot_product_attention(*inputs, enable_gqa=True, **options)
    return y, t.autograd.grad(y.sin().sum(), inputs)


@pytest.mark.large
@pytest.mark.parametrize(
    ("mask", "causal"), [(None, True), ((300, 700), False), ((2, 1, 1, 700), False)]
)
def test_attention_in_blocks_agrees_with_pytorch(mask, causal):
    assert_same(attend(td, mask, is_causal=causal), attend(torch, mask, is_causal=causal))


@pytest.mark.large
def test_attention_drops_the_same_weights_in_its_backward_pass():
    q, k = td.randn(1500, 4, dtype=td.float64), td.randn(1500, 4, dtype=td.float64)
    v = td.randn(1500, 1, dtype=td.float64, requires_grad=True)
    y = td.nn.functional.scaled_dot_product_attention(q, k, v, dropout_p=0.5)
    y.sum().backward()
    assert (v.grad * v).sum().item() == pytest.approx(y.sum().item(), rel=1e-9)


@pytest.mark.large
def test_attention_never_holds_all_its_scores(session):
    length = 16384 if td.get_default_device().type == "cuda" else 4096
    q = td.randn(4, length, 8, requires_grad=True)
    td.nn.functional.scaled_dot_product_attention(q, q, q, is_causal=True).sum().backward()
    td.synchronize()
    assert (
        max(device.peak_bytes for device in session._client.usage().devices) < length**2 * 4 * 4 / 2
    )


def test_max_pooling_passes_nan_on_as_pytorch_does():
    values = [[[1, np.nan, np.nan, 2, -np.inf, -np.inf]]]
    ours, theirs = (
        t.nn.functional.max_pool1d(t.tensor(values), 3, 2, 1, ceil_mode=True, return_indices=True)
        for t in (td, torch)
    )
    assert_same(ours, theirs)


def test_a_learning_rate_that_was_read_keeps_its_value():
    group = td.optim.SGD([td.ones(1)], lr=1.0).param_groups[0]
    base = group["lr"]
    for _ in range(3):
        group["lr"] = base / 2
    group["lr"] *= 0.5
    assert (base.item(), group["lr"].item()) == (1, 0.25)


def test_loading_a_fresh_state_restarts_a_jitted_step():
    weight = td.zeros(1, requires_grad=True)
    weight.grad = td.ones(1)
    optimizer = td.optim.SGD([weight], lr=1.0, momentum=0.5)
    fresh, step = optimizer.state_dict(), td.jit(optimizer.step)
    for _ in range(2):
        for _ in range(3):
            step()
        optimizer.load_state_dict(fresh)
    assert weight.item() == -2 * (1 + 1.5 + 1.75)


def test_settings_that_would_be_ignored_are_refused():
    with pytest.raises(ValueError, match="no amsgrad"):
        td.optim.Adam([{"params": [td.ones(1)], "amsgrad": True}])


def test_same_padding_takes_one_dilation_for_all_dimensions():
    y = td.nn.functional.conv2d(td.ones(1, 1, 7, 8), td.ones(1, 1, 3, 2), None, 1, "same", (3,))
    assert y.shape == (1, 1, 7, 8)


def test_autocast_promotes_mixed_operands():
    x = td.ones(3)
    with td.autocast(x.device.type, td.bfloat16):
        assert x.dot(x.bfloat16()).dtype == td.float32
        assert x.bfloat16().dot(x.bfloat16()).dtype == td.bfloat16
