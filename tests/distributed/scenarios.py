"""What each rank runs, as a program for CUDA: `scenarios.py FOLDER NAME...`.

A scenario compares the ranks' results with mathematics, or with one process on the CPU.
"""

import contextlib
import copy
import datetime
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

RANK, SIZE = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
STEPS = 4


def of_rank(rank, *shape, dtype=torch.float32):
    return (torch.arange(torch.Size(shape).numel()).view(shape) % 5 + rank + 1).to(dtype)


def of_all(*shape, **options):
    return torch.stack([of_rank(rank, *shape, **options) for rank in range(SIZE)])


def check(got, want):
    assert_close(got.cpu(), want)


def reductions(folder):
    kinds = dist.ReduceOp
    for op, reduce in [
        (kinds.SUM, torch.sum),
        (kinds.AVG, torch.mean),
        (kinds.PRODUCT, torch.prod),
        (kinds.MAX, torch.amax),
        (kinds.MIN, torch.amin),
    ]:
        x = of_rank(RANK, 3, 4).cuda().T
        dist.all_reduce(x, op, async_op=True).wait()
        check(x, reduce(of_all(3, 4), 0).T)
        part = torch.empty(3, device="cuda")
        dist.reduce_scatter_tensor(part, of_rank(RANK, 3 * SIZE).cuda(), op)
        check(part, reduce(of_all(3 * SIZE), 0).chunk(SIZE)[RANK])
    for dtype in (torch.bfloat16, torch.int64, torch.complex64, torch.bool):
        for shape in ((), (0,), (5,)):
            x = of_rank(RANK, *shape, dtype=dtype).cuda()
            dist.all_reduce(x)
            check(x, of_all(*shape, dtype=dtype).sum(0).to(dtype))
    x = of_rank(RANK, 3).cuda()
    dist.reduce(x, SIZE - 1)
    check(x, of_all(3).sum(0) if RANK == SIZE - 1 else of_rank(RANK, 3))
    own = torch.empty(RANK + 1, device="cuda")
    dist.reduce_scatter(own, [of_rank(RANK, rank + 1).cuda() for rank in range(SIZE)])
    check(own, of_all(RANK + 1).sum(0))
    on_cpu = of_rank(RANK, 3)
    dist.all_reduce(on_cpu)
    assert_close(on_cpu, of_all(3).sum(0))


def movements(folder):
    own, last = of_rank(RANK, 2, 3).cuda(), SIZE - 1
    x = own.clone()
    dist.broadcast(x, last)
    check(x, of_rank(last, 2, 3))
    whole = torch.zeros(SIZE, 2, 3, device="cuda")
    whole[RANK] = own
    dist.all_gather_into_tensor(whole, whole[RANK : RANK + 1])
    check(whole, of_all(2, 3))
    for length in (lambda rank: 2, lambda rank: rank):
        parts = [torch.empty(length(rank), device="cuda") for rank in range(SIZE)]
        dist.all_gather(parts, of_rank(RANK, length(RANK)).cuda())
        check(torch.cat(parts), torch.cat([of_rank(rank, length(rank)) for rank in range(SIZE)]))
    parts = [torch.empty_like(own) for _ in range(SIZE)] if RANK == 0 else None
    dist.gather(own, parts)
    dist.scatter(x, parts and parts[::-1])
    check(x, of_rank(last - RANK, 2, 3))
    received = torch.empty(SIZE, 3, device="cuda")
    dist.all_to_all_single(received, of_rank(RANK, SIZE, 3).cuda())
    check(received, of_all(SIZE, 3)[:, RANK])
    objects = [None] * SIZE
    dist.all_gather_object(objects, {"rank": RANK})
    assert objects == [{"rank": rank} for rank in range(SIZE)]
    dist.barrier(device_ids=[torch.cuda.current_device()])


def messages(folder):
    after, before = (RANK + 1) % SIZE, (RANK - 1) % SIZE
    own, got = of_rank(RANK, 7).cuda(), torch.empty(7, device="cuda")
    ring = [dist.P2POp(dist.isend, own, after), dist.P2POp(dist.irecv, got, before)]
    for work in dist.batch_isend_irecv(ring):
        work.wait()
    check(got, of_rank(before, 7))
    if RANK == 0:
        dist.send(own * 2, 1)
    elif RANK == 1:
        work = dist.irecv(got, 0)
        while not work.is_completed():
            pass
        check(got, of_rank(0, 7) * 2)


