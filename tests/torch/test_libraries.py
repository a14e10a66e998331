"""Libraries as their own manuals use them, on tiny random models, beside the CPU.

These run twice: with the device `tensord`, and under `tensorctl run` with `cuda`.
"""

import copy
import functools
import os

import accelerate
import numpy as np
import pytest
import safetensors.torch
import tokenizers
import torch
import transformers as hf
from support.torch_device import assert_close

import tensord as td

DEVICE = "cuda" if os.environ.get("TENSORD_ALIAS_CUDA") else "tensord"
SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4}
WORDS = {"vocab_size": 50, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
TOKENS = torch.arange(8 * 9).view(8, 9) * 7 % 47 + 3
EXAMPLES = [{"input_ids": row, "labels": row} for row in TOKENS]
TEXTS = ["w3 w4 w5", "w9 w8"]


@pytest.fixture(autouse=True)
def the_daemon_does_the_work(session):
    yield
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
    session.synchronize()
    assert td.stats()["kernel_launches"] > 0


def llama(**options):
    torch.manual_seed(0)
    config = hf.LlamaConfig(intermediate_size=48, **SIZES, **WORDS, **options)
    return hf.LlamaForCausalLM(config)


def saved(model, folder):
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{i}": i for i in range(50)}, "w0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    hf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="w0").save_pretrained(folder)
    model.save_pretrained(folder)
    return str(folder)


def losses_from_trainer(model, folder, checkpoint=None, **options):
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
    options |= {"per_device_train_batch_size": 2, "learning_rate": 0.01, "max_steps": 6}
    options |= {"logging_steps": 1, "eval_strategy": "steps", "eval_steps": 3, "save_steps": 3}
    arguments = hf.TrainingArguments(folder, report_to=[], disable_tqdm=True, **options)
    trainer = hf.Trainer(model, arguments, train_dataset=EXAMPLES, eval_dataset=EXAMPLES)
    trainer.train(checkpoint)
    assert model.device.type == ("cpu" if arguments.use_cpu else DEVICE)
    history = trainer.state.log_history
    return [entry[key] for entry in history for key in ("loss", "eval_loss") if key in entry]


@pytest.mark.parametrize(
    ("precision", "dtype", "tolerance"),
    [(None, torch.float32, 1e-3), ("bf16", torch.bfloat16, 2e-2), ("fp16", torch.float16, 1e-2)],
)
def test_the_trainer_follows_the_cpu(precision, dtype, tolerance, tmp_path):
    want = losses_from_trainer(llama(), tmp_path, use_cpu=True)
    model, seen = llama(), set()
    model.lm_head.register_forward_hook(lambda layer, inputs, output: seen.add(output.dtype))
    got = losses_from_trainer(model, tmp_path, **({precision: True} if precision else {}))
    assert got == pytest.approx(want, rel=tolerance) and want[-1] < want[0]
    assert seen == {dtype}


def test_the_trainer_resumes_exactly_with_dropout(tmp_path):
    whole = losses_from_trainer(llama(attention_dropout=0.3), tmp_path)
    checkpoint = str(tmp_path / "checkpoint-3")
    assert losses_from_trainer(llama(attention_dropout=0.3), tmp_path, checkpoint) == whole


@pytest.mark.parametrize("device_map", ["auto", DEVICE])
def test_a_pretrained_model_is_placed_and_trains(device_map, tmp_path):
    model = hf.AutoModelForCausalLM.from_pretrained(saved(llama(), tmp_path), device_map=device_map)
    assert {x.device.type for x in model.train().state_dict().values()} == {DEVICE}
    tokens = TOKENS.to(model.device)
    assert_close(model(tokens, labels=tokens).loss, llama()(TOKENS, labels=TOKENS).loss)


def test_safetensors_loads_onto_the_device(tmp_path):
    safetensors.torch.save_file({"w": TOKENS.to(DEVICE)}, file := tmp_path / "w.safetensors")
    with safetensors.safe_open(file, "pt", device=f"{DEVICE}:0") as opened:
        parts = [opened.get_tensor("w")[:2], opened.get_slice("w")[:2]]
    assert isinstance(safetensors.safe_open(file, "pt"), safetensors.safe_open)
    parts.append(safetensors.torch.load_file(file, device=DEVICE)["w"][:2])
    assert [(x.device.type, (x + 0).tolist()) for x in parts] == [(DEVICE, TOKENS[:2].tolist())] * 3


def test_lora_trains_saves_loads_and_merges(tmp_path):
    import peft

    def logits_on(device):
        model = peft.get_peft_model(llama(), peft.LoraConfig(target_modules="all-linear")).to(
            device
        )
        optimizer, tokens = torch.optim.SGD(model.parameters(), lr=1), TOKENS.to(device)
        for _ in range(2):
            model(tokens, labels=tokens).loss.backward()
            optimizer.step()
        model.save_pretrained(tmp_path)
        loaded = peft.PeftModel.from_pretrained(llama().to(device), tmp_path)
        return model(tokens).logits, loaded(tokens).logits, loaded.merge_and_unload()(tokens).logits

    want = logits_on("cpu")[0]
    assert not torch.allclose(want, llama()(TOKENS).logits, atol=1e-3)
    assert_close(logits_on(DEVICE), [want] * 3)


