"""Random numbers follow their distributions, and their stream is Philox."""

import numpy as np
import pytest
from scipy import stats

import tensord as td

COUNT = 200_000


@pytest.fixture(autouse=True)
def seeded(session):
    td.manual_seed(2024)


@pytest.mark.parametrize("dtype", [td.float32, td.float64])
def test_draws_follow_their_distributions(dtype):
    blank = td.empty(COUNT, dtype=dtype)
    for draws, law in [
        (td.rand(COUNT, dtype=dtype), stats.uniform()),
        (td.randn(COUNT, dtype=dtype), stats.norm()),
        (blank.clone().uniform_(-2, 3), stats.uniform(-2, 5)),
        (blank.clone().normal_(1, 4), stats.norm(1, 4)),
    ]:
        values = draws.numpy()
        assert stats.kstest(values, law.cdf).pvalue > 1e-3
        assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 0.01


def test_integers_cover_their_range_evenly():
    counts = np.bincount(td.randint(-3, 4, (COUNT,)).numpy() + 3)
    assert len(counts) == 7 and stats.chisquare(counts).pvalue > 1e-3
    assert td.randint(2, (50,)).max().item() == td.randint(2, size=(50,)).max().item() == 1


def test_bernoulli_follows_its_probabilities():
    assert td.bernoulli(td.full((COUNT,), 0.3)).mean().item() == pytest.approx(0.3, abs=0.005)


def test_the_stream_is_philox():
    """The known answer of Random123 for a counter and a key of zero."""
    td.manual_seed(0)
    words = [0xE169C58D_6627E8D5, 0x9B00DBD8_BC57AC4C]
    assert td.rand(2, dtype=td.float64).tolist() == [(word >> 11) / 2**53 for word in words]


def test_the_stream_does_not_depend_on_how_it_is_drawn():
    whole = td.rand(10)
    td.manual_seed(2024)
    first = td.rand(3)
    with pytest.raises(RuntimeError, match="share memory"):
        td.zeros(1).expand(5).uniform_()
    assert td.equal(td.cat([first, td.rand(7)]), whole)


def test_sessions_are_seeded_apart(daemon):
    def draw():
        with td.connect(daemon.address):
            return td.rand(4).tolist()

    assert draw() != draw()
