import numpy as np
import pytest

from helivox.acoustics.corrections.envelope import Envelope
from helivox.acoustics.simulation.noises import helmet_noise
from helivox.audio.samples import SPEECH_RATE
from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.pipeline.routing import route
from helivox.recognition.defaults import MODELS
from helivox.recognition.lora import CARD
from helivox.recognition.starters import CORRECTION, STARTER, starter_for
from helivox.recognition.types import Request
from helivox.registry import Adapter, Registry
from helivox.store import files
from tests.support import DIVE, MODEL, cer, request, sample_path, segments, text_of

VERSION = starter_for(MODEL).version


@pytest.mark.parametrize("model", [MODEL, "openai/whisper-base", *MODELS])
def test_the_shipped_adapters_are_small_and_fit_todays_front_end(model, tmp_path):
    starter = starter_for(model)
    card = files.load(starter.folder / CARD, Adapter)
    assert card.correction == CORRECTION == Envelope.version
    assert Registry(tmp_path).add_adapter(starter.folder, card).version == starter.version
    assert sum(file.stat().st_size for file in starter.folder.iterdir()) < 20e6


def test_with_no_settings_the_starter_answers_in_whispers_own_spelling(pipeline):
    events = list(pipeline.transcribe(sample_path("dive-200m"), Condition()))
    assert {segment.adapter for segment in segments(events)} == {VERSION}
    assert cer(DIVE, text_of(events)) < 5
    assert text_of(events).startswith("I")
    assert text_of(events).endswith("14 meters in front of me.")


def test_who_gets_the_starter():
    def adapter(model=MODEL, **given):
        return route(Condition(**given), None, model).default.adapter

    assert adapter() == adapter(depth_m=200) == adapter(adapter=STARTER) == STARTER
    assert adapter(adapter=VERSION) == VERSION
    assert adapter(adapter="none") is adapter(speed=1.7) is adapter(front_end="none") is None
    with pytest.raises(BadInput, match="trained on the correction"):
        adapter(adapter=STARTER, speed=1.7)
    with pytest.raises(BadInput, match="train one"):
        adapter("openai/whisper-medium", adapter=STARTER)


def test_another_language_gets_exactly_the_stock_models_answer(recogniser):
    own, other, stock = (
        recogniser.submit(request(language=language, adapter=adapter)).result()
        for language, adapter in (("en", STARTER), ("de", STARTER), ("de", None))
    )
    assert own.adapter == VERSION
    assert other == stock


def test_an_utterance_of_nearly_30_s_is_heard_to_its_end(recogniser):
    twice = np.tile(request(end=13).samples, 2)
    assert len(twice) > 24 * SPEECH_RATE
    heard = recogniser.submit(Request("long", twice, adapter=STARTER)).result()
    assert cer(f"{DIVE} {DIVE}", heard.text) < 10


def test_noise_that_gets_past_the_detector_gives_no_words(recogniser):
    noises = (helmet_noise(40_000, SPEECH_RATE, np.random.default_rng(n)) for n in range(12))
    answers = [recogniser.submit(Request("noise", one, adapter=STARTER)) for one in noises]
    assert not any(answer.result().text for answer in answers)
