from concurrent.futures import Future
from copy import replace

import pytest

from helivox.acoustics.gas import Shift
from helivox.condition import AUTO, NO_ADAPTER, Condition
from helivox.pipeline.decoder import Decoder
from helivox.pipeline.events import Utterance
from helivox.pipeline.routing import Router
from helivox.pipeline.segmenter import Span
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


def doubted(condition, confidences, times=1):
    """The shifts that stand, and the count of requests. `confidences` are by revision."""
    asked = []

    def submit(request):
        asked.append(request)
        (answer := Future()).set_result(replace(WORDS, confidence=confidences[request.revision]))
        return answer

    utterance = Utterance(1, 0, Span(0, 1, 0, 1, True), noise(1), RATE, Shift(2.4))
    decoder, router = Decoder(submit), Router(condition, None, None)
    decodings = (decoder.start("", utterance, router, Priority.BULK) for _ in range(times))
    return [decoder.finish(one).segment.shift for one in decodings], len(asked)


@pytest.mark.parametrize(("again", "factor"), [(0.9, 2.64), (0.4, 2.4)])
def test_doubtful_words_are_tried_at_a_higher_shift_and_the_surer_stand(again, factor):
    assert doubted(Condition(), {0: 0.5, 3: again}) == ([factor], 2)


def test_a_given_shift_is_never_doubted_and_a_hard_line_is_not_recognised_twice_for_ever():
    assert doubted(Condition(shift=2.4), {0: 0.5}) == ([2.4], 1)
    assert doubted(Condition(), {0: 0.6, 3: 0.5}, times=50)[1] < 56


def test_a_plan_leaves_nothing_open():
    plan = Router(Condition(front_end="soft-das"), None, None).plan(Shift(2))
    assert None not in vars(plan).values()
    assert (plan.language, plan.adapter, plan.correction.max_stretch) == (AUTO, NO_ADAPTER, 1.8)
