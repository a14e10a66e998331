"""Trains one model on several daemons. Each process drives one, and they average their gradients.

    torchrun --nproc-per-node 2 examples/data_parallel.py gpu-0:7460 gpu-1:7460

The gradients travel through the processes, so run those near the daemons. The data is the UCI
handwritten digits, by E. Alpaydin and C. Kaynak.
"""

import argparse
from typing import Any

import torch
import torch.distributed as dist
from sklearn.datasets import load_digits

import tensord
import tensord.torch

STEPS = 60
BATCH = 256  # For all processes together.


def average_gradients(parameters: list[Any]) -> None:
    """One download, one all-reduce and one upload, however many parameters there are."""
    flat = torch.cat([p.grad.reshape(-1) for p in parameters]).cpu()
    dist.all_reduce(flat)
    mean = flat.to(parameters[0].device) / dist.get_world_size()
    for parameter, part in zip(parameters, mean.split([p.numel() for p in parameters])):
        parameter.grad.copy_(part.view_as(parameter))


def train(device: str, rank: int = 0, ranks: int = 1) -> float:
    """Returns the loss on all the data."""
    images, labels = load_digits(return_X_y=True)
    x, y = torch.tensor(images / 16).float().to(device), torch.tensor(labels).to(device)

    torch.manual_seed(0)  # Every process starts from the same weights, and draws the same batches.
    layers = torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10)
    model = torch.nn.Sequential(*layers).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2, momentum=0.9)
    for _ in range(STEPS):
        share = torch.randint(len(x), (BATCH // ranks, ranks))[:, rank].to(device)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x[share]), y[share]).backward()
        if ranks > 1:
            average_gradients(list(model.parameters()))
        optimizer.step()
    return float(torch.nn.functional.cross_entropy(model(x), y).item())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("addresses", nargs="+", help="one daemon for each process")
    addresses = parser.parse_args().addresses
    dist.init_process_group("gloo")
    if len(addresses) != dist.get_world_size():
        parser.error(f"{dist.get_world_size()} processes need as many addresses")
    with tensord.connect(addresses[dist.get_rank()]):
        loss = train("tensord", dist.get_rank(), dist.get_world_size())
    print(f"rank {dist.get_rank()}: loss {loss:.6f}")
    dist.destroy_process_group()
