"""How far a task has got, and how long it will still take."""

import time
from collections import Counter
from collections.abc import Callable, Mapping

from helivox_trainer.jobs.results import Progress

_REPORT_EVERY_S = 1.0


class ProgressMeter:
    """Work comes in kinds. Each has a guessed cost until its own pace has been seen."""

    def __init__(self, tell: Callable[[Progress], None]) -> None:
        self._tell = tell

    def plan(self, planned: Mapping[str, int], costs: Mapping[str, float]) -> None:
        """This comes before all else."""
        self._planned, self._costs = planned, costs
        self._done: Counter[str] = Counter()
        self._timed: Counter[str] = Counter()
        self._seconds = dict.fromkeys(planned, 0.0)
        self._stage, self._last, self._told = "", time.monotonic(), 0.0

    def stage(self, name: str) -> None:
        self._stage = name
        self._report()

    def advance(self, kind: str, count: int = 1, recalled: bool = False) -> None:
        """What was `recalled` from an earlier attempt says nothing about the pace."""
        now = time.monotonic()
        self._done[kind] += count
        if not recalled:
            self._timed[kind] += count
            self._seconds[kind] += now - self._last
        self._last = now
        if now > self._told + _REPORT_EVERY_S:
            self._report()

    def done(self, kind: str) -> int:
        return self._done[kind]

    def reach(self, kind: str, done: int) -> None:
        """A leap comes from an earlier attempt."""
        count = done - self._done[kind]
        self.advance(kind, count, recalled=count != 1)

    def _report(self) -> None:
        costs, self._told = self._costs, time.monotonic()
        left = {kind: max(count - self._done[kind], 0) for kind, count in self._planned.items()}
        total = sum(count * costs[kind] for kind, count in self._planned.items())
        share = 1 - sum(count * costs[kind] for kind, count in left.items()) / total
        seconds = None
        if timed := sum(count * costs[kind] for kind, count in self._timed.items()):
            paces = {kind: costs[kind] * sum(self._seconds.values()) / timed for kind in left}
            paces |= {
                kind: self._seconds[kind] / count for kind, count in self._timed.items() if count
            }
            seconds = round(sum(count * paces[kind] for kind, count in left.items()))
        self._tell(Progress(self._stage, round(min(share, 0.99), 3), seconds))
