"""Corners of PyTorch's behaviour where a device can be wrong without an error."""

import copy
import io
import pickle
import threading

import pytest
import torch
from support.torch_device import on_both
from torch.autograd import forward_ad
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

nn, F = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def draw(device, *shape, **options):
    return torch.randn(shape, **options).to(device)


def compiled(function, device):
    torch._dynamo.reset()
    return function if device == "cpu" else torch.compile(function, backend="tensord")


def fused_optimizers_on_strided_weights(device):
    """The reference is not fused, as the CPU's fused kernels take every weight to be dense."""
    bases = []
    for optimizer_class, options in [
        (torch.optim.AdamW, {"amsgrad": True}),
        (torch.optim.Adam, {"weight_decay": 0.1}),
        (torch.optim.SGD, {"momentum": 0.9}),
    ]:
        bases.append(draw(device, 4, 6))
        weight = nn.Parameter(bases[-1][1:, ::2].t())
        optimizer = optimizer_class([weight], lr=0.05, fused=device != "cpu", **options)
        for _ in range(3):
            weight.grad = weight.detach().sin()
            optimizer.step()
    return bases


def a_fused_optimizer_with_thousands_of_weights(device):
    weights = [nn.Parameter(x) for x in draw(device, 1100, 2).clone().unbind()]
    for weight in weights:
        weight.grad = weight.detach() * 3
    torch.optim.SGD(weights, lr=0.1, fused=True).step()
    return torch.stack(weights)


