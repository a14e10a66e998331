"""`generate` runs ahead of its stop check, and none of that shows in its results."""

import pytest
import torch
import transformers as hf

import tensord as td
import tensord.torch
from tensord._base.interrupts import Mailbox
from tensord._transport import sessions
from tensord.torch._libraries import generation

PROMPTS = torch.tensor([[3, 4, 5], [9, 8, 7]])


class Recorder:
    def __init__(self):
        self.tokens = []

    def put(self, tokens):
        self.tokens.append(tokens.tolist())

    def end(self):
        pass


class SlowMailbox(Mailbox):
    is_full = False


@pytest.fixture
def model():
    torch.manual_seed(0)
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "vocab_size": 12, "initializer_range": 1.0}
    config = hf.GPT2Config(bos_token_id=1, eos_token_id=None, pad_token_id=0, **sizes)
    return hf.GPT2LMHeadModel(config).eval()


def run_ahead(monkeypatch, steps):
    """No answer comes before it is waited for."""
    monkeypatch.setattr(generation._RunAhead, "_steps_ahead", lambda self: steps)
    monkeypatch.setattr(generation, "Mailbox", SlowMailbox)


def generate(model, device, **options):
    prompts = PROMPTS.to(device)
    mask = options.pop("attention_mask", torch.ones_like(prompts)).to(device)
    return model.to(device).generate(
        prompts, attention_mask=mask, **{"max_new_tokens": 12, **options}
    )


@pytest.mark.parametrize("steps", [0, 1, 5, 32])
def test_steps_after_the_end_leave_no_trace(model, steps, monkeypatch):
    def outcome(device):
        options = {"return_dict_in_generate": True, "output_scores": True, "eos_token_id": ends}
        result = generate(model, device, streamer=(streamer := Recorder()), **options)
        cache = next(x for x in result.values() if isinstance(x, hf.Cache))
        return (
            result.sequences.tolist(),
            len(result.scores),
            cache.get_seq_length(),
            streamer.tokens,
        )

    ends = generate(model, "cpu")[:, 5].tolist()
    want = outcome("cpu")
    run_ahead(monkeypatch, steps)
    assert outcome("tensord") == want and want[1] < 12


def test_later_random_numbers_do_not_depend_on_how_far_it_ran(model, monkeypatch):
    def samples(steps):
        run_ahead(monkeypatch, steps)
        torch.manual_seed(0)
        options = {"do_sample": True, "temperature": 9.0, "eos_token_id": [1, 2, 3, 4]}
        return [generate(model, "tensord", **options).tolist() for _ in range(3)]

    assert samples(4) == samples(0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"attention_mask": torch.tensor([[0, 1, 1], [1, 1, 1]])},
        {"do_sample": True, "top_p": 0.9, "repetition_penalty": 1.1},
    ],
)
def test_more_tokens_cost_no_more_round_trips(model, options):
    def round_trips(count):
        before = td.stats()["round_trips"]
        generate(
            model, "tensord", max_new_tokens=count, min_new_tokens=count, eos_token_id=2, **options
        )
        return td.stats()["round_trips"] - before

    assert round_trips(4) >= round_trips(24)


def test_it_runs_further_ahead_on_a_slower_link():
    check = generation._RunAhead(PROMPTS.to("tensord"), None, None, False, None)
    check._steps_ahead()
    check._start -= 100
    pipeline, ahead = sessions.current().pipeline, []
    for pipeline.latency in (0, 200, 1e9):
        check._steps = 1
        ahead.append(check._steps_ahead())
    assert ahead == [1, 3, generation.MAX_STEPS_AHEAD]
