"""Kill each part in turn under calls, live channels and a training job, and account for all."""

import argparse
import itertools
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from copy import replace
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.common import print_header, print_row
from benchmarks.watch import watch
from helivox.audio.sources import Source
from helivox.client import Client
from helivox.condition import Condition
from helivox.corpus.folders import collect
from helivox.errors import HelivoxError, Unavailable
from helivox.live_client import LiveClient
from helivox.training import JobSpec
from helivox.training_client import TrainingClient
from helivox.transcript import Segment
from tests.programs import wait_until
from tests.support import Up, sample_path, survivors
from tests.trainer.support import make_corpus

VICTIMS = {
    "a replica": "ServeReplica:asr:Recogniser",
    "the dispatcher": "ServeReplica:asr:Dispatcher",
    "Ray's head": "gcs/gcs_server",
    "Redis": "-server 127.0.0.1",
    "the front end": "serve frontend",
    "the trainer's worker": "serve trainer",
}
DRAINED = {
    "the front end": "serve frontend",
    "the pool": "serve asr",
    "the trainer": "serve trainer",
}
RECORDING, DIVE = sample_path("dive-200m"), Condition(depth_m=200, language="en")
_CALLERS = 4


@dataclass
class Outcome:
    calls: Counter[str] = field(default_factory=Counter)
    """Those that a front end accepted: right, wrong, or by the name of their error."""
    recovery_s: dict[str, float] = field(default_factory=dict)
    drained: Counter[str] = field(default_factory=Counter)
    captions: Counter[str] = field(default_factory=Counter)
    jobs: Counter[str] = field(default_factory=Counter)

    @property
    def faults(self) -> list[str]:
        counts = {
            "wrong results": self.calls["wrong"],
            "calls that SIGTERM broke": self.drained.total() - self.drained["right"],
            "jobs not done": self.jobs.total() - self.jobs["done"],
            **{name: self.captions[name] for name in ("lost", "doubled", "missing")},
        }
        return [f"{count} {name}" for name, count in counts.items() if count]


class Trial:
    def __init__(self, up: Up, client: Client) -> None:
        self.up, self.client, self.outcome = up, client, Outcome()
        self._right = list(self._finals(self._call()))
        self._lock = threading.Lock()
        self._answered = 0.0
        """When the latest call that came out right was begun."""

    def _call(self, source: Source = RECORDING) -> Iterator[object]:
        return iter(self.client.transcribe(source, DIVE))

    def _finals(self, events: Iterator[object]) -> Iterator[tuple[float, float, list[str]]]:
        for event in events:
            if isinstance(event, Segment):
                yield event.start, event.end, event.text.split()

    def _verdict(self, events: Iterator[object]) -> str:
        """Each utterance once and in order, or an error after some of them."""
        got = []
        try:
            got.extend(self._finals(events))
        except HelivoxError as error:
            return type(error).__name__ if got == self._right[: len(got)] else "wrong"
        return "right" if got == self._right else "wrong"

    def _accepted(self, source: Source = RECORDING) -> Iterator[object]:
        """A refused connection is tried again, and is not counted."""
        while True:
            with suppress(Unavailable):
                next(events := self._call(source))  # which describes the audio
                return events
            time.sleep(0.5)

    def call_once(self) -> str:
        events, began = self._accepted(), time.monotonic()
        verdict = self._verdict(events)
        with self._lock:
            self.outcome.calls[verdict] += 1
            if verdict == "right":
                self._answered = max(self._answered, began)
        time.sleep(0 if verdict == "right" else 1)
        return verdict

    def keep_calling(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self.call_once()

    def kill(self, name: str) -> None:
        victim = wait_until(lambda: self.up.find(VICTIMS[name]))
        victim.kill()
        killed = time.monotonic()
        wait_until(lambda: self.up.find(VICTIMS[name]) not in (None, victim), 300)
        back = time.monotonic()
        wait_until(lambda: self._answered > back, 300)
        self.outcome.recovery_s[name] = time.monotonic() - killed

    def drain(self, name: str) -> None:
        """SIGTERM, while calls have had their first result and are still sending."""
        audio, told = RECORDING.read_bytes(), threading.Event()

        def upload() -> Iterator[bytes]:
            yield audio[: len(audio) * 9 // 10]
            told.wait()
            yield audio[len(audio) * 9 // 10 :]

        wait_until(lambda: self.call_once() == "right", 300)
        calls = [self._accepted(upload()) for _ in range(_CALLERS)]
        firsts = [next(call) for call in calls]
        (process := self.up.find(DRAINED[name])).terminate()
        time.sleep(1)
        told.set()
        for first, call in zip(firsts, calls, strict=True):
            self.outcome.drained[self._verdict(itertools.chain([first], call))] += 1
        wait_until(lambda: not survivors([process]))


def run(folder: Path, requests: int, channels: int, examples: int, drained: list[str]) -> Outcome:
    rows = collect([make_corpus(folder / "corpus")], Condition(100, 21, language="en"))[0]
    with ExitStack() as held:
        up = held.enter_context(Up(folder))
        trial = Trial(up, held.enter_context(Client(up.address)))
        live = held.enter_context(LiveClient(up.address))
        trainer = held.enter_context(TrainingClient(up.trainer))
        threads, stop = held.enter_context(ThreadPoolExecutor(_CALLERS + 1)), threading.Event()
        held.callback(stop.set)

        talking = held.enter_context(ExitStack())
        trial.outcome.captions = talking.enter_context(watch(live, folder, channels))
        spec = JobSpec(trainer.upload(rows), max_examples=examples, front_end="envelope")

        def keep_training() -> None:
            if all(job.ended for job in trainer.jobs()):
                trainer.submit(replace(spec, seed=len(trainer.jobs())))
            wait_until(lambda: up.find("helivox_trainer.task"))

        keep_training()
        callers = [threads.submit(trial.keep_calling, stop) for _ in range(_CALLERS)]
        for step, name in enumerate([*VICTIMS, None], start=1):
            due = requests * step // (len(VICTIMS) + 1)
            wait_until(lambda: trial.outcome.calls["right"] >= due, 3600)  # noqa: B023
            if name == "the trainer's worker":
                keep_training()
            if name:
                trial.kill(name)
        stop.set()
        for caller in callers:
            caller.result()
        for name in drained:
            trial.drain(name)

        wait_until(lambda: trial.call_once() == "right", 300)
        talking.close()
        trial.outcome.jobs.update(list(trainer.watch(job.id))[-1].state for job in trainer.jobs())
    return trial.outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--channels", type=int, default=4)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        outcome = run(Path(folder), args.requests, args.channels, 320, list(DRAINED))
    print_header("Killed", "Seconds until a new call was answered")
    for name, seconds in outcome.recovery_s.items():
        print_row(name, seconds)
    print(f"\nCalls: {dict(outcome.calls)}\nCalls under SIGTERM: {dict(outcome.drained)}")
    print(f"Captions: {dict(outcome.captions)}\nJobs: {dict(outcome.jobs)}")
    raise SystemExit("; ".join(outcome.faults) or 0)


if __name__ == "__main__":
    main()
