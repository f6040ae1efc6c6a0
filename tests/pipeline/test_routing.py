import json
from concurrent.futures import Future
from copy import replace
from types import SimpleNamespace

import pytest

from helivox.acoustics.corrections.physspeed import Schedule
from helivox.audio.decoding import RawFormat
from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.pipeline import Pipeline
from helivox.pipeline.routing import route
from helivox.recognition.loaded import MAX_LOADED, LoadedModels
from helivox.recognition.lora import CONFIG, WEIGHTS
from helivox.recognition.starters import STARTER
from helivox.recognition.types import Hypothesis
from helivox.registry import Adapter, Registry, SavedCondition
from helivox.store import files
from helivox.transcript import Options, Segment
from tests.support import MODEL, RATE, sample, sample_path, segments


@pytest.fixture
def registry(tmp_path):
    return Registry(tmp_path / "store")


@pytest.fixture
def promote(registry, tmp_path):
    def promote(name, condition, model=MODEL):
        (tmp_path / WEIGHTS).write_text(name)
        (tmp_path / CONFIG).write_text('{"peft_type": "LORA", "r": 1, "lora_alpha": 1}')
        card = Adapter(model, condition, condition.correction().version)
        version = registry.add_adapter(tmp_path, card).version
        registry.update(name, lambda _: SavedCondition(name, condition, (version,)))
        return version

    return promote


class Echo:
    """Hears `language`, and names the adapter that it was asked for."""

    model = MODEL

    def __init__(self, language="en"):
        self._language = language

    def submit(self, request, deadline=None):
        language, answer = request.language or self._language, Future()
        answer.set_result(Hypothesis("go", (), 1, language, 1, MODEL, adapter=request.adapter))
        return answer


def test_a_request_gets_the_nearest_condition_in_its_language_within_15_per_cent(registry, promote):
    promote("low", Condition(shift=2.0, language="en"))
    promote("high", Condition(shift=2.3, language="en"))
    promote("中文", Condition(shift=2.1, language="zh-Hant"))
    promote("other-model", Condition(shift=2.1, language="en"), model="openai/whisper-base")

    def name(shift, language, **more):
        return route(
            Condition(shift=shift, language=language, **more), registry, MODEL
        ).default.name

    assert [name(shift, "en") for shift in (1.7, 1.8, 2.1, 2.2, 2.7, 2.8)] == [
        *(None, "low", "low", "high", "high", None)
    ]
    assert (name(2.0, "zh"), name(2.0, "de")) == ("中文", None)
    assert name(2.0, "en", adapter="none") is name(2.0, "en", speed=1.7) is None
    assert route(Condition(shift=2.1, language="en"), registry, MODEL).default.shift == 2.1


def test_a_named_condition_supplies_what_is_not_given(registry, promote):
    saved = Condition(100, 21, language="zh", schedule=Schedule(), vocabulary=("脐带",))
    version = promote("bell", saved)

    def complete(**given):
        return route(Condition(name="bell", **given), registry, MODEL).default

    assert complete() == replace(saved, name="bell", adapter=version)
    assert (complete(depth_m=110).o2_pct, complete(speed=1.5).schedule) == (21, None)
    assert complete(depth_m=0).gas_shift().is_air
    assert complete(adapter="none").adapter is None


def test_an_adapter_never_runs_with_another_model_or_front_end(registry, promote):
    version = promote("bell", Condition(100, speed=1.7))
    for given, model, cause in [
        (Condition(name="bell"), "openai/whisper-base", "is for openai/whisper-tiny"),
        (Condition(100, adapter=version, front_end="envelope"), MODEL, "trained on the correction"),
        (Condition(name="nowhere"), MODEL, "no condition nowhere"),
        (Condition(name="../bell"), MODEL, "cannot name a condition"),
        (Condition(100, adapter="../conditions"), MODEL, "cannot name an adapter"),
    ]:
        with pytest.raises(BadInput, match=cause):
            route(given, registry, model)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_detected_language_gets_its_own_adapter_and_front_end(registry, promote, language):
    version = promote("mandarin", Condition(200, language="zh", speed=2.5))
    given = Condition(shift=2.75)
    events = Pipeline(Echo(language), registry).transcribe(sample_path("dive-200m"), given)
    expected = ("mandarin", version, 2.5) if language == "zh" else (None, STARTER, 2.8)
    assert {(s.condition, s.adapter, round(s.shift + 0.01, 1)) for s in segments(events)} == {
        expected
    }


def test_with_no_depth_each_voice_gets_the_adapter_for_its_own_shift(registry, promote):
    deep, audio = promote("deep", Condition(200)), [sample("dive-200m"), sample("dive-air")]
    for given in Condition(), Condition(200):
        floats = Options(raw=RawFormat("f32le", RATE))
        events = Pipeline(Echo(), registry).transcribe(map(bytes, audio), given, floats)
        assert [segment.adapter for segment in segments(events)] == [deep] * 3 + [STARTER] * 3


def test_only_an_adapter_for_every_depth_serves_every_depth(registry, promote):
    deep = promote("deep", Condition(200))
    registry.update("lost", lambda _: SavedCondition("lost", Condition(), (deep,)))
    assert route(Condition(0), registry, MODEL).default.adapter == STARTER
    own = promote("any", Condition())
    adapters = [route(Condition(depth), registry, MODEL).default.adapter for depth in (0, 200)]
    assert adapters == [own, deep]


def test_a_live_stream_picks_up_a_promotion(registry, promote):
    audio, heard, versions = sample("dive-200m"), Future(), []

    def microphone():
        yield audio[: round(4.7 * RATE)].tobytes()
        heard.result()
        versions.append(promote("deep", Condition(200)))
        yield audio[round(4.7 * RATE) :].tobytes()

    live = Options(raw=RawFormat("f32le", RATE), live=True)
    events = iter(Pipeline(Echo(), registry).transcribe(microphone(), Condition(200), live))
    heard.set_result(first := next(event for event in events if isinstance(event, Segment)))
    assert [segment.adapter for segment in [first, *segments(events)]] == [STARTER, *versions * 2]


def test_a_bounded_set_of_adapters_stays_loaded_and_a_failure_is_tried_again():
    loaded = []

    def adapt(key):
        loaded.append(key[1])
        return SimpleNamespace(memory={"base": 1 / (len(loaded) > 1)})

    models = LoadedModels(adapt, memory=1)
    assert models.get((MODEL, "often")).exception()
    for version in [*(name for n in range(MAX_LOADED) for name in ("often", str(n))), "0"]:
        models.get((MODEL, version)).result()
    assert loaded == ["often", "often", *map(str, range(MAX_LOADED)), "0"]


def test_the_model_used_longest_ago_makes_room_and_shared_weights_count_once():
    loaded = []

    def load(key):
        loaded.append(key)
        return SimpleNamespace(memory={key[0]: 10, key: 1})

    models = LoadedModels(load, memory=25)
    a, a_adapted, b, c = ("a", None), ("a", "v"), ("b", None), ("c", None)
    for key in a, b, a_adapted, a, c, a, a_adapted, b:
        models.get(key).result()
    assert loaded == [a, b, a_adapted, c, b]


def test_a_file_from_a_later_release_or_a_damaged_one_is_named(tmp_path):
    files.save(path := tmp_path / "a.json", saved := SavedCondition("a", Condition(1), ("v",)))
    assert files.load(path, SavedCondition) == saved
    for text, cause in (json.dumps({"format": 2}), "later release"), ("{", "damaged"):
        path.write_text(text)
        with pytest.raises(BadInput, match=cause):
            files.load(path, SavedCondition)
