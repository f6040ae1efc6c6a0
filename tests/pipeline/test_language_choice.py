"""Which model and language an utterance ends with, given what each model hears in it."""

from concurrent.futures import Future

import pytest

from helivox.acoustics.gas import Shift
from helivox.condition import Condition
from helivox.pipeline.decoder import Decoder
from helivox.pipeline.events import Utterance
from helivox.pipeline.routing import Router
from helivox.pipeline.segmenter import Span
from helivox.recognition.checkpoints import DEFAULT_MODEL, PARAKEET, SMALL, TURBO
from helivox.recognition.defaults import preferred
from helivox.recognition.types import Hypothesis, Priority, Rejection, Word
from tests.support import RATE, noise

FILE, LIVE = Priority.BULK, Priority.FRESH


def decoded(parakeet, whisper, last, priority, cries=(), seconds=0.8, confidence=0.9):
    """The segment, and the models that were asked. Each detects a language with a confidence."""
    asked = []

    def submit(request):
        model = preferred(request.language or request.expected_language, False, priority)[0]
        detected = parakeet if model == PARAKEET else whisper
        language = (request.language, 1) if request.language else detected
        heard = Hypothesis("Go.", (Word("Go.", 0, 1, 0.9),), confidence, *language, model)
        if language[0] == "und":
            heard = Hypothesis("", (), 0, *language, model, Rejection.OTHER_LANGUAGE)
        asked.append(model)
        (answer := Future()).set_result(heard)
        return answer

    span = Span(0, 2, 0, seconds, True, voiced=((0, seconds),), cries=cries)
    decoder = Decoder(submit, languages={1: last} if last else {})
    router, utterance = (
        Router(Condition(), None, DEFAULT_MODEL),
        Utterance(1, 0, span, noise(2), RATE, Shift()),
    )
    return decoder.finish(decoder.start("", utterance, router, priority)).segment, asked


@pytest.mark.parametrize(
    ("parakeet", "whisper", "last", "priority", "language", "models"),
    [
        (("en", 0.99), None, None, FILE, "en", [PARAKEET]),
        (("en", 0.99), None, "zh", FILE, "en", [PARAKEET]),
        (("en", 0.6), None, "zh", FILE, "zh", [PARAKEET, TURBO]),
        (("en", 0.99), None, "de", FILE, "de", [PARAKEET, PARAKEET]),
        (("und", 0.6), None, "en", FILE, "en", [PARAKEET, PARAKEET]),
        (("und", 0.6), ("en", 0.7), None, FILE, "en", [PARAKEET, TURBO, PARAKEET]),
        (("und", 0.99), ("ja", 0.99), "en", FILE, "ja", [PARAKEET, TURBO]),
        (("und", 0.99), ("zh", 0.8), "en", FILE, "zh", [PARAKEET, TURBO]),
        (("und", 0.99), ("en", 0.6), "en", FILE, "zh", [PARAKEET, TURBO, TURBO]),
        (("und", 0.99), ("de", 0.99), None, FILE, "de", [PARAKEET, TURBO, PARAKEET]),
        (("und", 0.99), ("zh", 0.99), None, LIVE, "zh", [PARAKEET, SMALL]),
        (None, ("zh", 0.99), "zh", LIVE, "zh", [SMALL]),
        (None, ("en", 0.99), "zh", LIVE, "en", [SMALL, PARAKEET]),
    ],
)
def test_a_sure_model_decides_and_else_the_channels_last_language(
    parakeet, whisper, last, priority, language, models
):
    segment, asked = decoded(parakeet, whisper, last, priority)
    assert (segment.language, segment.model, asked) == (language, models[-1], models)


def test_for_more_than_a_word_whisper_is_asked_before_the_channels_last_language():
    assert decoded(("und", 0.6), ("zh", 0.99), "en", FILE, seconds=2)[0].language == "zh"
    assert decoded(("und", 0.6), ("zh", 0.6), "en", FILE, seconds=2)[0].language == "en"


@pytest.mark.parametrize(("whisper", "language"), [(("en", 0.7), "zh"), (("en", 0.99), "en")])
def test_a_doubtful_word_ends_a_channels_mandarin_only_if_whisper_agrees(whisper, language):
    assert decoded(("en", 0.99), whisper, "zh", FILE, confidence=0.6)[0].language == language


def test_a_mandarin_call_that_is_drawn_out_like_a_scream_keeps_its_words():
    segment, _ = decoded(("und", 0.99), ("zh", 0.99), "en", FILE, cries=((0, 1),))
    assert (segment.text, segment.model) == ("Go.", TURBO)
