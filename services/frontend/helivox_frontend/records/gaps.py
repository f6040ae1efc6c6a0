"""Where a channel's audio, recording or captions are missing. Losses close together are one gap."""

import threading
from dataclasses import dataclass

from helivox.audio.samples import Seconds
from helivox.live.entries import Kind
from helivox.messages import Code
from helivox_frontend.records.logbook import Logbook

NO_AUDIO, NOT_RECORDED, NOT_CAPTIONED = "no audio", "not recorded", "not captioned"
_TEXTS = {
    NO_AUDIO: Code.NO_AUDIO,
    NOT_RECORDED: Code.NOT_RECORDED,
    NOT_CAPTIONED: Code.NOT_CAPTIONED,
}
_CLOSE: Seconds = 3.0
_LONGEST: Seconds = 600.0


@dataclass
class _Gap:
    topic: str
    start: Seconds
    end: Seconds
    lost: Seconds


class Gaps:
    """`note` never waits for the disk."""

    def __init__(self, logbook: Logbook, channel: str) -> None:
        self._logbook, self._channel = logbook, channel
        self._gaps: list[_Gap] = []
        self._lock = threading.Lock()

    def note(self, topic: str, start: Seconds, end: Seconds) -> None:
        with self._lock:
            last = next((gap for gap in reversed(self._gaps) if gap.topic == topic), None)
            if last and start - last.end < _CLOSE:
                last.end, last.lost = end, last.lost + end - start
            else:
                self._gaps.append(_Gap(topic, start, end, end - start))

    def log(self, now: Seconds) -> None:
        """Those that are over."""
        with self._lock:
            over = [g for g in self._gaps if now > min(g.end + _CLOSE, g.start + _LONGEST)]
            self._gaps = [gap for gap in self._gaps if gap not in over]
        for gap in over:
            span = round(gap.end - gap.start, 3)
            text = _TEXTS[gap.topic](seconds=gap.lost, span=span)
            self._logbook.add(
                Kind.GAP, text, gap.start, duration=span, channel=self._channel, topic=gap.topic
            )
