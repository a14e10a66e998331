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
        (td.normal(blank + 2, 0.5), stats.norm(2, 0.5)),
        (td.randn(COUNT, dtype=td.promote_types(dtype, td.cfloat)).imag, stats.norm(0, 0.5**0.5)),
        (blank.clone().exponential_(4), stats.expon(0, 0.25)),
        (blank.clone().cauchy_(1, 2), stats.cauchy(1, 2)),
        (blank.clone().log_normal_(0, 0.5), stats.lognorm(0.5)),
    ]:
        values = draws.numpy()
        assert stats.kstest(values, law.cdf).pvalue > 1e-3
        assert abs(stats.spearmanr(values[1:], values[:-1]).statistic) < 0.01


def test_integers_cover_their_range_evenly():
    counts = np.bincount(td.randint(-3, 4, (COUNT,)).numpy() + 3)
    assert len(counts) == 7 and stats.chisquare(counts).pvalue > 1e-3
    assert td.randint(2, (50,)).max().item() == td.randint(2, size=(50,)).max().item() == 1


def test_integers_in_a_narrow_float_stay_below_their_end():
    assert td.randint(0, 1024, (COUNT,), dtype=td.bfloat16).max().item() == 1020


@pytest.mark.parametrize("bad", [-0.1, 1.5, np.nan])
def test_bernoulli_refuses_what_is_no_probability(bad):
    with pytest.raises(RuntimeError, match="from 0 to 1"):
        td.bernoulli(td.tensor([0.5, bad])).tolist()


def assert_follows(draws, law):
    edges = np.unique(law.ppf(np.linspace(0.01, 0.99, 20)))
    counts = np.bincount(np.searchsorted(edges, draws.numpy()), minlength=len(edges) + 1)
    assert stats.chisquare(counts, np.diff([0, *law.cdf(edges), 1]) * COUNT).pvalue > 1e-3


@pytest.mark.parametrize("rate", [0.3, 7.5, 900, 3e6])
def test_poisson_counts_follow_their_law(rate):
    assert_follows(td.poisson(td.full((COUNT,), rate, dtype=td.float64)), stats.poisson(rate))


def test_geometric_counts_follow_their_law():
    assert_follows(td.zeros(COUNT).geometric_(0.2), stats.geom(0.2))


@pytest.mark.parametrize("replacement", [False, True])
def test_multinomial_follows_its_weights(replacement):
    picks = td.tensor([1.0, 0, 5, 2]).expand(COUNT, 4).multinomial(2, replacement).numpy()
    counts = np.bincount(picks[:, 0])
    assert counts[1] == 0 and (picks[:, 0] == picks[:, 1]).any() == replacement
    assert stats.chisquare(counts[[0, 2, 3]], np.array([1, 5, 2]) * COUNT / 8).pvalue > 1e-3
    with pytest.raises(RuntimeError, match="not negative"):
        td.tensor([1.0, -1]).multinomial(1, replacement).tolist()


def test_all_permutations_are_equally_likely():
    orders = td.stack([td.randperm(3) for _ in range(3000)]).unique(dim=0, return_counts=True)[1]
    assert len(orders) == 6 and stats.chisquare(orders.numpy()).pvalue > 1e-3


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
