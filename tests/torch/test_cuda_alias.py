"""Code for CUDA under `tensorctl run`. Each row of the table of patches has a test of its name."""

import copy
import importlib.util
import io
import pickle
import sys
import zipfile

import pytest
import torch
from torch import nn

import tensord as td
import tensord.torch
from tensord._transport import sessions
from tensord.torch import _commands
from tensord.torch._cuda import patches

pytestmark = pytest.mark.alias
FIRST = torch.device("cuda", 0)
SPELLINGS = ["cuda", "cuda:0", torch.device("cuda"), FIRST, 0]


def in_daemon(x):
    return x.device == FIRST and tensord.torch.to_tensord(x.detach()).shape == x.shape


def test_each_row_has_a_test():
    assert [row for row in patches.TABLE if f"test_{row}" not in globals()] == []


def test_a_class_stays_a_class():
    """Libraries name them in annotations, and PyTorch in `isinstance`."""
    patched = [patch for row in patches.TABLE.values() for patch in row]
    for patch in (each for each in patched if each.owner in ("torch", "torch.cuda")):
        for name in (each for each in patch.names.split() if each[0].isupper()):
            assert isinstance(getattr(sys.modules[patch.owner], name), type), name


@pytest.mark.parametrize("device", SPELLINGS, ids=str)
def test_factories(device):
    host = torch.ones(3)
    made = [
        torch.ones(3, device=device),
        torch.tensor([1.0, 1, 1], device=device),
        torch.as_tensor(host, device=device),
        torch.full_like(host, 1, device=device),
        torch.normal(1, 0, (3,), device=device),
        torch.fft.fftfreq(3, device=device) * 0 + 1,
        host.new_ones(3, device=device),
        nn.LayerNorm(3, device=device).weight,
    ]
    assert [(in_daemon(x), x.tolist()) for x in made] == [(True, [1, 1, 1])] * len(made)


def test_every_op_with_a_device_is_among_the_factories():
    def takes_device(name):
        packet = getattr(torch.ops.aten, name, None)
        schemas = [getattr(packet, x)._schema for x in getattr(packet, "overloads", list)()]
        return any(argument.name == "device" for x in schemas for argument in x.arguments)

    functions = [x for x in dir(torch._C._VariableFunctions) if x[0] != "_" and hasattr(torch, x)]
    missing = {x for x in functions if takes_device(x)} - set(patches._FACTORIES.split())
    assert {x for x in missing if "sparse" not in x} <= {"empty_quantized", "from_file"}


def test_torchscript_still_knows_the_factories():
    def scripted(x):
        return x + torch.arange(2, device=x.device)

    assert torch.jit._script.script(scripted)(torch.ones(2).cuda()).tolist() == [1, 2]


def test_default_device():
    with torch.device("cuda"):
        assert in_daemon(torch.zeros(2)) and in_daemon(nn.Linear(2, 2).bias)
        assert torch.get_default_device() == FIRST
    torch.set_default_device("cuda")
    try:
        assert in_daemon(torch.compile(lambda: torch.zeros(2) + 1)())
    finally:
        torch.set_default_device(None)
    assert torch.zeros(2).is_cpu


@pytest.mark.parametrize("device", SPELLINGS, ids=str)
def test_moves(device):
    x = torch.arange(3.0)
    moved = [x.to(device), x.to(device=device), x.to(device, torch.half), x.cuda(device), x.cuda()]
    assert all(in_daemon(y) and y.tolist() == [0, 1, 2] for y in moved)
    assert moved[0].cuda() is moved[0]
    assert in_daemon(nn.Linear(1, 1).to(device).weight) and in_daemon(nn.Linear(1, 1).cuda().weight)
    for lazy in (nn.LazyLinear(2).to(device), nn.LazyLinear(2).cuda()):
        assert in_daemon(lazy(moved[0]))


def test_placement():
    class Tagged(torch.Tensor):
        @property
        def device(self):
            return super().device

    x = torch.ones(2, device="cuda")
    for each in (x, nn.Parameter(x), x.as_subclass(Tagged)):
        assert each.is_cuda and str(each.device) == "cuda:0"
        assert each.cumprod(0).flip(0).cpu().tolist() == [1, 1]
    assert not x.cpu().is_cuda and x.cpu().device == torch.device("cpu")
    assert in_daemon(copy.deepcopy(x))
    # PyTorch must not take it for a tensor that cuDNN can read.
    assert in_daemon(nn.LSTM(2, 2).cuda()(x[None])[0])
    assert not hasattr(x, "__cuda_array_interface__")


def test_legacy_types():
    made = [torch.cuda.LongTensor([1, 2]), torch.tensor([1.5, 2]).type(torch.cuda.LongTensor)]
    made.append(torch.tensor([1.5, 2]).type(made[0].type()))
    assert all(in_daemon(x) and x.tolist() == [1, 2] for x in made)
    assert made[0].type() == "torch.cuda.LongTensor" and isinstance(made[0], torch.cuda.LongTensor)
    assert torch.cuda.FloatTensor(2, 3).shape == (2, 3) and made[0].type(torch.half).is_cuda


