"""How much of a sweep a run takes: a seeded sample, or with --full all of it."""

import os
import random


class Sampler:
    def __init__(self, config):
        self.is_full = config.getoption("--full")
        self.seed = config.getoption("--seed")
        # An emulated GPU compiles every new kernel with g++, so it gets the smallest samples.
        self.is_emulated = (
            config.getoption("--device") != "cpu" and "TENSORD_EMULATE_CXX" in os.environ
        )

    def count(self, full, sampled, emulated=None):
        if self.is_full:
            return full
        return min(full, emulated if self.is_emulated and emulated is not None else sampled)

    def shuffled(self, cases, key):
        """The order depends on the seed and the key alone."""
        return random.Random(f"{self.seed} {key}").sample(list(cases), len(cases))

    def pick(self, cases, key, sampled, emulated=None):
        chosen = self.shuffled(range(len(cases)), key)[: self.count(len(cases), sampled, emulated)]
        return [cases[i] for i in sorted(chosen)]

    def seeds(self, full, sampled, emulated=None):
        """Seeds for random programs. Each --seed gives others."""
        first = self.seed * full
        return range(first, first + self.count(full, sampled, emulated))
