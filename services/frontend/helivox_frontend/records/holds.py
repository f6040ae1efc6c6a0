"""Incident holds: stretches of time whose audio is never deleted."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterable
from copy import replace
from dataclasses import dataclass
from datetime import datetime

from helivox.audio.samples import Seconds
from helivox.errors import BadInput
from helivox.live.entries import Entry, Kind, stamp
from helivox_frontend.records.archive import REACH
from helivox_frontend.records.logbook import Logbook

AROUND_ALERT: Seconds = 10 * 60
_FOR_EVER: Seconds = 1e11


@dataclass(frozen=True)
class _Span:
    start: Seconds
    end: Seconds
    by_alert: bool


class Holds:
    def __init__(self, logbook: Logbook) -> None:
        self._logbook = logbook
        self._spans: dict[int, _Span] = logbook.kept("holds", dict[int, _Span], {})
        self.cover = _cover(self._spans.values())
        """Whether the file that starts then is held."""

    def set(self, reason: str, since: datetime | None, until: datetime | None, who: str) -> Entry:
        if not (spans := list(self._logbook.clock.spans(since, until))):
            raise BadInput("Helivox was not running at any time in that range")
        first, last = (stamp(time) if time else None for time in (since, until))
        text = f"{reason.strip() or 'incident'}: from {first or 'the start'} to {last or 'release'}"
        return self._add(text, spans[0][0], min(spans[-1][1], _FOR_EVER), who=who)

    def around(self, alert: Entry) -> None:
        """Calls that come close together share one."""
        at, margin = alert.steady, AROUND_ALERT / 2
        own = (span for span in self._spans.values() if span.by_alert)
        if not any(span.start + margin < at < span.end - margin for span in own):
            text = f"{alert.topic}: {AROUND_ALERT // 60:.0f} minutes either side of the alert"
            self._add(text, at - AROUND_ALERT, at + AROUND_ALERT, about=alert.id)

    def release(self, number: int, who: str) -> Entry:
        with self._logbook.writing():
            hold = self._logbook.get(number, Kind.HOLD)
            if hold.closed_by:
                return hold
            self._keep({key: span for key, span in self._spans.items() if key != number})
            self._logbook.add(Kind.RELEASED, hold.text, who=who, about=number)
            return self._logbook.put(replace(hold, closed_by=who))

    def _add(
        self,
        text: str,
        start: Seconds,
        end: Seconds,
        who: str | None = None,
        about: int | None = None,
    ) -> Entry:
        with self._logbook.writing():
            hold = self._logbook.add(Kind.HOLD, text, who=who, about=about)
            self._keep(self._spans | {hold.id: _Span(start, end, about is not None)})
            return hold

    def _keep(self, spans: dict[int, _Span]) -> None:
        self._spans, self.cover = spans, _cover(spans.values())
        self._logbook.keep("holds", spans)


def _cover(spans: Iterable[_Span]) -> Callable[[Seconds], bool]:
    ordered = sorted(spans, key=lambda span: span.start)
    starts = [span.start - REACH for span in ordered]
    latest_ends = list(itertools.accumulate((span.end for span in ordered), max, initial=-math.inf))
    return lambda at: at < latest_ends[bisect.bisect_left(starts, at)]
