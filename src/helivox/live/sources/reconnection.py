"""A live source as timed blocks, for as long as it takes."""

import time
from collections import Counter
from collections.abc import Iterator

import av

from helivox.audio.samples import Seconds
from helivox.errors import DamagedAudio, HelivoxError
from helivox.live.sources.kinds import LiveSource
from helivox.live.sources.timeline import STALL, Block, Timeline

_RETRY: Seconds = 1.0
_TICK: Seconds = 0.1
_MOST_AHEAD: Seconds = 0.5


class Feed:
    """Blocks are timed by `time.monotonic`."""

    def __init__(self, not_before: Seconds = 0.0) -> None:
        self.skipped: Counter[str] = Counter()
        self.problem: str | None = None
        """Why no audio comes, if that is known."""
        # A source's first burst is audio from before it was opened.
        self._timeline = Timeline(max(time.monotonic() - STALL, not_before))

    def once(self, source: LiveSource) -> Iterator[Block | None]:
        """None while nothing comes. A source that runs ahead of the clock is held back."""
        try:
            for piece in source.pieces(self.skipped):
                if piece:
                    self.problem = None
                yield from self._timeline.push(piece, time.monotonic())
                if not piece:
                    yield None
                if (ahead := self._timeline.end - time.monotonic() - _MOST_AHEAD) > 0:
                    time.sleep(ahead)
        except Exception:
            yield from self._timeline.flush()
            raise
        yield from self._timeline.flush()

    def follow(self, source: LiveSource) -> Iterator[Block | None]:
        """A source that is lost is tried again for ever. Only a recording ends."""
        while True:
            try:
                yield from self.once(source)
                self.problem = "the recording has ended"
                return
            except DamagedAudio as error:
                self.problem = str(error)
                return
            except HelivoxError as error:
                self.problem = str(error)
            except (OSError, av.FFmpegError) as error:  # whose own text would give a password away
                self.problem = (error.strerror or "it does not answer").lower()
            for _ in range(round(_RETRY / _TICK)):
                yield None
                time.sleep(_TICK)
