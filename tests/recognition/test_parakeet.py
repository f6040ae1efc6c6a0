"""The Parakeet family on a tiny model: what each engine must do, and training it."""

import itertools
import json
import math
import shutil
from copy import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import ParakeetFeatureExtractor, ParakeetForTDT

from helivox.errors import BadInput
from helivox.recognition.families import family_name
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.lora import Lora
from helivox.recognition.parakeet.checkpoint import ADAPTED
from helivox.recognition.parakeet.family import ENGINES
from helivox.recognition.parakeet.features import log_mel
from helivox.recognition.parakeet.model import Parakeet
from helivox.recognition.types import Request
from helivox_trainer.models.parakeet import loss
from tests.recognition.tiny_parakeet import SENTENCES, make_tiny
from tests.support import helivox, noise, request
from tests.trainer.support import make_corpus

FIRST, SECOND = (request(text, *span, language="en") for span, text in SENTENCES.items())


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HELIVOX_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield str(make_tiny(tmp_path_factory.mktemp("checkpoint")))


@pytest.fixture(scope="module")
def engines(tiny):
    return {name: start(tiny, 1) for name, start in ENGINES.items()}


@pytest.fixture(params=ENGINES)
def parakeet(request, tiny, engines):
    return Parakeet(tiny, engines[request.param])


def random_adapter(tiny, folder, modules=ADAPTED):
    torch.manual_seed(0)
    config = LoraConfig(r=4, lora_alpha=6, target_modules=modules)
    network = get_peft_model(ParakeetForTDT.from_pretrained(tiny), config).eval()
    for name, weight in network.named_parameters():
        if "lora_B" in name:
            weight.data.normal_(0, 0.3)
    network.save_pretrained(folder)
    return network, Lora("random", tiny, folder, (30,), folder)


def apart(one, other):
    return (one - other).std() / other.std()


def test_the_family_goes_by_the_checkpoint_or_else_by_its_name(tiny):
    assert {family_name(n) for n in (tiny, "parakeet", "nvidia/parakeet-tdt-1.1b")} == {"parakeet"}
    assert family_name("turbo") == "whisper"


def test_features_equal_those_that_parakeet_was_trained_on():
    theirs = ParakeetFeatureExtractor(128)(FIRST.samples, sampling_rate=16_000, return_tensors="np")
    expected = theirs.input_features[0][theirs.attention_mask[0].astype(bool)]
    np.testing.assert_allclose(log_mel(FIRST.samples, 128).T, expected, atol=2e-3)


def test_an_adapter_gives_what_peft_gives_and_leaves_the_stock_model_alone(parakeet, tmp_path):
    network, lora = random_adapter(parakeet.name, tmp_path)
    features = torch.from_numpy(parakeet.features(FIRST.samples).T[None])

    def reference():
        with torch.no_grad():
            return network.get_audio_features(features).pooler_output[0].numpy()

    (adapted,) = Parakeet(parakeet.name, parakeet.engine, lora).encode([FIRST.samples])
    assert apart(adapted, reference()) < 0.1
    with network.disable_adapter():
        assert apart(*parakeet.encode([FIRST.samples]), reference()) < 0.1
        assert apart(adapted, reference()) > 0.3


def test_an_adapter_for_other_modules_is_refused(parakeet, tmp_path):
    _, lora = random_adapter(parakeet.name, tmp_path, ["encoder_projector"])
    with pytest.raises(BadInput, match=r"does not fit .* in encoder_projector"):
        Parakeet(parakeet.name, parakeet.engine, lora)


def test_words_come_with_times_and_confidence(parakeet):
    for asked, heard in zip((FIRST, SECOND), parakeet.recognise([FIRST, SECOND]), strict=True):
        assert " ".join(word.text for word in heard.words) == heard.text == asked.id
        assert all(a.start <= a.end <= b.start for a, b in itertools.pairwise(heard.words))
        assert 0 <= heard.words[0].start < heard.words[-1].end <= asked.duration
        assert (heard.confidence > 0.7, heard.language, heard.model) == (True, "en", parakeet.name)


