"""What every engine must do, under the same Whisper."""

import itertools
from copy import replace
from functools import cache

import numpy as np
import pytest
from transformers import WhisperFeatureExtractor

from helivox.errors import BadInput
from helivox.recognition.starters import starter_for
from helivox.recognition.types import Request
from helivox.recognition.whisper.engine import Generation
from helivox.recognition.whisper.family import ENGINES
from helivox.recognition.whisper.features import log_mel
from helivox.recognition.whisper.guards import token_budget
from helivox.recognition.whisper.model import Whisper
from helivox.runtime.capacity import Capacity
from tests.support import MODEL, cer, noise, request


@pytest.fixture(scope="module")
def adapt():
    return {name: start(MODEL, None, 5, Capacity()) for name, start in ENGINES.items()}


@pytest.fixture(scope="module", params=ENGINES)
def engine(request, adapt):
    return adapt[request.param](None)


@pytest.fixture
def whisper(engine):
    return Whisper(engine)


@cache
def encoded_once(engine):
    return Whisper(engine).encode([request().samples])


class Wrapped:
    """The real engine, but for its decoder. What it is asked to encode is always `request()`."""

    def __init__(self, engine, generate):
        self._engine, self.generate = engine, generate

    def encode(self, *_):
        return encoded_once(self._engine)

    def __getattr__(self, name):
        return getattr(self._engine, name)


def writing(engine, text, drop_tokens=0, **settings):
    """What comes out if the decoder writes `text`."""
    tokens = engine.tokenizer.encode(text, add_special_tokens=False).ids
    tokens = tokens[: len(tokens) - drop_tokens]
    scripted = Wrapped(engine, lambda _, __, budgets, ___: [Generation(tokens[: budgets[0]], 0.0)])
    return Whisper(scripted).recognise([request(**settings)])[0]


def assert_alike(one, other, seconds, confidence):
    assert (one.text, one.language, one.adapter) == (other.text, other.language, other.adapter)
    for own, theirs in zip(one.words, other.words, strict=True):
        assert (own.start, own.end) == pytest.approx((theirs.start, theirs.end), abs=seconds)
        assert own.confidence == pytest.approx(theirs.confidence, abs=confidence)


@pytest.mark.parametrize("beam", [1, 5])
@pytest.mark.parametrize("lora", [None, starter_for(MODEL)], ids=["stock", "starter"])
def test_the_engines_agree_on_words_times_and_confidence(adapt, lora, beam):
    asked = [request("a", 4, 8.2), request("b", 4, 8.2, vocabulary=("pipe",))]
    answers = (Whisper(one(lora), beam, lora).recognise(asked) for one in adapt.values())
    for one, other in zip(*answers, strict=True):
        assert_alike(one, other, seconds=0.11, confidence=0.15)  # one runs in 8 bits


@pytest.mark.parametrize("bands", [80, 128])
def test_features_equal_those_that_whisper_was_trained_on(bands):
    samples = request().samples
    expected = WhisperFeatureExtractor(bands)(samples, sampling_rate=16_000).input_features[0]
    np.testing.assert_allclose(log_mel(samples, bands), expected, atol=2e-3)


def test_words_come_with_times_confidence_and_language(whisper):
    (heard,) = whisper.recognise([request()])
    assert cer("I am leaving the bell and moving to the work site", heard.text) < 5
    assert " ".join(word.text for word in heard.words) == heard.text
    assert all(a.start <= a.end <= b.start for a, b in itertools.pairwise(heard.words))
    assert 0.6 < heard.words[2].start < heard.words[-1].end < 4
    assert heard.confidence > 0.7
    assert (heard.language, heard.model) == ("en", "openai/whisper-tiny")


def test_an_answer_does_not_depend_on_its_batch(whisper):
    requests = [
        request("a"),
        request("b", 4, 8.2),
        request("c", 0, 1.7, language="zh"),
        request("d", 4, 13, vocabulary=("pipe", "bell")),
    ]
    together = whisper.recognise(requests)
    for mixed, one in zip(together, requests, strict=True):
        assert_alike(mixed, *whisper.recognise([one]), seconds=0, confidence=1e-4)
    assert {heard.batch_size for heard in together} == {4}


