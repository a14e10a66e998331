"""Trains a convolutional network on the UCI handwritten digits, with one command for each step."""

import sys

from sklearn.datasets import load_digits

import tensord as td
from tensord import nn

td.set_default_device(sys.argv[1] if len(sys.argv) > 1 else "cpu")
td.manual_seed(0)
digits = load_digits()
order = td.randperm(len(digits.target))
images = td.tensor(digits.images, dtype=td.float32)[order, None] / 16
labels = td.tensor(digits.target)[order]

model = nn.Sequential(
    nn.Conv2d(1, 16, 3, padding=1),
    nn.BatchNorm2d(16),
    nn.ReLU(),
    nn.Conv2d(16, 32, 3, padding=1),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Dropout(0.2),
    nn.Linear(512, 10),
)
optimizer = td.optim.AdamW(model.parameters(), lr=3e-3)


@td.jit
def step(x: td.Tensor, y: td.Tensor) -> td.Tensor:
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(x), y)
    loss.backward()
    optimizer.step()
    return loss.detach()


for epoch in range(10):
    for batch in td.randperm(1440).split(48):
        loss = step(images[batch], labels[batch])
    print(f"epoch {epoch + 1}: loss {loss.item():.4f}")

with td.no_grad():
    guesses = model.eval()(images[1440:]).argmax(1)
print(f"test accuracy: {(guesses == labels[1440:]).float().mean().item():.1%}")