def test_an_answer_does_not_depend_on_its_batch(parakeet):
    requests = [FIRST, SECOND, request("short", 0, 1.7), request("long", 0, 13, vocabulary=("a",))]
    for mixed, one in zip(parakeet.recognise(requests), requests, strict=True):
        (alone,) = parakeet.recognise([one])
        assert [(w.text, w.start) for w in mixed.words] == [(w.text, w.start) for w in alone.words]
        assert mixed.confidence == pytest.approx(alone.confidence, abs=1e-4)


@pytest.mark.parametrize("samples", [1, 320, 30 * 16_000])
def test_the_shortest_and_the_longest_audio_are_taken(parakeet, samples):
    (heard,) = parakeet.recognise([Request("", noise(30, rate=16_000)[:samples])])
    assert all(word.end <= samples / 16_000 for word in heard.words)
    assert math.isfinite(heard.confidence)


def test_thousands_of_hints_and_control_tokens_are_harmless(parakeet):
    hints = ("<unk>", "(", " ", *(f"valve {n}" for n in range(5000)))
    assert parakeet.recognise([replace(FIRST, vocabulary=hints)])[0].text == FIRST.id


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"language": "zh"}, "does not know the language zh"),
        ({"translate": True}, "cannot translate"),
        ({"model": "tiny"}, "not tiny"),
        ({"samples": np.full(100, np.nan, "f4")}, "NaN"),
    ],
)
def test_what_it_cannot_do_is_refused(parakeet, settings, cause):
    with pytest.raises(BadInput, match=cause):
        parakeet.recognise([replace(FIRST, **settings)])


@pytest.mark.parametrize("engine", ENGINES)
def test_a_checkpoint_that_is_cut_short_is_named(tiny, engine, tmp_path):
    weights = Path(shutil.copytree(tiny, tmp_path / "cut"), "model.safetensors")
    weights.write_bytes(weights.read_bytes()[:-1000])
    with pytest.raises(BadInput, match=r"cannot load model .*cut"):
        LocalRecogniser.load(str(weights.parent), engine)


def test_the_loss_is_the_sum_over_every_way_to_write_the_text():
    torch.manual_seed(0)
    head, frames, predictions = torch.nn.Linear(4, 7), torch.randn(4, 4), torch.randn(3, 4)
    tokens, durations, blank = [2, 0], (0, 1, 2), 3
    logits = head((frames[:, None] + predictions).relu()).detach()
    writes, steps = logits[..., :4].softmax(-1), logits[..., 4:].softmax(-1)

    def chance(time, place):
        if time >= len(frames):
            return float(place == len(tokens))
        ways = [(blank, step, place) for step in durations[1:]]
        ways += [(token, step, place + 1) for token in tokens[place:][:1] for step in durations]
        here = time, place
        return sum(writes[*here, t] * steps[*here, s] * chance(time + s, p) for t, s, p in ways)

    found = loss.align(head, frames, predictions, tokens, durations).loss
    assert found.item() == pytest.approx(-math.log(chance(0, 0)), abs=1e-3)


def test_tuned_with_loso_and_then_wmr2l_train_it_and_its_adapter_serves(tiny, tmp_path):
    def run(*words):
        done = helivox(*words, data_dir=tmp_path / "data", model=tiny)
        assert done.returncode == 0, done.stderr
        return done.stdout

    manifest, corpus = tmp_path / "all.csv", make_corpus(tmp_path / "corpus")
    run("corpus", corpus, "-o", manifest, "--depth", 100, "--o2", 21, "--language", "en")
    train = "train", manifest, "--local", "--json", "--max-examples", 32
    tuned = json.loads(run(*train, "--loso"))["adapter"]
    clip = next(corpus.glob("anchor/heliox/*.flac"))
    heard = run("transcribe", clip, "--adapter", tuned, "--format", "jsonl")
    assert json.loads(heard.splitlines()[0])["adapter"] == tuned

    rows = "".join(f"{path},,en\n" for path in corpus.glob("*/heliox/*.flac"))
    manifest.write_text(f"audio,text,language\n{rows}")
    report = json.loads(run(*train, "--recipe", "wmr2l", "--depth", 100))
    assert report["adapter"].startswith("wmr2l-")
