"""Unchanged PyTorch code on the `tensord` device, beside the same code on the CPU."""

import copy
import io

import pytest
import torch
from support.torch_device import on_both
from torch._decomp import decomposition_table
from torch.utils.checkpoint import checkpoint

import tensord as td
import tensord.torch
from tensord.torch._compile.program import Program

nn, F = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_an_optimizer_makes_one_pass_over_each_parameter():
    weights = [torch.ones(64, device="tensord", requires_grad=True) for _ in range(60)]
    optimizer = torch.optim.AdamW(weights)
    for weight in weights:
        weight.grad = torch.ones_like(weight)
    for _ in range(2):
        before = td.stats()["kernel_launches"]
        optimizer.step()
    assert td.stats()["kernel_launches"] - before < 4 * len(weights)


def test_every_core_op_has_a_kernel_or_a_decomposition():
    def is_covered(op):
        keys = "PrivateUse1", "CompositeImplicitAutograd", "CompositeExplicitAutograd"
        has = torch._C._dispatch_has_kernel_for_dispatch_key
        is_copy = op is torch.ops.aten.copy.default  # PyTorch makes it of `copy_`.
        return op in decomposition_table or is_copy or any(has(op.name(), key) for key in keys)

    packets = [getattr(torch.ops.aten, name) for name in dir(torch.ops.aten)]
    ops = [getattr(p, o) for p in packets if hasattr(p, "overloads") for o in p.overloads()]
    core = [op for op in ops if torch.Tag.core in op.tags and not op._schema.is_mutable]
    assert len(core) > 150
    assert [
        str(op) for op in core if torch._C._dispatch_has_kernel(op.name()) and not is_covered(op)
    ] == []


def views_and_writes(device):
    x = torch.arange(24.0).reshape(2, 3, 4).to(device)
    row, bits = x[1].t_(), x.view(torch.int32)
    row[1:].mul_(2)
    x[0, [0, 2]] = torch.tensor(-1.0)
    x[x > 40] += 0.5
    y = torch.empty(0, device=device)
    torch.add(x, 1, out=y)
    y.data = y.data * 2
    return x, row, bits, y.resize_(30)[:24], x.stride(), row.stride(), (x.mT + 1).stride()


def factories(device):
    return (
        torch.arange(2, 9, 3, device=device),
        torch.linspace(0, 1, 5, device=device),
        torch.eye(2, 3, device=device),
        torch.full((2,), 7, device=device),
        torch.randperm(5, device=device).sort().values,
        torch.randint(3, 4, (2,), device=device),
        torch.zeros(0, 2, device=device).sum(0),
        torch.tensor([1, 2], dtype=torch.bfloat16, device=device) / 3,
        torch.ones(300, 1000, device=device).T.to("cpu", non_blocking=True).stride(),
        (torch.arange(300_000).to(device, non_blocking=True) + torch.tensor(2)),
    )


def tied_weights(device):
    model = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5))
    weight = model[1].weight = model[0].weight
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    model.to(device)
    for _ in range(3):
        optimizer.zero_grad()
        F.cross_entropy(
            model(torch.tensor([1, 2]).to(device)), torch.tensor([0, 4]).to(device)
        ).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
    return weight, model[0].weight is weight is model[1].weight, model.cpu()[0].weight is weight


def saving_and_copying(device):
    model = nn.Linear(3, 2).to(device)
    file = io.BytesIO()
    torch.save({"model": model.state_dict(), "row": model.weight.detach()[1]}, file)
    loaded, on_cpu = (
        torch.load(io.BytesIO(file.getvalue()), map_location=to) for to in (None, "cpu")
    )
    loaded["row"].zero_()
    other = copy.deepcopy(model)
    nn.init.ones_(model.bias)
    places = loaded["row"].device == other.bias.device == model.bias.device, on_cpu["row"].device
    return list(loaded["model"].values()), list(on_cpu["model"].values()), other.bias, places


def second_derivatives(device):
    x = torch.randn(2, 2, 5, 6).double().to(device).requires_grad_()
    layers = nn.Sequential(nn.Conv2d(2, 2, 3), nn.LayerNorm(4), nn.GELU()).double().to(device)
    y = layers(x)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        total = F.scaled_dot_product_attention(y, y, y).sum()
    (slope,) = torch.autograd.grad(total, x, create_graph=True)
    return torch.autograd.grad(slope.square().sum(), layers[0].weight)


