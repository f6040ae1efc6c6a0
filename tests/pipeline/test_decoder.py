from concurrent.futures import Future

import pytest

from helivox.acoustics.gas import Shift
from helivox.audio.segmenter import Span
from helivox.condition import AUTO, NO_ADAPTER, Condition
from helivox.pipeline.decoder import Decoder
from helivox.pipeline.events import Utterance
from helivox.pipeline.routing import Router
from helivox.recognition.types import Hypothesis, Priority, Rejection
from tests.support import RATE, noise

WORDS = Hypothesis("No gas.", (), 0.8, "en", 1, "model")
NOISE = Hypothesis("", (), 0, "en", 1, "model", Rejection.NOT_SPEECH)


@pytest.mark.parametrize(
    ("answers", "factor"), [((NOISE, WORDS), 2.7), ((WORDS, NOISE), 1), ((NOISE, NOISE), None)]
)
def test_words_under_either_shift_beat_not_speech_under_the_other(answers, factor):
    def submit(request):
        (answer := Future()).set_result(answers[request.revision])
        return answer

    utterance = Utterance(1, 0, Span(0, 1, 0, 1, False), noise(1), RATE, Shift(), Shift(2.7))
    decoder, router = Decoder(submit), Router(Condition(), None, None)
    decoded = decoder.finish(decoder.start("stream", utterance, router, Priority.BULK))
    assert decoded.is_speech == bool(factor)
    assert not factor or (decoded.segment.text, decoded.plan.shift.factor) == ("No gas.", factor)


def test_a_plan_leaves_nothing_open():
    plan = Router(Condition(front_end="soft-das"), None, None).plan(Shift(2))
    assert None not in vars(plan).values()
    assert (plan.language, plan.adapter, plan.correction.max_stretch) == (AUTO, NO_ADAPTER, 1.8)
