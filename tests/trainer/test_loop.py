from copy import replace

import pytest
import torch
from safetensors.numpy import load_file
from transformers import WhisperConfig, WhisperForConditionalGeneration

from helivox.audio.samples import levelled
from helivox.recognition.lora import WEIGHTS
from helivox.recognition.whisper.conversion import merge
from helivox.recognition.whisper.features import log_mel
from helivox_trainer import loop
from helivox_trainer.jobs.progress import ProgressMeter
from helivox_trainer.models.family import TrainingExample
from helivox_trainer.models.lora import with_lora
from helivox_trainer.models.specaugment import masked
from helivox_trainer.models.whisper.network import (
    IGNORED,
    TARGETS,
    Inputs,
    summed_losses,
)
from helivox_trainer.recipes.table import RECIPES
from tests.support import MODEL, request
from tests.trainer.support import peft_adapter, same, train, whisper_with_lora

PAPER, TUNED = RECIPES["prl-das"], RECIPES["tuned"]


def example(text="I am leaving the bell."):
    return TrainingExample(request(end=2).samples, text, "en")


@pytest.fixture(scope="module")
def inputs(whisper):
    def make(text="I am leaving the bell.", window=3):
        features = log_mel(levelled(request(end=2).samples), 80, window)
        return Inputs.of(features, text, whisper.tokenizer("en"))

    return make


def test_whisper_medium_gets_the_papers_number_of_parameters():
    sizes = {"layers": 24, "attention_heads": 16, "ffn_dim": 4096}
    stacks = {f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()}
    with torch.device("meta"):
        medium = WhisperForConditionalGeneration(WhisperConfig(d_model=1024, **stacks))
        assert (
            with_lora(medium, PAPER, TARGETS[PAPER.modules]).get_nb_trainable_parameters()[0]
            == 4_718_592
        )


def summed_loss(network, batch):
    return summed_losses(network, batch)[0]


def use_bfloat16(monkeypatch, used):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": used})


def gradient(recipe, batch):
    torch.manual_seed(0)
    summed_loss(network := whisper_with_lora(recipe), batch).backward()
    return torch.cat([w.grad.flatten() for w in network.parameters() if w.requires_grad])


def test_bfloat16_gives_nearly_the_gradient_of_float32(inputs, monkeypatch):
    gradients = []
    for used in False, True:
        use_bfloat16(monkeypatch, used)
        gradients.append(gradient(TUNED, [inputs(), inputs("")]))
    assert 0.98 < torch.cosine_similarity(*gradients, dim=0) < 1


def test_gradient_checkpointing_changes_no_gradient(inputs):
    plain = replace(PAPER, gradient_checkpointing=False)
    torch.testing.assert_close(gradient(PAPER, [inputs()]), gradient(plain, [inputs()]))


def test_the_loss_is_that_of_transformers_and_ignores_padding(inputs, monkeypatch):
    use_bfloat16(monkeypatch, False)
    network, full = whisper_with_lora(TUNED), inputs(window=30)
    targets = torch.tensor([full.targets])
    with torch.no_grad():
        theirs = network(
            input_features=torch.from_numpy(full.features[None]),
            decoder_input_ids=torch.tensor([full.inputs]),
            labels=targets,
        ).loss
        torch.testing.assert_close(
            summed_loss(network, [full]) / (targets != IGNORED).sum(), theirs
        )
        both = [inputs(), inputs("")]
        apart = sum(summed_loss(network, [one]) for one in both)
        torch.testing.assert_close(summed_loss(network, both), apart, rtol=1e-4, atol=0)


@pytest.mark.parametrize("recipe", [PAPER, TUNED], ids=list(RECIPES)[:2])
def test_every_b_matrix_moves_in_one_step(recipe, whisper, tmp_path):
    train(whisper, recipe, 1e-4, 1, lambda _: [example()], tmp_path)
    moved = [b.any() for name, b in load_file(tmp_path / WEIGHTS).items() if "lora_B" in name]
    assert moved == [True] * 24


def test_the_adapter_keeps_the_recipes_share_of_the_change(whisper, tmp_path):
    def change(share):
        recipe = replace(TUNED, share_kept=share)
        train(whisper, recipe, 1e-3, 1, lambda _: [example()], tmp_path)
        weights = load_file(tmp_path / WEIGHTS)
        name = next(name for name in weights if "lora_A" in name)
        return weights[name.replace("lora_A", "lora_B")].astype(float) @ weights[name]

    whole = change(1)
    assert whole.any()
    assert change(0.5) == pytest.approx(whole / 2, abs=1e-7)


def test_a_run_that_resumes_ends_with_the_same_weights(whisper, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
    recipe, asked = replace(TUNED, dropout=0.1), []

    def batch(step):
        asked.append(step)
        if asked == [0, 1, 2]:
            raise KeyboardInterrupt
        return [example(f"Valve {step}.")]

    with pytest.raises(KeyboardInterrupt):
        train(whisper, recipe, 1e-3, 4, batch, tmp_path / "broken")
    resumed = train(whisper, recipe, 1e-3, 4, batch, tmp_path / "broken")
    assert asked == [0, 1, 2, 2, 3]
    assert resumed.losses == train(whisper, recipe, 1e-3, 4, batch, tmp_path / "whole").losses
    assert same(*(load_file(tmp_path / run / WEIGHTS) for run in ("broken", "whole")))


@pytest.mark.parametrize("frames", [8, 200])
def test_masks_follow_the_seed_and_spare_the_padding(inputs, frames):
    clean = inputs().features
    versions = [masked(clean, frames, seed) for seed in range(20)]
    assert 10 < sum((version != clean).any() for version in versions) < 20
    assert all((version[:, frames:] == clean[:, frames:]).all() for version in versions)
    assert (masked(clean, frames, 3) == versions[3]).all()


def test_the_papers_rate_is_constant_after_a_tenth():
    shares = [loop.rate_share(step, 100, PAPER) for step in range(100)]
    assert shares == [*(n / 10 for n in range(1, 10)), *[1] * 91]


@pytest.mark.parametrize("settings", [{"lora_alpha": 32}, {"use_rslora": True}])
def test_merging_gives_the_weights_that_peft_does(tmp_path, settings):
    theirs = peft_adapter(tmp_path, 0.02, **settings).merge_and_unload().state_dict()
    ours = merge(WhisperForConditionalGeneration.from_pretrained(MODEL), tmp_path).state_dict()
    torch.testing.assert_close(ours, theirs)


def test_the_estimate_follows_the_pace_of_each_kind_of_work(monkeypatch):
    clock, told = [0.0], []
    monkeypatch.setattr("helivox_trainer.jobs.progress.time.monotonic", lambda: clock[0])
    progress = ProgressMeter(told.append)
    progress.plan({"clips": 20, "steps": 10}, {"clips": 1, "steps": 8})
    progress.advance("clips", 9, recalled=True)
    clock[0] = 2
    progress.advance("clips")
    assert (told[-1].share, told[-1].seconds_left) == (0.1, 10 * 2 + 10 * 16)
    clock[0] = 5
    progress.advance("steps")
    assert told[-1].seconds_left == 10 * 2 + 9 * 3