def subgroups(folder):
    groups = [dist.new_group([rank]) for rank in range(SIZE)]
    for group, total in [
        (groups[RANK], of_rank(RANK, 3)),
        (dist.new_group(backend="nccl"), of_all(3).sum(0)),
        (dist.new_group(backend="cpu:gloo,cuda:nccl"), of_all(3).sum(0)),
    ]:
        x = of_rank(RANK, 3).cuda()
        dist.all_reduce(x, group=group)
        check(x, total)
        dist.destroy_process_group(group)


def gloo(folder):
    from tensord.torch._distributed import relay

    relay.PIECE_BYTES, before = 64, relay.PIECE_BYTES
    group, own = dist.new_group(backend="gloo"), of_rank(RANK, 25 * SIZE).cuda()
    whole, part, swapped = own.new_empty(25 * SIZE**2), own.new_empty(25), torch.empty_like(own)
    dist.all_gather_into_tensor(whole, own, group)
    dist.reduce_scatter_tensor(part, own, group=group)
    dist.all_to_all_single(swapped, own, group=group)
    dist.broadcast(own, 0, group)
    every = of_all(25 * SIZE)
    check(whole, every.flatten())
    check(part, every.sum(0).chunk(SIZE)[RANK])
    check(swapped, every.chunk(SIZE, 1)[RANK].flatten())
    check(own, every[0])
    relay.PIECE_BYTES = before


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.up, self.down, self.spare = nn.Linear(6, 16), nn.Linear(16, 4), nn.Linear(6, 4)

    def forward(self, x, uses_spare=True):
        y = self.down(self.up(x).tanh())
        return y + self.spare(x) if uses_spare else y


def batch(step):
    return torch.randn(4 * SIZE, 6, generator=torch.Generator().manual_seed(step))


def adam(model):
    return torch.optim.AdamW(model.parameters(), lr=0.05)


def losses(model, optimizer, steps, share, accumulating=None, skips_spare=False):
    """Each step has two batches, whose gradients add up."""
    seen = []
    for step in steps:
        optimizer.zero_grad()
        for half in range(2):
            with accumulating() if accumulating and half == 0 else contextlib.nullcontext():
                x = share(batch(2 * step + half))
                loss = (model(x, not (skips_spare and step % 2)) - x[:, :4]).square().mean()
                loss.backward()
            seen.append(loss.detach())
        optimizer.step()
    return torch.stack(seen)


def alone(steps=STEPS, **options):
    model = Net()
    return losses(model, adam(model), range(steps), lambda x: x, **options)


def own_rows(x):
    return x.chunk(SIZE)[RANK].cuda()


def check_mean(got, want):
    dist.all_reduce(got, dist.ReduceOp.AVG)
    assert_close(got.cpu(), want, rtol=1e-4, atol=1e-5)


def ddp(folder):
    index = torch.cuda.current_device()
    for options in ({"find_unused_parameters": True}, {"gradient_as_bucket_view": True}):
        model = DistributedDataParallel(Net().cuda(), [index], **options)
        skips = "find_unused_parameters" in options
        got = losses(model, adam(model), range(STEPS), own_rows, model.no_sync, skips)
        check_mean(got, alone(skips_spare=skips))
    compiled = torch.compile(DistributedDataParallel(Net().cuda()))
    check_mean(losses(compiled, adam(compiled), range(STEPS), own_rows), alone())


def sync_batch_norm(folder):
    def run(norm, x):
        x.requires_grad_()
        (y := norm(x * 2 + 1)).sin().sum().backward()
        return y.detach(), x.grad, norm.running_mean, norm.running_var, norm.weight.grad

    *rows, mean, variance, gradient = run(nn.BatchNorm1d(3), batch(0).view(-1, 3, 2))
    got = run(nn.SyncBatchNorm(3).cuda(), own_rows(batch(0)).view(-1, 3, 2))
    dist.all_reduce(got[-1])
    want = *(each.chunk(SIZE)[RANK] for each in rows), mean, variance, gradient
    assert_close(got, want, check_device=False, rtol=1e-4, atol=1e-5)