def a_loss_scaler_steps_and_skips(device):
    found = []
    for fused in (False, True):
        weight = nn.Parameter(draw(device, 3))
        optimizer = torch.optim.Adam([weight], lr=0.25, fused=fused)
        scaler = torch.amp.GradScaler(device, init_scale=8.0, growth_interval=2)
        for factor in (1.0, torch.inf, 2.0, 3.0):
            optimizer.zero_grad()
            scaler.scale((weight * factor).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            found += weight.clone(), scaler.get_scale()
    return found


def small_gradients_move_a_half_weight(device):
    weight = nn.Parameter(torch.zeros(1, dtype=torch.float16, device=device))
    optimizer = torch.optim.Adam([weight], lr=2e-5, eps=1e-4)
    for _ in range(20):
        weight.grad = torch.full_like(weight, 2e-4)
        optimizer.step()
    return (weight.float() * 4096).round(decimals=1)


def half_sums_do_not_overflow_on_the_way(device):
    """The CPU's own 16-bit loss does, and it has no such `pdist`, so those references are wider."""
    scores = torch.tensor([[0.0, 10.0]], device=device).repeat(8192, 1)
    scores = scores if device == "cpu" else scores.half()
    q = torch.full((1, 2, 4), 150.0, dtype=torch.float16, device=device)
    junk = torch.full((1, 1, 1), torch.nan, dtype=torch.float16, device=device)
    return (
        F.cross_entropy(scores, scores.new_zeros(8192, dtype=torch.int64)).half(),
        torch.baddbmm(junk, q, q.mT, beta=0, alpha=0.125),
        torch.addcmul(q, q * 4, q, value=0.125),
        F.pdist(torch.cat([q[0] * 4, q[0] * 0]).to(scores.dtype)).half(),
    )


def out_gives_its_dtype_to_a_sum(device):
    x = torch.full((2, 4), 30000.0, dtype=torch.float16, device=device)
    total, running = torch.empty(2, device=device), torch.empty(0, device=device)
    with pytest.raises(RuntimeError, match="can't be cast"):
        torch.add(total, 1, out=total.long())
    return torch.sum(x, 1, out=total), torch.cumsum(x, 1, out=running)


def transforms_see_through_attention_and_recurrence(device):
    q, k, v = (draw(device, 2, 3, 4) for _ in range(3))
    gru = nn.GRU(4, 2).to(device)

    def function(x):
        return gru(F.scaled_dot_product_attention(x, k, v))[0]

    with sdpa_kernel(SDPBackend.MATH):
        with forward_ad.dual_level():
            tangent = forward_ad.unpack_dual(function(forward_ad.make_dual(q, v))).tangent
        return (
            tangent,
            torch.func.jvp(function, (q,), (v,)),
            torch.func.grad(lambda x: function(x).square().sum())(q),
        )


def recurrent_layers_of_every_form(device):
    found, x = [], draw(device, 3, 5, 4, dtype=torch.float64).requires_grad_()
    for layer in (
        nn.LSTM(4, 3, 2, bidirectional=True, batch_first=True),
        nn.LSTM(4, 3, proj_size=2),
        nn.LSTM(4, 3),
        nn.GRU(4, 3, 2, bias=False),
    ):
        output, state = layer.double().to(device)(x)
        loss = output.mul_(2).sin().sum() + state[-1].cos().sum()
        slopes = torch.autograd.grad(loss, [x, *layer.parameters()], retain_graph=True)
        (slope,) = torch.autograd.grad(loss, x, create_graph=True)
        found += (
            output,
            state,
            slopes,
            torch.autograd.grad(slope.square().sum(), layer.weight_hh_l0),
        )
    packed = nn.utils.rnn.pack_padded_sequence(x, [3, 3, 2, 1, 1])
    return found, layer(packed)[0].data


def an_encoder_adds_a_float_mask_in_inference(device):
    """The reference is in training mode, as the CPU's fast path takes any mask for a boolean."""
    layer = nn.TransformerEncoderLayer(4, 2, 8, 0.0, batch_first=True).to(device)
    encoder = nn.TransformerEncoder(layer, 1, mask_check=False).eval()
    x, distance = draw(device, 2, 3, 4), -(torch.arange(3.0) - torch.arange(3.0)[:, None]).abs()
    padding = torch.tensor([[0, 0, 1], [0, 0, 0]], device=device).bool()
    with torch.no_grad():
        unchecked = encoder(x, src_key_padding_mask=padding)[~padding]
        return layer.train(device == "cpu")(x, distance.to(device)), unchecked


def writes_through_lazy_signs(device):
    a, b = (draw(device, 2, 2, dtype=torch.complex64) for _ in range(2))
    a.conj().addmm_(b, b.conj())
    b.conj().imag.copy_(a.real)
    return a, b, a.conj().to("cpu"), torch.empty(2, 2, dtype=a.dtype).conj().copy_(a)


def embeddings_renormalize_and_break_ties(device):
    weight, tied = draw(device, 5, 2) * 3, torch.zeros(2, 1, device=device, requires_grad=True)
    words = torch.tensor([[3, 1, 3]], device=device)
    maximum = F.embedding_bag(words.new_tensor([[0, 1, 1]]), tied, mode="max")
    return (
        F.embedding(words, weight, max_norm=1.0),
        weight,
        torch.autograd.grad(maximum.sum(), tied),
    )


def norms_drop_a_dimension_of_one(device):
    x = draw(device, 3, 1).requires_grad_()
    return x.norm(dim=-1), x[:1].norm(), torch.autograd.grad(x.norm(dim=-1).sum(), x)


def factorizations_report_failure_in_info(device):
    batch = torch.tensor([[[4.0, 0.0], [0.0, 9.0]], [[1.0, 2.0], [2.0, 4.0]]], device=device)
    with pytest.raises(torch.linalg.LinAlgError, match="element 1"):
        torch.linalg.inv(batch)
    with pytest.raises(torch.linalg.LinAlgError, match="not positive-definite"):
        torch.linalg.cholesky_ex(batch, check_errors=True)
    forms = torch.linalg.cholesky_ex, torch.linalg.inv_ex, torch.linalg.lu_factor_ex
    return [(form(batch)[0][0], form(batch).info) for form in forms], torch.linalg.solve_ex(
        batch, batch
    ).info


def solvers_and_their_gradients(device):
    a, b = (draw(device, 2, 4, 4, dtype=torch.float64).requires_grad_() for _ in range(2))
    symmetric = (a + a.mT).detach() * (1 - torch.eye(4, device=device))  # It needs blocks of two.
    factors = torch.linalg.ldl_factor(symmetric)
    results = [
        f(x) for x in (a, a.mT) for f in (torch.linalg.det, lambda x: torch.linalg.solve(x, b))
    ]
    gradients = [torch.autograd.grad(y.sum(), a) for y in results]
    return results, gradients, factors, torch.linalg.ldl_solve(*factors, b.detach())


def indices_and_lengths_may_be_on_the_cpu(device):
    x = draw(device, 6, 2, 4).requires_grad_()
    loss = F.ctc_loss(x.log_softmax(2), torch.tensor([1, 2, 2, 3, 1]), [6, 5], (3, 2))
    return x[torch.tensor([0, 2]), torch.tensor(1)], loss, torch.autograd.grad(loss, x)


def a_plan_serves_other_sizes_offsets_and_numbers(device):
    base, found = draw(device, 9, 9, 9), []
    for n, m in [(2, 2), (2, 3), (3, 3), (1, 4), (4, 1), (5, 4), (0, 3), (4, 5)]:
        for x in (
            base[n, :n, :m],
            base[:n, 1 : m + 1, m],
            base[m, :m, :n].T,
            base[0, 0, :m].expand(n, m),
        ):
            joined = torch.cat([x, x[:1], x * n], 0)
            found += joined, (x + m / 2).is_contiguous(), x @ x.T, x.sum(1, True), x.softmax(1)
    return found


def many_tensors_are_stacked(device):
    return torch.stack(draw(device, 5000).unbind()), torch.cat(
        [draw(device, 0), draw(device, 2, 2)]
    )


def checkpoints_inside_compiled_code_draw_again(device):
    def block(x):
        return F.dropout(x * 2, 0.5).square()

    function, agreements = compiled(lambda x: checkpoint(block, x, use_reentrant=False), device), []
    for _ in range(3):
        x = torch.ones(64, device=device, requires_grad=True)
        y = function(x)
        agreements.append(torch.equal(2 * y, torch.autograd.grad(y.sum(), x)[0]))
    return agreements


def compiled_code_suits_each_storage(device):
    bits, add = (
        compiled(lambda x: x.view(torch.int32) + 1, device),
        compiled(lambda a, b: a + 2 * b, device),
    )
    x, y = draw(device, 8), draw(device, 4)
    return bits(x[:4]), bits(y), bits(x[4:]), add(x[:4], x[4:]), add(y, x[4:]), add(x[:4], x[4:])


def lazy_modules_take_their_sizes(device):
    model = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d()).to(device)
    y = model(draw(device, 4, 5))
    return y.shape, model[0].weight.shape, model[0].weight.device == y.device


