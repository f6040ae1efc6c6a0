import threading
from types import SimpleNamespace

import pytest

from helivox.errors import BadInput, DeadlineExceeded
from helivox.recognition.contract import Request
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.models import Models
from tests.support import noise, request, wait_until


class Gated:
    """Real Whisper on one worker, which waits at its first batch so that others queue up."""

    def __init__(self, whisper):
        self.engine = SimpleNamespace(name="gated", workers=1)
        self.batches, self.gate, self._whisper = [], threading.Event(), whisper
        self.window = lambda samples: len(samples) // 80_000

    def recognise(self, requests):
        self.batches.append([one.id for one in requests])
        self.gate.wait()
        return self._whisper.recognise(requests)


@pytest.fixture
def busy(whisper):
    gated = Gated(whisper)
    with LocalRecogniser(Models(lambda _: gated)) as recogniser:
        recogniser.submit(request("first"))
        wait_until(lambda: gated.batches)
        yield recogniser, gated
        gated.gate.set()


def test_waiting_requests_share_a_batch_with_live_ones_first(busy):
    recogniser, gated = busy
    answers = [recogniser.submit(request(name, live=name == "c")) for name in "abc"]
    gated.gate.set()
    assert [answer.result().batch_size for answer in answers] == [3, 3, 3]
    assert gated.batches[1] == ["c", "a", "b"]


def test_a_batch_holds_one_window_and_the_oldest_still_goes_first(busy):
    recogniser, gated = busy
    ends = {"a": 8, "b": 4, "c": 8, "d": 4}
    answers = [recogniser.submit(request(name, end=end)) for name, end in ends.items()]
    gated.gate.set()
    assert all(answer.result().text for answer in answers)
    assert gated.batches[1:] == [["a", "c"], ["b", "d"]]


def test_cancelled_and_expired_requests_never_reach_whisper(busy):
    recogniser, gated = busy
    recogniser.submit(request("cancelled")).cancel()
    expired, wanted = (
        recogniser.submit(request("late"), deadline=0),
        recogniser.submit(request("ok")),
    )
    gated.gate.set()
    assert "bell" in wanted.result().text
    assert isinstance(expired.exception(), DeadlineExceeded)
    assert gated.batches[1:] == [["ok"]]


def test_a_bad_item_fails_alone(busy):
    recogniser, gated = busy
    too_long = Request("bad", noise(31, rate=16_000))
    before, bad, after = map(recogniser.submit, [request("a"), too_long, request("b")])
    gated.gate.set()
    assert isinstance(bad.exception(), BadInput)
    assert "bell" in before.result().text == after.result().text
