"""The default's real models, and the choice among them."""

from contextlib import closing
from copy import replace

import numpy as np
import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from helivox.acoustics.simulation.noises import helmet_noise
from helivox.audio.decoding import read_audio
from helivox.audio.samples import SPEECH_RATE
from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.live.entries import Kind, Query
from helivox.manifest import read_manifest
from helivox.pipeline import Pipeline
from helivox.pipeline.decoder import Decoder
from helivox.pipeline.routing import Router
from helivox.recognition import preparation
from helivox.recognition.checkpoints import PARAKEET, SMALL, TURBO
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.lora import CARD
from helivox.recognition.starters import STARTER, starter_for
from helivox.recognition.types import Priority, Request
from helivox.registry import Adapter, Registry, SavedCondition
from helivox.store import files
from helivox.training import JobSpec
from helivox_frontend.alerts.second_pass import with_phrases
from helivox_frontend.alerts.spotting import DEFAULT_PHRASES
from helivox_frontend.captions import scheduler
from helivox_frontend.captions.revision import written
from helivox_trainer.recipes.base_models import check_model, model_to_train
from tests.frontend.test_vessel import Ship
from tests.support import (
    DIVE,
    MODEL,
    RATE,
    cer,
    helivox,
    request,
    sample,
    sample_path,
    segments,
    text_of,
    utterances,
)
from tests.trainer.support import clips


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    return Registry(tmp_path_factory.mktemp("store"))


@pytest.fixture(scope="module")
def default(registry):
    with LocalRecogniser.load(adapters=registry.lora) as recogniser:
        yield recogniser


@pytest.fixture(scope="module")
def mandarin(shared):
    return read_manifest(shared / "corpus/dev/zh-deep.csv")[4]


@pytest.fixture
def transcribe(default, registry):
    def run(source, **given):
        return segments(Pipeline(default, registry).transcribe(source, Condition(**given)))

    return run


def promoted(registry, model, name):
    """A condition with an adapter of the vessel's own, which is the starter by another name."""
    folder = starter_for(model).folder
    card = replace(files.load(folder / CARD, Adapter), recipe="tuned", condition=Condition(200))
    version = registry.add_adapter(folder, card).version
    registry.update(name, lambda _: SavedCondition(name, Condition(), (version,)))
    return version


def test_english_goes_to_parakeet_and_its_words_have_their_times(transcribe):
    heard = transcribe(sample_path("dive-200m"))
    origin = PARAKEET, starter_for(PARAKEET).version, "en"
    assert {(one.model, one.adapter, one.language) for one in heard} == {origin}
    assert cer(DIVE, text_of(heard)) < 2
    assert 4.1 < next(w for one in heard for w in one.words if w.text == "water").start < 5.2


def test_mandarin_goes_to_turbo(transcribe, mandarin):
    (heard,) = transcribe(mandarin.audio)
    assert (heard.model, heard.adapter, heard.language) == (TURBO, starter_for(TURBO).version, "zh")
    assert cer(mandarin.text, heard.text) < 35


def test_two_languages_with_no_pause_are_each_written_by_their_own_model(transcribe, shared):
    heard = [one for one in transcribe(shared / "cases/two-languages.flac") if one.text]
    assert {(one.language, one.model) for one in heard} == {("en", PARAKEET), ("zh", TURBO)}


def test_translation_goes_to_a_model_that_can_translate(transcribe, mandarin):
    (heard,) = transcribe(mandarin.audio, task="translate", language="zh")
    assert (heard.model, heard.text.isascii(), len(heard.words) > 3) == (SMALL, True, True)


def test_an_adapter_brings_its_model_but_parakeets_leaves_mandarin_to_turbo(
    transcribe, registry, mandarin
):
    version = promoted(registry, MODEL, "old")
    (heard,) = transcribe(sample_path("stop-300m"), name="old")
    assert (heard.model, heard.adapter) == (MODEL, version)
    version = promoted(registry, PARAKEET, "new")
    assert transcribe(sample_path("stop-300m"), name="new")[0].adapter == version
    assert transcribe(mandarin.audio, name="new")[0].model == TURBO


def test_a_request_may_name_any_of_the_defaults_models_and_no_other(default):
    assert default.submit(request(model="small", adapter=STARTER)).result().model == SMALL
    with pytest.raises(BadInput, match="not openai/whisper-base"):
        default.submit(request(model="base"))