def fsdp(folder):
    import torch.distributed.checkpoint as checkpoint
    from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
    from torch.distributed.fsdp import fully_shard

    def sharded():
        model = Net()
        for module in (model.up, model.down, model):
            fully_shard(module)
        return model, adam(model)

    def state_of(*parts):
        return dict(zip(("model", "optimizer"), get_state_dict(*parts)))

    first, second = sharded(), sharded()
    assert first[0].up.weight.to_local().shape == (16 // SIZE, 6)
    got = losses(*first, range(STEPS), own_rows)
    checkpoint.save(state_of(*first), checkpoint_id=folder / "sharded")
    checkpoint.load(state := state_of(*second), checkpoint_id=folder / "sharded")
    set_state_dict(*second, model_state_dict=state["model"], optim_state_dict=state["optimizer"])
    got = torch.cat([got, losses(*second, range(STEPS, 2 * STEPS), own_rows)])
    check_mean(got, alone(2 * STEPS))


def tensor_parallel(folder):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor.parallel import (
        ColwiseParallel,
        RowwiseParallel,
        parallelize_module,
    )

    plan = {"up": ColwiseParallel(), "down": RowwiseParallel()}
    mesh = init_device_mesh("cuda", (1, SIZE), mesh_dim_names=("data", "tensor"))
    model = parallelize_module(Net().cuda(), mesh["tensor"], plan)
    assert model.down.weight.to_local().shape == (4, 16 // SIZE)
    check_mean(losses(model, adam(model), range(STEPS), torch.Tensor.cuda), alone())
    drawn = nn.init.normal_(model.up.weight).full_tensor()
    assert drawn.unique().numel() == drawn.numel()


def trainer(folder):
    import transformers as hf

    torch.manual_seed(0)
    config = hf.LlamaConfig(
        vocab_size=50,
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=1,
        num_attention_heads=4,
    )
    model, tokens = hf.LlamaForCausalLM(config), torch.arange(2 * SIZE * 9).view(-1, 9) * 7 % 47
    reference, want = copy.deepcopy(model), []
    optimizer = torch.optim.AdamW(reference.parameters(), lr=0.01, weight_decay=0)
    for _ in range(STEPS):
        (loss := reference(tokens, labels=tokens).loss).backward()
        nn.utils.clip_grad_norm_(reference.parameters(), 1)
        optimizer.step(), optimizer.zero_grad(), want.append(loss.item())
    options = {"per_device_train_batch_size": 2, "learning_rate": 0.01, "max_steps": STEPS}
    options |= {"lr_scheduler_type": "constant", "logging_steps": 1, "disable_tqdm": True}
    arguments = hf.TrainingArguments(folder / "trainer", report_to=[], **options)
    examples = [{"input_ids": row, "labels": row} for row in tokens]
    (run := hf.Trainer(model, arguments, train_dataset=examples)).train()
    assert model.device == torch.device("cuda", RANK) and arguments.world_size == SIZE
    got = [entry["loss"] for entry in run.state.log_history if "loss" in entry]
    assert_close(got, want, rtol=1e-3, atol=1e-3)


def error_of(work):
    try:
        work()
        torch.cuda.synchronize()
    except (RuntimeError, IndexError) as error:
        return str(error)
    raise AssertionError("it did not fail")


def new_group(seconds=60):
    group = dist.new_group(timeout=datetime.timedelta(seconds=seconds))
    dist.barrier(group, device_ids=[torch.cuda.current_device()])
    return group


def mismatches(folder):
    kept, x = torch.ones(3, device="cuda"), torch.ones(4, device="cuda")
    for call in (
        lambda group: dist.all_reduce(x[: 2 + (RANK == 1)].clone(), group=group),
        lambda group: (
            dist.broadcast(x.clone(), 0, group) if RANK else dist.all_reduce(x.clone(), group=group)
        ),
    ):
        group = new_group()
        assert "rank" in error_of(lambda call=call, group=group: call(group))
    check(kept, torch.ones(3))


def failures(folder):
    group, kept = new_group(), torch.ones(3, device="cuda")
    gradient = kept[torch.tensor([7 if RANK == 1 else 0], device="cuda")]
    message = error_of(lambda: dist.all_reduce(gradient, group=group))
    assert ("out of bounds" if RANK == 1 else "rank 1") in message, message
    assert "rank 1" in error_of(lambda: dist.all_reduce(kept.clone(), group=group))
    check(kept, torch.ones(3))


def absence(folder):
    group = new_group(2)
    if RANK != 1:
        message = error_of(lambda: dist.all_reduce(torch.ones(3, device="cuda"), group=group))
        assert "rank 1" in message, message
    dist.barrier()


def endless(folder):
    """For a test that kills a rank."""
    model, kept = DistributedDataParallel(Net().cuda()), torch.ones(3, device="cuda")
    optimizer = adam(model)

    def train():
        for step in range(10**6):
            losses(model, optimizer, [step], own_rows).tolist()
            if step == 2:
                print("training", flush=True)

    print(error_of(train))
    check(kept, torch.ones(3))
    sys.exit(3)


def main(folder, *names):
    torch.set_num_threads(1)
    torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    dist.init_process_group("nccl", timeout=datetime.timedelta(seconds=100), device_id=device)
    assert dist.get_backend() == "nccl"
    for name in names:
        globals()[name](Path(folder))
        Path(folder, f"{name}.{RANK}").touch()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
