"""Work that goes wrong if streams are not ordered."""

import random

import numpy as np

import tensord as td


def shuffle_between_devices(seed, devices):
    """Reads, writes, copies and frees with no wait between them, against a model in NumPy."""
    rng, size = random.Random(seed), 5000
    model = [np.arange(size) * i for i in range(6)]
    tensors = [td.tensor(array, device=rng.choice(devices)) for array in model]
    for step in range(150):
        i, j = rng.sample(range(6), 2)
        action = rng.randrange(5)
        if action == 0:
            tensors[i].add_(tensors[j].to(tensors[i].device))
            model[i] = model[i] + model[j]
        elif action == 1:
            tensors[i].copy_(tensors[j])
            model[i] = model[j]
        elif action == 2:
            tensors[i] = (tensors[j] % 1009).to(rng.choice(devices))
            model[i] = model[j] % 1009
        elif action == 3:
            model[i] = np.full(size, step)
            tensors[i] = td.tensor(model[i], device=rng.choice(devices))
        else:
            tensors[i].mul_(3)
            model[i] = model[i] * 3
    return [x.tolist() for x in tensors] == [array.tolist() for array in model]