def inference_mode(device):
    """PyTorch has ops of its own for these layers when they are not trained."""
    layer = (
        nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, norm_first=True).eval().to(device)
    )
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)
    x, padding = (
        torch.randn(2, 5, 8).to(device),
        (torch.arange(5) > torch.tensor([[4], [2]])).to(device),
    )
    encoder.eval().to(device)
    with torch.inference_mode():
        attended = layer.self_attn(x, x, x, key_padding_mask=padding)
        return layer(x), attended, encoder(x, src_key_padding_mask=padding)[:, :3]


def recurrent_layers(device):
    layers, x = [nn.LSTM(3, 4, 2), nn.GRU(3, 4)], torch.randn(5, 2, 3)
    outputs = [layer.to(device)(x.to(device))[0] for layer in layers]
    return outputs, torch.autograd.grad(
        outputs[0].sum() + outputs[1].sum(), [m.weight_hh_l0 for m in layers]
    )


def bags_and_grids(device):
    weight, image, grid = (torch.randn(s).to(device) for s in [(6, 3), (1, 2, 4, 5), (1, 3, 3, 2)])
    words, offsets = (
        torch.tensor([1, 2, 4, 5, 0], device=device),
        torch.tensor([0, 2, 2], device=device),
    )
    bags = [
        F.embedding_bag(words, weight.requires_grad_(), offsets, mode=m)
        for m in ("sum", "mean", "max")
    ]
    return (
        bags,
        torch.autograd.grad(sum(bags).sin().sum(), weight),
        F.grid_sample(image, grid),
        F.fold(F.unfold(image, 2), (4, 5), 2),
        F.pdist(weight.detach()),
    )


@pytest.mark.parametrize(
    "case",
    [
        views_and_writes,
        factories,
        tied_weights,
        saving_and_copying,
        second_derivatives,
        inference_mode,
        recurrent_layers,
        bags_and_grids,
    ],
)
def test_case_gives_the_cpus_results(case):
    on_both(case)


def test_a_seed_repeats_its_draws():
    def draws(seed):
        torch.manual_seed(seed)
        return F.dropout(torch.randn(9, device="tensord")).tolist()

    assert draws(1) == draws(1) != draws(2)


def test_checkpointing_draws_the_same_dropout_again():
    def gradient(run):
        torch.manual_seed(0)
        x = torch.ones(50, device="tensord", requires_grad=True)
        run(lambda x: F.dropout(x).square(), x).sum().backward()
        return x.grad.tolist()

    want = gradient(lambda f, x: f(x))
    for reentrant in (False, True):
        assert gradient(lambda f, x, r=reentrant: checkpoint(f, x, use_reentrant=r)) == want


def test_autocast_narrows_products_and_widens_losses():
    layer, x = nn.Linear(4, 3).to("tensord"), torch.ones(2, 4, device="tensord")
    with torch.autocast("tensord", torch.bfloat16):
        y = layer(x)
        loss = F.cross_entropy(y, torch.tensor([0, 1], device="tensord"))
    loss.backward()
    assert [z.dtype for z in (y, loss, layer.weight.grad)] == [torch.bfloat16, *[torch.float32] * 2]
    torch.testing.assert_close(y.float(), layer(x), atol=0.03, rtol=0.03)


def test_autocast_covers_the_ops_that_it_does_on_cuda():
    def names(key):
        listed = torch._C._dispatch_get_registrations_for_dispatch_key(key)
        return {name for name in listed if name.startswith("aten::") and "cudnn" not in name}

    assert len(names("AutocastCUDA")) > 100
    assert names("AutocastCUDA") - names("AutocastPrivateUse1") == set()
    x = torch.ones(3, device="tensord")
    with torch.autocast("tensord", torch.bfloat16):
        assert x.dot(x.bfloat16()).dtype == torch.float32
        assert x.bfloat16().dot(x.bfloat16()).dtype == torch.bfloat16


def test_random_integers_with_no_end_reach_the_largest():
    drawn = torch.empty(1000, dtype=torch.uint8, device="tensord").random_(250, None)
    assert set(drawn.tolist()) == set(range(250, 256))


