"""Trains a classifier on the UCI handwritten digits, with all arithmetic and autograd in tensord.

The data is by E. Alpaydin and C. Kaynak, and comes with scikit-learn. With no TENSORD_ADDRESS, a
daemon is started for this run and stopped at its end.
"""

import argparse

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import tensord as td
from tensord.nn import functional as F

EPOCHS = 40
BATCH = 64
LEARNING_RATE = 0.1
MOMENTUM = 0.9


def layer(inputs: int, outputs: int) -> list[td.Tensor]:
    weight = td.randn(outputs, inputs) * (2 / inputs) ** 0.5
    return [weight.requires_grad_(), td.zeros(outputs, requires_grad=True)]


def train() -> None:
    images, labels = load_digits(return_X_y=True)
    parts = train_test_split(
        images.astype("float32") / 16, labels, test_size=0.2, stratify=labels, random_state=0
    )
    x, test_x, y, test_y = map(td.tensor, parts)
    print(f"{len(x)} images to train on, {len(test_x)} to test on")

    td.manual_seed(0)
    hidden, output = layer(64, 128), layer(128, 10)
    parameters = hidden + output
    velocities = [td.zeros_like(parameter) for parameter in parameters]

    def model(batch: td.Tensor) -> td.Tensor:
        return F.linear(F.linear(batch, *hidden).relu(), *output)

    for epoch in range(1, EPOCHS + 1):
        total = td.zeros(())
        for i in range(0, len(x), BATCH):
            targets = y[i : i + BATCH]
            loss = F.cross_entropy(model(x[i : i + BATCH]), targets)
            loss.backward()
            with td.no_grad():
                total += loss * len(targets)
                for parameter, velocity in zip(parameters, velocities):
                    velocity.mul_(MOMENTUM).add_(parameter.grad)
                    parameter.sub_(velocity, alpha=LEARNING_RATE)
                    parameter.grad = None
        if epoch == 1 or epoch % 5 == 0:
            # Reading a value is the only thing that waits for the daemon.
            print(f"epoch {epoch:2}/{EPOCHS}  loss {total.item() / len(x):.4f}", flush=True)

    with td.no_grad():
        accuracy = (model(test_x).argmax(dim=1) == test_y).float().mean()
    print(f"test accuracy: {accuracy:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    td.set_default_device(parser.parse_args().device)
    with td.connect() as session:
        print(f"daemon at {session.address}")
        train()