def a_failing_hook_in_a_new_thread(device):
    y = draw(device, 4).requires_grad_() * 2
    y.register_hook(lambda grad: 1 // 0)
    loss, seed, raised = y.sum(), torch.ones((), device=device), []

    def run():
        with pytest.raises(ZeroDivisionError) as error:
            loss.backward(seed)
        raised.append(error.typename)

    thread = threading.Thread(target=run)
    thread.start(), thread.join()
    return raised


def weight_norm_trains(device):
    layer = nn.utils.parametrizations.weight_norm(nn.Linear(3, 2)).to(device)
    return torch.autograd.grad(layer(draw(device, 4, 3)).sin().sum(), list(layer.parameters()))


def both_formats_and_pickle_keep_views(device):
    x, found = draw(device, 6), []
    for is_zip in (False, True):
        for saved, location in ((x, None), (x.cpu(), device)):
            file = io.BytesIO()
            torch.save([saved, saved[2:]], file, _use_new_zipfile_serialization=is_zip)
            whole, part = torch.load(io.BytesIO(file.getvalue()), location, weights_only=is_zip)
            found += part.zero_().device == x.device, whole
    return found, pickle.loads(pickle.dumps(x[1:])), copy.deepcopy(x[::2])


def storages_resize_with_their_views(device):
    x = torch.arange(4.0, device=device)
    view = x[2:]
    x.resize_(8)[2:] = 7
    storage = x.untyped_storage()
    kept = view.clone()
    storage.resize_(0), storage.resize_(32)
    x.fill_(3)
    return kept, view, storage.nbytes()


@pytest.mark.parametrize(
    "case",
    [
        fused_optimizers_on_strided_weights,
        a_fused_optimizer_with_thousands_of_weights,
        a_loss_scaler_steps_and_skips,
        small_gradients_move_a_half_weight,
        half_sums_do_not_overflow_on_the_way,
        out_gives_its_dtype_to_a_sum,
        transforms_see_through_attention_and_recurrence,
        recurrent_layers_of_every_form,
        an_encoder_adds_a_float_mask_in_inference,
        writes_through_lazy_signs,
        embeddings_renormalize_and_break_ties,
        norms_drop_a_dimension_of_one,
        factorizations_report_failure_in_info,
        solvers_and_their_gradients,
        indices_and_lengths_may_be_on_the_cpu,
        a_plan_serves_other_sizes_offsets_and_numbers,
        many_tensors_are_stacked,
        checkpoints_inside_compiled_code_draw_again,
        compiled_code_suits_each_storage,
        lazy_modules_take_their_sizes,
        a_failing_hook_in_a_new_thread,
        weight_norm_trains,
        pytest.param(both_formats_and_pickle_keep_views, marks=pytest.mark.native),
        pytest.param(storages_resize_with_their_views, marks=pytest.mark.native),
    ],
)
def test_case_gives_the_cpus_results(case):
    on_both(case)


def test_compiled_draws_are_new_each_time_and_follow_the_seed():
    def draws(function):
        torch.manual_seed(3)
        x = torch.ones(32, device="tensord")
        return [function(x).tolist() for _ in range(3)], torch.rand(2, device="tensord").tolist()

    def noisy(x):
        return x * torch.rand_like(x) + torch.rand_like(x)

    first = draws(function := compiled(noisy, "tensord"))
    assert first == draws(function) == draws(noisy)
    assert first[0][0] != first[0][1] != first[0][2]


@pytest.mark.parametrize("shapes", [(0.2, 3.0), (2.0, 2.0), (40.0, 0.7), (300.0, 500.0)])
def test_gamma_and_beta_draws_have_their_means_and_the_gradients_of_those(shapes):
    torch.manual_seed(0)
    a, b = (torch.tensor(x, device="tensord", requires_grad=True) for x in shapes)
    for distribution in (torch.distributions.Gamma(a, b), torch.distributions.Beta(a, b)):
        mean, exact = distribution.rsample((20_000,)).mean(), distribution.mean
        got, want = ([x, *torch.autograd.grad(x, (a, b), retain_graph=True)] for x in (mean, exact))
        torch.testing.assert_close(got, want, rtol=0.05, atol=0)


def test_binomial_draws_have_their_mean_and_variance():
    torch.manual_seed(0)
    counts, p = torch.tensor([5.0, 80.0, 4000.0], device="tensord"), 0.3
    draws = torch.distributions.Binomial(counts, p).sample((20_000,))
    torch.testing.assert_close(draws.mean(0), counts * p, rtol=0.02, atol=0)
    torch.testing.assert_close(draws.var(0), counts * p * (1 - p), rtol=0.05, atol=0)