def test_availability(monkeypatch):
    assert torch.cuda.is_available() and torch.backends.cuda.is_built() and torch.version.cuda
    assert not torch.backends.mps.is_available() and not torch.xpu.is_available()
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    with torch.backends.cudnn.flags(deterministic=True):
        assert in_daemon(nn.Conv1d(1, 1, 1).cuda()(torch.ones(1, 1, 1).cuda()))
    choose = torch.compile(
        lambda x: x.to("cuda" if torch.cuda.is_available() else "cpu") + 1, fullgraph=True
    )
    assert in_daemon(choose(torch.ones(1)))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not torch.cuda.is_available()


def test_devices():
    tensord.torch.set_devices(["cpu", "cpu"])
    try:
        assert torch.cuda.device_count() == 2
        with torch.cuda.device("cuda:1"):
            second = torch.ones(1).cuda()
        with torch.cuda.device_of(second):
            assert (torch.cuda.current_device(), str(second.device)) == (1, "cuda:1")
        torch.cuda.synchronize(FIRST)
        assert torch.cuda.current_device() == 0
    finally:
        tensord.torch.set_devices(None)


def test_properties():
    found = torch.cuda.get_device_properties(0)
    assert found.name == torch.cuda.get_device_name() == sessions.current().devices["cpu"]
    assert found.total_memory > 0 and torch.cuda.get_device_capability() >= (8, 0)


def test_accelerator():
    assert torch.accelerator.current_accelerator() == torch.device("cuda")
    x = torch.ones(1000, device="cuda")
    torch.accelerator.synchronize(x.device)
    assert torch.accelerator.memory_allocated(x.device) == x.nbytes


def test_memory():
    x = torch.ones(1000, device="cuda")
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    free, total = torch.cuda.mem_get_info("cuda:0")
    assert torch.cuda.memory_allocated() == torch.cuda.memory.memory_allocated() == x.nbytes
    assert total - free == x.nbytes


def test_streams():
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    with torch.cuda.stream(side := torch.cuda.Stream()), torch.cuda.nvtx.range("sum"):
        total = torch.ones(10**5, device="cuda").sum()
    torch.cuda.current_stream().wait_stream(side)
    end.record()
    end.synchronize()
    assert start.elapsed_time(end) > 0 and total.item() == 10**5
    assert isinstance(side, torch.Stream)


@pytest.mark.native
def test_pytorchs_own_events_take_cuda():
    event = torch.Event(device=FIRST)
    event.record(torch.Stream("cuda"))
    event.synchronize()
    assert event.query() and isinstance(event, torch.Event)


def test_random_state():
    torch.cuda.manual_seed(1)
    state, first = torch.cuda.random.get_rng_state(), torch.rand(4, device="cuda").tolist()
    torch.cuda.set_rng_state(state)
    with torch.random.fork_rng([0], device_type="cuda"):
        assert torch.rand(4, device="cuda").tolist() == first
    with torch.random.fork_rng([0]):
        assert torch.rand(4, device="cuda").tolist() == first
    assert torch.rand(4, device="cuda").tolist() == first
    assert torch.cuda.default_generators[0].initial_seed() == 1