@pytest.mark.parametrize("precision", ["no", "fp16"])
def test_accelerate_goes_on_exactly_from_a_saved_state(precision, tmp_path):
    accelerator = accelerate.Accelerator(mixed_precision=precision)
    model = llama(attention_dropout=0.3)
    loader = torch.utils.data.DataLoader(EXAMPLES, batch_size=4)
    model, optimizer, loader = accelerator.prepare(
        model, torch.optim.AdamW(model.parameters()), loader
    )

    def epoch():
        for batch in loader:
            optimizer.zero_grad()
            accelerator.backward(loss := model(**batch).loss)
            optimizer.step()
        return loss.item()

    first = epoch()
    accelerator.save_state(tmp_path)
    second = epoch()
    accelerator.load_state(tmp_path)
    assert epoch() == second < first and model.device.type == DEVICE


@pytest.mark.alias
def test_a_pipeline_takes_the_device_by_itself(tmp_path):
    make = functools.partial(hf.pipeline, "text-generation", saved(llama(), tmp_path))
    ours, theirs = make(), make(device="cpu")
    options = {"max_new_tokens": 6, "do_sample": False}
    assert ours.device.type == "cuda" and ours(TEXTS, **options) == theirs(TEXTS, **options)


@pytest.mark.alias
@pytest.mark.parametrize(
    ("precision", "dtype"), [("16-mixed", torch.half), ("bf16-mixed", torch.bfloat16)]
)
def test_lightning_trains_in_mixed_precision(precision, dtype, tmp_path):
    import lightning

    class Regression(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            torch.manual_seed(0)
            self.layer, self.seen = torch.nn.Linear(9, 1), set()

        def training_step(self, batch):
            output = self.layer(batch)
            self.seen.add((output.device.type, output.dtype))
            self.log("loss", loss := output.float().square().mean() / 100)
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=5)

    def fitted(**options):
        options |= {"max_epochs": 2, "logger": False, "enable_progress_bar": False}
        trainer = lightning.Trainer(default_root_dir=tmp_path, **options)
        trainer.fit(model := Regression(), torch.utils.data.DataLoader(TOKENS / 50, batch_size=4))
        return model, trainer.checkpoint_callback.best_model_path

    (want, _), (got, checkpoint) = fitted(accelerator="cpu"), fitted(precision=precision)
    assert got.seen == {("cuda", dtype)}
    assert not torch.allclose(want.layer.weight, Regression().layer.weight, atol=2e-2)
    for model in (got, Regression.load_from_checkpoint(checkpoint)):
        torch.testing.assert_close(model.layer.weight.cpu(), want.layer.weight, rtol=0, atol=2e-3)


@pytest.mark.alias
def test_sentence_transformers_embeds(tmp_path):
    from sentence_transformers import SentenceTransformer

    folder = saved(hf.BertModel(hf.BertConfig(intermediate_size=48, **SIZES, **WORDS)), tmp_path)
    ours, theirs = SentenceTransformer(folder), SentenceTransformer(folder, device="cpu")
    assert ours.device.type == "cuda"
    np.testing.assert_allclose(ours.encode(TEXTS), theirs.encode(TEXTS), atol=1e-5)


@pytest.mark.alias
def test_diffusers_samples_with_a_generator_on_the_device():
    import diffusers

    torch.manual_seed(0)
    unet = diffusers.UNet2DModel(
        sample_size=8,
        block_out_channels=(8, 8),
        layers_per_block=1,
        norm_num_groups=4,
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
    )
    pipe = diffusers.DDPMPipeline(unet, diffusers.DDPMScheduler())

    def image(device, seed=0):
        generator = torch.Generator(device).manual_seed(seed)
        return pipe(generator=generator, num_inference_steps=3, output_type="np").images

    want = image("cpu")
    pipe.to("cuda")
    np.testing.assert_allclose(image("cpu"), want, atol=1e-3)
    assert (image("cuda") == image("cuda")).all() and (image("cuda") != image("cuda", 1)).any()


@pytest.mark.alias
def test_whisper_transcribes():
    torch.manual_seed(0)
    sizes = {"d_model": 16, "num_mel_bins": 8, "max_source_positions": 10}
    for side in ("encoder", "decoder"):
        sizes |= {f"{side}_layers": 1, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 16}
    config = hf.WhisperConfig(
        decoder_start_token_id=1, begin_suppress_tokens=None, **sizes, **WORDS
    )
    model, sound = hf.WhisperForConditionalGeneration(config).eval(), torch.randn(2, 8, 20)
    want = model.generate(sound, max_new_tokens=6).tolist()
    assert model.cuda().generate(sound.cuda(), max_new_tokens=6).tolist() == want


@pytest.mark.alias
def test_a_detector_finds_the_cpus_boxes_and_trains():
    from torchvision.models import detection

    torch.manual_seed(0)
    backbone = torch.nn.Conv2d(3, 8, 8, stride=8)
    backbone.out_channels = 8
    anchors = detection.anchor_utils.AnchorGenerator(((16, 32),), ((0.5, 1),))
    options = {"min_size": 64, "max_size": 64, "rpn_post_nms_top_n_test": 8}
    model = detection.FasterRCNN(backbone, 3, rpn_anchor_generator=anchors, **options).eval()
    picture, ours = torch.rand(3, 64, 64), copy.deepcopy(model).cuda()
    want, got = model([picture])[0], ours([picture.cuda()])[0]
    assert len(want["boxes"]) > 0
    torch.testing.assert_close(got, want, check_device=False, rtol=1e-4, atol=1e-3)
    target = {"boxes": torch.tensor([[8.0, 8, 40, 40]]).cuda(), "labels": torch.tensor([1]).cuda()}
    sum(ours.train()([picture.cuda()], [target]).values()).backward()
    assert ours.backbone.weight.grad.abs().sum().item() > 0