def test_an_error_in_a_backward_hook_is_raised():
    x = torch.ones(2, device="tensord", requires_grad=True)
    y = x * 2
    y.register_hook(lambda grad: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        y.sum().backward()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")
def test_a_data_loader_with_workers_feeds_the_device():
    total = torch.zeros((), device="tensord")
    for batch in torch.utils.data.DataLoader(range(20), 4, num_workers=2, pin_memory=True):
        total += batch.to("tensord", non_blocking=True).sum()
    assert total.item() == 190


def test_tensors_print_with_their_device():
    assert (
        repr(torch.tensor([1.5, 2.0], device="tensord"))
        == "tensor([1.5000, 2.0000], device='tensord:0')"
    )
    assert "..." in repr(torch.ones(100, 100, device="tensord"))


def test_mistakes_are_named():
    x = torch.ones(2, 3, device="tensord")
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(2, 3)
    with pytest.raises(RuntimeError, match="same reduction dim"):
        x @ x
    with pytest.raises(RuntimeError, match="there is no tensord:7"):
        x.to("tensord:7")
    with pytest.raises(IndexError, match="index 5 is out of bounds"):
        x[torch.tensor([5])].cpu()


def test_a_missing_op_is_named_and_runs_on_the_client_only_if_allowed():
    def statistics(device):
        x, means = torch.arange(6.0, device=device).view(3, 2), torch.zeros(2, device=device)
        return torch.batch_norm_update_stats(x, means, means + 1, 0.5), means

    with pytest.raises(
        NotImplementedError, match=r"aten\.batch_norm_update.*allow_client_fallback"
    ):
        statistics("tensord")
    tensord.torch.allow_client_fallback()
    try:
        with pytest.warns(UserWarning, match="batch_norm_update_stats.*runs on the client"):
            on_both(statistics)  # The op's schema does not say that it writes to `means`.
    finally:
        tensord.torch.allow_client_fallback(False)


def test_new_shapes_cost_no_round_trip_and_memory_is_freed():
    for n in range(1, 9):
        y = (torch.ones(n, n + 1).to("tensord") @ torch.ones(n + 1, device="tensord")).softmax(0)[
            1:
        ]
    assert td.stats()["round_trips"] == 0
    del y
    assert td.stats()["live_bytes"] == td.stats()["live_handles"] == 0


def test_tensors_pass_to_tensord_and_back_without_a_copy():
    theirs = torch.arange(6.0, device="tensord").view(2, 3)
    ours = tensord.torch.to_tensord(theirs[:, 1:])
    ours.mul_(10)
    tensord.torch.from_tensord(ours.T[1]).add_(1)
    assert theirs.tolist() == [[0, 10, 21], [3, 40, 51]] and td.stats()["live_bytes"] == 24


def test_the_choice_of_devices_is_set_and_shown(daemon):
    default = "cuda:0" if td.cuda.is_available() else "cpu"
    assert torch.tensord.get_device_name().startswith(f"{default} (")
    tensord.torch.set_devices([default, "cpu"])
    try:
        x = torch.ones(2, device="tensord", requires_grad=True)
        y = x.to("tensord:1") * 3
        y.sum().backward()
        assert (str(y.device), x.grad.tolist(), torch.tensord.device_count()) == (
            "tensord:1",
            [3, 3],
            2,
        )
        assert str(tensord.torch.to_tensord(y).device) == "cpu"
        assert torch.tensord.get_device_name(1).endswith(daemon.address)
    finally:
        tensord.torch.set_devices(None)


def test_a_compiled_model_trains_as_two_programs(monkeypatch):
    def train(device):
        layers = nn.Conv1d(5, 5, 1), nn.BatchNorm1d(5), nn.TransformerEncoderLayer(8, 2, 16, 0.0)
        model = nn.Sequential(*layers).to(device)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        run = model if device == "cpu" else torch.compile(model, backend="tensord")
        losses = []
        for batch in (2, 2, 2, 3, 3):
            x = torch.randn(batch, 5, 8).to(device)
            optimizer.zero_grad()
            losses.append(run(x)[..., 0].square().mean())
            losses[-1].backward()
            optimizer.step()
        return losses, list(model.state_dict().values())

    replays, run = [], Program.run
    monkeypatch.setattr(Program, "run", lambda *a: replays.append(1) or run(*a))
    on_both(train)
    assert len(replays) == 2 * 4  # A graph's first run for fixed sizes goes op by op.
