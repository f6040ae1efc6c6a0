import threading
import time
from concurrent.futures import Future

import pytest

from helivox.errors import BadInput, DeadlineExceeded
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.types import Priority, Request
from tests.programs import wait_until
from tests.support import noise, request


class Gated:
    """Real Whisper, which waits at its first batch so that others queue up."""

    def __init__(self, whisper, workers=1):
        self.name, self.workers, self.max_batch = "gated", workers, 8
        self.batches, self.gate, self._whisper = [], threading.Event(), whisper
        self.window = lambda samples: len(samples) // 80_000
        (loaded := Future()).set_result(self)
        self.for_request = lambda _: loaded

    def recognise(self, requests):
        self.batches.append([one.id for one in requests])
        self.gate.wait()
        return self._whisper.recognise(requests)


@pytest.fixture
def busy(whisper):
    gated = Gated(whisper)
    with LocalRecogniser(gated) as recogniser:
        recogniser.submit(request("first"))
        wait_until(lambda: gated.batches)
        yield recogniser, gated
        gated.gate.set()


def test_fresh_speech_goes_first_in_a_batch_and_the_rest_follows_singly(busy):
    recogniser, gated = busy
    names = ["BULK", "BULK", "INTERIM", "LATE", "FRESH", "FRESH"]
    answers = [recogniser.submit(request(name, priority=Priority[name])) for name in names]
    gated.gate.set()
    assert [answer.result().batch_size for answer in answers] == [1, 1, 1, 1, 2, 2]
    assert gated.batches[1:] == [["FRESH", "FRESH"], ["LATE"], ["INTERIM"], ["BULK"], ["BULK"]]


def test_while_people_are_speaking_a_worker_stays_free_for_them(whisper):
    gated = Gated(whisper, workers=2)
    with LocalRecogniser(gated) as recogniser:
        answers = [recogniser.submit(request("guess", priority=Priority.INTERIM))]
        answers += [recogniser.submit(request("bulk")) for _ in range(3)]
        time.sleep(0.2)  # for the other worker to take bulk work, if it would
        answers.append(recogniser.submit(request("fresh", priority=Priority.FRESH)))
        wait_until(lambda: len(gated.batches) == 2)
        batches = sorted(gated.batches)
        gated.gate.set()
        assert all(answer.result().text for answer in answers)
    assert batches == [["fresh"], ["guess"]]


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
