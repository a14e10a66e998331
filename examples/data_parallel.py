"""Trains one model on several GPUs with DistributedDataParallel. Nothing in it names tensord.

    tensorctl run -m torch.distributed.run --nproc-per-node=2 examples/data_parallel.py

The data is the UCI handwritten digits, by E. Alpaydin and C. Kaynak.
"""

import os

import torch
import torch.distributed as dist
from sklearn.datasets import load_digits
from torch.nn.parallel import DistributedDataParallel

STEPS = 60
BATCH = 256  # For all ranks together.


def train(device: str, rank: int = 0, ranks: int = 1) -> float:
    """Returns the loss on all the data."""
    images, labels = load_digits(return_X_y=True)
    x, y = torch.tensor(images / 16).float().to(device), torch.tensor(labels).to(device)

    torch.manual_seed(0)  # Every rank draws the same batches, and takes its share.
    layers = torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10)
    model = torch.nn.Sequential(*layers).to(device)
    parallel = DistributedDataParallel(model) if ranks > 1 else model
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2, momentum=0.9)
    for _ in range(STEPS):
        share = torch.randint(len(x), (BATCH // ranks, ranks))[:, rank].to(device)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(parallel(x[share]), y[share]).backward()
        optimizer.step()
    return float(torch.nn.functional.cross_entropy(model(x), y).item())


if __name__ == "__main__":
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")
    loss = train("cuda", dist.get_rank(), dist.get_world_size())
    print(f"rank {dist.get_rank()}: loss {loss:.6f}")
    dist.destroy_process_group()
