"""`tensorctl put` of whole models, and `from_published`."""

import json

import pytest
import safetensors
import torch
import transformers as hf
from support.daemon_process import DaemonProcess
from support.torch_device import assert_close

import tensord as td
from tensord import _ctl
from tensord.torch import from_published, from_tensord

TOKENS = torch.tensor([[3, 4, 5, 6]])
GPT = hf.AutoModelForCausalLM


@pytest.fixture(autouse=True)
def own_daemon(tmp_path, monkeypatch):
    with DaemonProcess(f"--data_dir={tmp_path}/data") as daemon, td.connect(daemon.address):
        monkeypatch.setenv("TENSORD_ADDRESS", daemon.address)
        yield daemon


@pytest.fixture
def gpt2(tmp_path):
    torch.manual_seed(0)
    sizes = {"n_embd": 32, "n_layer": 2, "n_head": 2, "vocab_size": 50}
    model = GPT.from_config(hf.GPT2Config(bos_token_id=1, eos_token_id=2, **sizes)).eval()
    model.generation_config.max_new_tokens = 5
    model.save_pretrained(tmp_path / "model", max_shard_size="50KB")
    return model


def put(source):
    assert _ctl.main(["put", "model", str(source)]) == 0


def live_bytes():
    td.synchronize()
    return td.stats()["live_bytes"]


@pytest.mark.large
@pytest.mark.parametrize("source", ["model", "model/model.safetensors.index.json"])
def test_a_model_works_with_no_weight_of_its_own(gpt2, source, tmp_path):
    put(tmp_path / source)
    model = from_published(GPT, "model")
    assert live_bytes() < 1024 and model.lm_head.weight is model.transformer.wte.weight
    assert model.generate(TOKENS.to("tensord")).tolist() == gpt2.generate(TOKENS).tolist()


@pytest.mark.large
def test_the_hub_is_read_through_its_own_library(gpt2, tmp_path, monkeypatch, capsys):
    from huggingface_hub import constants

    cached = tmp_path / "hub/models--org--tiny"
    (cached / "refs").mkdir(parents=True)
    (cached / "refs/main").write_text("a" * 40)
    gpt2.transformer.save_pretrained(cached / "snapshots" / ("a" * 40), max_shard_size="50KB")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    put("hf:org/tiny")  # Its keys lack a prefix, as those of the real GPT-2 do.
    assert_close(from_published(GPT, "model")(TOKENS.to("tensord")).logits, gpt2(TOKENS).logits)
    assert _ctl.main(["put", "model", "hf:org/absent"]) == 5
    assert "hf:org/absent has no model.safetensors" in capsys.readouterr().err


@pytest.mark.large
def test_fine_tuning_copies_only_what_it_writes_and_for_itself(gpt2, tmp_path):
    def tuned(model, device):
        optimizer = torch.optim.AdamW(model.transformer.h[0].parameters(), fused=True, eps=1e-4)
        model(TOKENS.to(device), labels=TOKENS.to(device)).loss.backward()
        optimizer.step()
        model.zero_grad()
        return model

    put(tmp_path / "model")
    untouched, before = from_published(GPT, "model"), gpt2(TOKENS).logits
    model = tuned(from_published(GPT, "model"), "tensord")
    written = sum(x.nbytes for x in model.transformer.h[0].parameters())
    assert written <= live_bytes() < 1.1 * written
    assert_close(model(TOKENS.to("tensord")).logits, tuned(gpt2, "cpu")(TOKENS).logits)
    for other in (untouched, from_published(GPT, "model")):
        assert_close(other(TOKENS.to("tensord")).logits, before)
    with pytest.raises(RuntimeError, match="read-only"):
        from_tensord(td.lookup("model")["transformer.ln_f.bias"]).add_(1).cpu()


def test_a_write_to_a_part_keeps_the_rest_in_eager_and_compiled_code():
    def nudge(layer):
        layer.weight[0] += 1

    td.publish("model", {"weight": td.ones(2, 2)})
    compiled = torch.no_grad()(torch.compile(nudge, backend="tensord", fullgraph=True))
    for step in [torch.no_grad()(nudge), *[compiled] * 5]:  # The later ones are replays.
        layer = from_published(torch.nn.Linear, "model", in_features=2, out_features=2, bias=False)
        earlier = layer.weight * 1
        step(layer)
        assert (earlier.tolist(), layer.weight.tolist()) == ([[1, 1]] * 2, [[2, 2], [1, 1]])


def test_any_module_keeps_its_ties_and_unsaved_buffers():
    class Tied(torch.nn.Module):
        def __init__(self, size):
            super().__init__()
            self.first, self.last = (torch.nn.Linear(size, size, bias=False) for _ in range(2))
            self.last.weight = self.first.weight
            self.register_buffer("ramp", torch.arange(2.0), persistent=False)

    td.publish("model", {"first.weight": td.eye(2) * 3})
    model = from_published(Tied, "model", size=2)
    assert model.last.weight is model.first.weight
    assert model.last(model.first(model.ramp)).tolist() == [0, 9]


def test_what_cannot_be_a_model_is_refused_with_the_cause(tmp_path, capsys):
    with pytest.raises(KeyError, match="nothing that this user may see"):
        from_published(GPT, "model")
    td.publish("model", {"weight": td.ones(1)})
    with pytest.raises(ValueError, match=r"has no config\.json"):
        from_published(GPT, "model")
    (tmp_path / "pytorch_model.bin").touch()
    assert _ctl.main(["put", "model", str(tmp_path)]) == 5
    assert "a pickle such as pytorch_model.bin" in capsys.readouterr().err


@pytest.mark.large
def test_get_returns_the_metadata_even_after_a_restart(gpt2, tmp_path, own_daemon):
    put(tmp_path / "model")
    own_daemon.process.kill()
    own_daemon.process.wait()
    with DaemonProcess(f"--data_dir={tmp_path}/data") as daemon:
        file = str(tmp_path / "copy.safetensors")
        assert _ctl.main(["get", "model", file, "--address", daemon.address]) == 0
    with safetensors.safe_open(file, "pt") as copy:
        metadata = copy.metadata()
    assert metadata["format"] == "pt" and json.loads(metadata["config.json"])["n_embd"] == 32
