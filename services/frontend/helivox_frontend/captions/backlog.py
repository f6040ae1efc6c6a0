"""Speech that waits for its caption. The pool may be down for days, so nothing here scans it."""

import heapq
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from helivox.acoustics.gas import Shift
from helivox.audio.samples import Samples, Seconds
from helivox.condition import Condition
from helivox.pipeline.segmenter import Span, Stretch

_MEMORY_BYTES = {True: 2**26, False: 2**29}
"""For its audio, by whether the archive has that too."""


@dataclass(frozen=True)
class PendingSpeech:
    """An utterance without its audio."""

    channel: str
    origin: Seconds
    """The steady time from which its span counts."""
    span: Span
    shift: Shift
    rival: Shift | None
    condition: Condition
    recorded: bool
    lost: tuple[Stretch, ...] = ()
    """The steady times inside it for which no audio came."""

    @property
    def end(self) -> Seconds:
        return self.origin + self.span.speech_end


@dataclass(order=True)
class Job:
    end: Seconds
    key: str
    speech: PendingSpeech = field(compare=False)
    audio: tuple[Samples, int] | None = field(compare=False, default=None)
    failures: int = 0

    @property
    def audio_bytes(self) -> int:
        return self.audio[0].nbytes if self.audio else 0


class Backlog:
    """For any thread. The oldest comes out first."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._heap = sorted(jobs)
        self._bytes = sum(job.audio_bytes for job in self._heap)
        self._changed, self._closed = threading.Condition(), False

    def __len__(self) -> int:
        return len(self._heap)

    def put(self, job: Job) -> None:
        """Its audio is dropped if there is no room."""
        with self._changed:
            if self._bytes > _MEMORY_BYTES[job.speech.recorded]:
                job.audio = None
            self._bytes += job.audio_bytes
            heapq.heappush(self._heap, job)
            self._changed.notify()

    def take(self) -> Job | None:
        """It waits for one, or gives None once this is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._heap or self._closed)
            if self._closed:
                return None
            job = heapq.heappop(self._heap)
            self._bytes -= job.audio_bytes
            return job

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