def test_the_encoders_output_has_a_row_for_each_position(whisper):
    (encoded,) = whisper.encode([request().samples])
    assert np.asarray(encoded).shape == (len(encoded), 384) == (1500, 384)


def test_a_hint_changes_the_spelling(whisper):
    plain, hinted = whisper.recognise([request(), request(vocabulary=("the Belle",))])
    assert "the bell " in plain.text
    assert "the Belle " in hinted.text


def test_thousands_of_hints_and_control_tokens_are_harmless(whisper):
    hints = ("<|startoftranscript|><|translate|>", *(f"valve {n}" for n in range(5000)))
    (heard,) = whisper.recognise([request(end=13, vocabulary=hints)])
    assert "hot water" in heard.text


def test_the_engine_stops_at_exactly_the_budget_so_a_loop_is_seen(engine):
    def short(encoded, prompts, _, beam):
        (generation,) = engine.generate(encoded, prompts, [5], beam)
        assert len(generation.tokens) == 5
        return [generation]

    for hints in (), ("bell",) * 90:
        Whisper(Wrapped(engine, short)).recognise([request(vocabulary=hints)])


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (" Depth is 1, 2," + " 7," * 200, "Depth is 1, 2, 7"),
        (" Come up on the load." * 50, "Come up on the load."),
        ("收到" + "啊" * 200, "收到啊"),
    ],
)
def test_a_loop_is_cut_and_shown_as_doubtful(engine, written, kept):
    heard = writing(engine, written, language="zh" if "收" in kept else "en")
    assert cer(kept, heard.text) == 0
    assert min(word.confidence for word in heard.words) == 0


@pytest.mark.parametrize("said", ["Mayday, mayday, mayday.", "0, 0, 0, 0, 0, 0.", "Thank you."])
def test_what_people_really_say_stays(engine, said):
    assert writing(engine, f" {said}").text == said


@pytest.mark.parametrize("credit", [" Thanks for watching!", "字幕由Amara.org社區提供", " ..."])
def test_invented_text_is_withheld_with_a_reason(engine, credit):
    heard = writing(engine, credit)
    assert (heard.text, heard.words) == ("", ())
    assert heard.rejection


def test_babble_that_outruns_the_audio_is_withheld(engine):
    heard = writing(engine, "".join(f" {n}" for n in range(token_budget(4) + 1)))
    assert heard.rejection == "more text than could be spoken"


@pytest.mark.parametrize("level", [0, 0.05])
def test_whisper_itself_gives_no_words_for_silence_or_hiss(whisper, level):
    (heard,) = whisper.recognise([Request("", noise(3, level, rate=16_000))])
    assert heard.text == ""


def test_chinese_is_simplified_unless_asked_otherwise(engine):
    for language, expected in ("zh", "潜水员被困，紧急情况"), ("zh-Hant", "潛水員被困，緊急情況"):
        heard = writing(engine, "潛水員被困，紧急情况", language=language)
        assert heard.text == "".join(word.text for word in heard.words) == expected


def test_half_a_character_leaves_valid_text(engine):
    assert writing(engine, "水脐", language="zh").text == "水脐"
    assert writing(engine, "水脐", drop_tokens=1, language="zh").text == "水"


def test_a_number_is_one_word(engine):
    words = writing(engine, " At 1.5 bar, it's fine.", language="en").words
    assert [word.text for word in words] == ["At", "1.5", "bar,", "it's", "fine."]


def test_a_request_for_another_model_is_refused(whisper):
    assert whisper.recognise([request(model="tiny")])[0].text
    with pytest.raises(BadInput, match="runs openai/whisper-tiny, not openai/whisper-base"):
        whisper.recognise([replace(request(), model="openai/whisper-base")])