@pytest.mark.native
def test_generators():
    def draw(generator):
        return torch.randn(4, generator=generator, device=generator.device).tolist()

    made = [torch.Generator("cuda").manual_seed(3), torch.Generator(device=FIRST).manual_seed(3)]
    assert made[0].device.type == "cuda" and draw(made[0]) == draw(made[1])
    assert isinstance(torch.default_generator, torch.Generator)
    host = torch.Generator().manual_seed(3)
    assert draw(pickle.loads(pickle.dumps(host))) == draw(host)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_autocast():
    class Widened(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
        def forward(context, x):
            return x @ x

    x = torch.eye(2, device="cuda")
    for scope, dtype in [
        (torch.autocast("cuda"), torch.float16),
        (torch.autocast(device_type=x.device.type, dtype=torch.bfloat16), torch.bfloat16),
        (torch.cuda.amp.autocast(), torch.float16),
    ]:
        with scope:
            assert (x @ x).dtype == torch.get_autocast_dtype("cuda") == dtype
            assert torch.is_autocast_enabled() and torch.is_autocast_enabled("cuda")
            assert Widened.apply(x.half()).dtype == torch.float32
    assert not torch.is_autocast_enabled()


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("module", [torch.amp, torch.cuda.amp], ids=lambda x: x.__name__)
def test_grad_scaler(module):
    weight = torch.ones(1, device="cuda", requires_grad=True)
    optimizer, scaler = torch.optim.SGD([weight], lr=1), module.GradScaler(init_scale=4.0)
    for factor in (torch.inf, 0.25):
        optimizer.zero_grad()
        scaler.scale((weight * factor).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert (weight.item(), scaler.get_scale()) == (0.75, 2)


def test_checkpoints():
    def saved(value):
        torch.save(value, file := io.BytesIO())
        return io.BytesIO(file.getvalue())

    x = torch.arange(3.0)
    for place in ("cuda", FIRST, {"cpu": "cuda:0"}, lambda storage, _: storage.cuda(0)):
        assert in_daemon(loaded := torch.load(saved(x), place)) and loaded.tolist() == [0, 1, 2]
    assert in_daemon(torch.load(saved(x.cuda())))
    assert torch.load(saved(x.cuda()), "cpu").tolist() == [0, 1, 2]
    pickled = zipfile.ZipFile(saved(x.cuda())).read("archive/data.pkl")
    assert b"cuda:0" in pickled and b"tensord" not in pickled


def test_compile():
    def layer(x):
        with torch.autocast("cuda", torch.bfloat16):
            product = x @ torch.eye(2, device="cuda")
        return product + torch.ones(2, device=x.device).to("cuda") + torch.zeros(2).cuda()

    x = torch.ones(2, 2, device="cuda")
    compiled = torch.compile(layer, mode="reduce-overhead", fullgraph=True)
    assert [compiled(x).tolist() for _ in range(2)] == [[[2, 2], [2, 2]]] * 2
    filled = torch.compile(
        lambda x: (
            torch.full((2,), x.sum(), device="cuda") + torch.tensor(x.shape[0], device=x.device)
        ),
        dynamic=True,
        fullgraph=True,
    )
    assert filled(x).tolist() == [6, 6]
    model = nn.Linear(2, 2).cuda()
    want = model(x)
    model = torch.compile(model)
    before = td.stats()["program_replays"]
    for _ in range(4):
        torch.testing.assert_close(model(x), want)
    assert td.stats()["program_replays"] > before


def test_profiler():
    kinds = torch.profiler.ProfilerActivity
    with torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA]) as profile:
        torch.ones(1000, device="cuda").cumsum(0).sum().item()
    assert sum(event.self_device_time_total for event in profile.key_averages()) > 0


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("source", ["cpu", "cuda"])
def test_data_parallel(count, source):
    model, x = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3).eval()), torch.randn(5, 3)
    tensord.torch.set_devices(["cpu"] * count)
    try:
        parallel, seen = nn.DataParallel(copy.deepcopy(model)).cuda(), set()
        parallel.module.register_forward_pre_hook(lambda _, args: seen.add(str(args[0].device)))
        for each, inputs in ((model, x), (parallel, x.to(source))):
            each(inputs).square().sum().backward()
        assert seen == {f"cuda:{index}" for index in range(count)}
        for got, want in zip(parallel.parameters(), model.parameters(), strict=True):
            torch.testing.assert_close(got.grad.cpu(), want.grad)
    finally:
        tensord.torch.set_devices(None)


def test_tf32(monkeypatch):
    sent, call = [], _commands.call
    monkeypatch.setattr(_commands, "call", lambda *args: sent.append(args[2]) or call(*args))
    torch.backends.cuda.matmul.allow_tf32 = True
    torch.set_float32_matmul_precision("highest")
    torch.cuda.synchronize()
    assert sent == ["high", "highest"]


def test_gpu_packages(tmp_path, monkeypatch):
    for folder, name in [("site-packages", "flash_attn"), ("project", "apex")]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{name}.py").write_text("loaded = True")
        monkeypatch.syspath_prepend(tmp_path / folder)
    assert importlib.util.find_spec("flash_attn") is importlib.util.find_spec("triton") is None
    with pytest.raises(ImportError, match="flash_attn needs a GPU in this process"):
        importlib.import_module("flash_attn")
    assert importlib.import_module("apex").loaded
    del sys.modules["apex"]


def test_hub_kernels():
    kernels = pytest.importorskip("kernels", reason="it is only beside the newest PyTorch")
    with pytest.raises(RuntimeError, match="a kernel from the hub needs a GPU"):
        kernels.get_kernel("kernels-community/activation")
    model = nn.Linear(1, 1).cuda()
    assert kernels.kernelize(model, mode=kernels.Mode.INFERENCE) is model


def test_distributed(monkeypatch):
    from torch import distributed as dist

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    alone = {"store": dist.HashStore(), "rank": 0, "world_size": 1}
    dist.init_process_group("nccl", device_id=torch.device("cuda:0"), **alone)
    try:
        assert dist.is_nccl_available() and dist.get_backend() == "nccl"
        mesh = dist.init_device_mesh("cuda", (1,))
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1).cuda(), [0])
        model(torch.ones(3, 2, device="cuda")).sum().backward()
        dist.all_reduce(model.module.bias.grad, dist.ReduceOp.AVG, mesh.get_group())
        assert model.module.bias.grad.tolist() == [3]
    finally:
        dist.destroy_process_group()


def test_gpu_code():
    with pytest.raises(RuntimeError, match="a CUDA graph needs a GPU"):
        torch.cuda.CUDAGraph()
    with pytest.raises(RuntimeError, match="this call needs a GPU"):
        torch.cuda.current_blas_handle()


def test_a_triton_kernel_is_refused_by_name():
    triton = pytest.importorskip("triton", reason="it comes only with CUDA builds of PyTorch")

    @triton.jit
    def fill(pointer):
        pass

    with pytest.raises(RuntimeError, match="a Triton kernel needs a GPU"):
        fill[(1,)](torch.ones(1, device="cuda"))
