"""Which utterances only repeat another channel's, so that each is captioned once."""

import math
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field

from helivox.acoustics.leakage import EARLIEST, LATEST, Leak, explains, find_leak
from helivox.audio.samples import Samples, Seconds, resample, to_samples
from helivox.pipeline.history import History
from helivox.pipeline.segmenter import Stretch

_SAME_DB = 1.0
_SAME_TIME: Seconds = 0.001
_SEAM: Seconds = 0.02
_UNHEARD: Seconds = 0.3
"""How far a live source's analysis may be behind that of its leak."""


@dataclass(frozen=True)
class Line:
    """Where a channel comes from. The tracks of one source are in step to the sample."""

    track: int
    source: str = ""


@dataclass
class _Track:
    rate: int
    line: Line
    origin: Seconds
    history: History = field(default_factory=History)

    @property
    def end(self) -> Seconds:
        return self.origin + self.history.length / self.rate


class Crosstalk[Name: (int, str)]:
    """For any thread. All channels' times are on one clock."""

    def __init__(self) -> None:
        self._tracks: dict[Name, _Track] = {}
        self._copies: dict[Name, deque[Stretch]] = defaultdict(lambda: deque(maxlen=8))
        self._lock = threading.Lock()

    def hear(self, channel: Name, line: Line, samples: Samples, rate: int, start: Seconds) -> None:
        with self._lock:
            track = self._tracks.get(channel)
            if not track or track.rate != rate or abs(track.end - start) > _SEAM:
                track = self._tracks[channel] = _Track(rate, line, start)
            track.line, track.origin = line, start - track.history.length / rate
            track.history.add(samples)

    def forget(self, channel: Name, before: Seconds = math.inf) -> None:
        """No utterance that starts `before` will be asked about. By default, forget all of it."""
        with self._lock:
            if before == math.inf:
                self._tracks.pop(channel, None)
            elif track := self._tracks.get(channel):
                track.history.forget_before(to_samples(before - LATEST - track.origin, track.rate))

    def original(self, channel: Name, start: Seconds, end: Seconds) -> Name | None:
        """The channel whose voice is all that `channel` holds then. When in doubt there is none."""
        with self._lock:
            if not (own := self._tracks.get(channel)):
                return None
            # Whoever puts two channels on one line wants both.
            others = [(name, one) for name, one in self._tracks.items() if one.line != own.line]
        if not others:
            return None
        heard = self._read(own, start, to_samples(end - start, rate := own.rate), rate)
        for name, other in others:
            if (until := min(end, other.end)) <= max(end - _UNHEARD, start):
                continue
            both = heard[: to_samples(until - start, rate)]
            reach = to_samples(LATEST, rate) + to_samples(EARLIEST, rate)
            leak = find_leak(both, self._read(other, start - LATEST, len(both) + reach, rate), rate)
            if leak and _is_lesser(leak, own, other) and explains(leak, both, rate):
                with self._lock:  # two channels must never each give way to the other
                    if not any(a < end and start < b for a, b in self._copies[name]):
                        self._copies[channel].append((start, end))
                        return name
        return None

    def _read(self, track: _Track, start: Seconds, length: int, rate: int) -> Samples:
        with self._lock:
            first = to_samples(start - track.origin, track.rate)
            own = track.history.between(first, first + math.ceil((length + 1) * track.rate / rate))
        return resample(own, track.rate, rate)[:length]


def _is_lesser(leak: Leak, own: _Track, other: _Track) -> bool:
    """Quieter and not earlier; or else as loud, on the same source, and later in time or order."""
    in_step = own.line.source == other.line.source
    if abs(leak.gain_db) > _SAME_DB:
        return leak.gain_db < 0 and not (in_step and leak.lag < -_SAME_TIME)
    return in_step and (to_samples(leak.lag, own.rate), own.line.track - other.line.track) > (0, 0)