def test_a_hint_changes_the_spelling_and_captures_no_other_word(default):
    plain, hinted, unheard = (
        default.submit(request(adapter=STARTER, vocabulary=hints)).result().text
        for hints in ((), ("worksite",), ("XV-1042", "moving parts", "lever", "worm"))
    )
    assert ("work site" in plain, "worksite" in hinted, unheard) == (True, True, plain)


@pytest.mark.parametrize("adapter", [STARTER, None])
def test_noise_gives_no_words_and_is_not_taken_for_another_language(default, adapter):
    noises = (helmet_noise(40_000, SPEECH_RATE, np.random.default_rng(n)) for n in range(6))
    answers = [default.submit(Request("noise", one, adapter=adapter)) for one in noises]
    assert {answer.result().rejection for answer in answers} == {"probably not speech"}


def test_live_mandarin_is_captioned_at_once_and_then_revised(
    default, mandarin, tmp_path, monkeypatch
):
    # Marked, since the two models may happen to agree.
    monkeypatch.setattr(scheduler, "written", lambda s: written(s) | {"text": f"{s.text}啊"})
    speech = np.pad(read_audio(mandarin.audio)[0][0], (RATE // 2, RATE))
    with closing(Ship(tmp_path, default).start()) as ship:
        ship.add(language=None, depth_m=200)
        ship.say(speech)
        (revised,) = ship.entries(Kind.REVISED, at_least=1)
        (caption,) = ship.entries(Kind.CAPTION)
        assert (revised.about, revised.text, caption.model) == (caption.id, caption.text, TURBO)
        assert (revised.original[-1], cer(mandarin.text, caption.text) < 35) == ("啊", True)
        assert revised in list(ship.records.search(Query(revised.original)))

        # The channel now starts with Whisper, and still an English call goes to Parakeet.
        ship.pool.requests.clear()
        ship.say(np.pad(read_audio(sample_path("mayday-100m"))[0][0], (RATE // 2, RATE)))
        call = ship.entries(Kind.CAPTION, at_least=2)[1]
        fresh = next(one for one in ship.pool.requests if one.priority == Priority.FRESH)
        assert (fresh.expected_language, call.language, call.model) == ("zh", "en", PARAKEET)


def test_the_second_pass_for_alerts_goes_to_whisper(default):
    asked, router = [], Router(Condition(), None, default.model)
    decoder = Decoder(lambda request: asked.append(request) or default.submit(request))
    (call,) = utterances(sample("mayday-100m"))[:1]
    first = decoder.finish(decoder.start("", call, router, Priority.FRESH))
    assert "mayday" in with_phrases(decoder, first, router, DEFAULT_PHRASES).lower()
    assert (first.segment.model, asked[-1].model) == (PARAKEET, SMALL)


def test_with_no_network_the_cached_whisper_small_serves_and_doctor_says_so(tmp_path, monkeypatch):
    preparation.fetch(SMALL)
    (tmp_path / (name := "models--openai--whisper-small")).symlink_to(f"{HF_HUB_CACHE}/{name}")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = helivox("transcribe", sample_path("stop-300m"), "--format", "jsonl", model="auto")
    assert (f'"{SMALL}"' in done.stdout, "stands in" in done.stderr) == (True, True), done.stderr
    assert f"{SMALL} stands in" in helivox("doctor", model="auto").stdout


def test_a_job_that_names_no_model_trains_one_that_knows_its_language(registry):
    def model(recipe, language="en", **more):
        return model_to_train(JobSpec("", recipe, **more), clips(language=language), registry)

    assert model("tuned") == model("wmr2l", "de") == model("starter") == PARAKEET
    assert (
        model("tuned", "zh")
        == model("tuned", None)
        == model("prl-das")
        == model("wmr2l", task="translate")
        == SMALL
    )
    assert model("wmr2l", start=starter_for(MODEL).version) == MODEL
    with pytest.raises(BadInput, match="prl-das needs a Whisper model"):
        check_model(JobSpec("", "prl-das", PARAKEET), clips())
    with pytest.raises(BadInput, match="does not know zh"):
        check_model(JobSpec("", "tuned", PARAKEET), clips(language="zh"))
