"""One channel's voice for those who listen. It waits for nothing, and skips no sound."""

import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import replace
from pathlib import Path

from helivox.acoustics.corrections.amgan.correction import voice_corrector
from helivox.acoustics.corrections.amgan.weights import read_generator
from helivox.acoustics.corrections.envelope import EnvelopeCorrector
from helivox.acoustics.gas import Shift
from helivox.live.sources.rtp_out import RtpSender
from helivox.live.sources.sdp import Session, ip_address
from helivox.live.sources.timeline import Block

_MOST_BLOCKS = 50  # a second or two. Older sound is of no use to someone who listens live.


class Listeners:
    def __init__(self) -> None:
        self.shift = Shift()
        """Any thread may set it."""
        self._generator: Path | None = None
        self.failure: str | None = None
        self._corrector: EnvelopeCorrector | None = None
        self._held = 0
        self._listeners: dict[queue.Queue[Block], bool] = {}
        self._sender: RtpSender | None = None
        self._is_closed = False
        self._lock = threading.Lock()

    @contextmanager
    def listening(self, raw: bool) -> Iterator[queue.Queue[Block]]:
        """The queue is shut down when the channel closes."""
        blocks: queue.Queue[Block] = queue.Queue()
        with self._lock:
            if self._is_closed:
                blocks.shutdown()
            self._listeners[blocks] = raw
        try:
            yield blocks
        finally:
            with self._lock:
                del self._listeners[blocks]

    def send_to(self, sdp: str | None, interface: str | None = None) -> None:
        address = ip_address(interface) if interface else None
        sender = RtpSender(Session.parse(sdp), address) if sdp else None
        with self._lock:
            if self._sender:
                self._sender.close()
            self._sender, self.failure = sender, None

    def close(self) -> None:
        self.send_to(None)
        with self._lock:
            self._is_closed = True
            for blocks in self._listeners:
                blocks.shutdown()

    def use(self, generator: Path | None) -> None:
        if generator != self._generator:
            if generator:
                read_generator(generator)  # into its cache, here where waiting is harmless
            with self._lock:
                self._generator, self._corrector = generator, None

    def push(self, block: Block) -> None:
        with self._lock:
            if self._is_closed:
                return
            corrected = self._correct(block)
            for blocks, raw in self._listeners.items():
                if blocks.qsize() >= _MOST_BLOCKS:
                    with suppress(queue.Empty):
                        blocks.get_nowait()
                if heard := block if raw else corrected:
                    blocks.put(heard)
            if self._sender and corrected:
                try:
                    self._sender.send(corrected)
                    self.failure = None
                except OSError as error:
                    self.failure = f"the voice cannot be sent: {error.strerror}".lower()

    def _correct(self, block: Block) -> Block | None:
        if not self._sender and all(self._listeners.values()):
            self._corrector = None
            return None
        if not self._corrector or not block.follows:
            self._corrector = voice_corrector(block.rate, self.shift, self._generator)
            self._held = 0
        if self._corrector.shift != (shift := self.shift):
            self._corrector.move(shift)
        samples = self._corrector.push(block.samples[0])
        start = block.start - self._held / block.rate
        self._held += block.samples.size - len(samples)
        return replace(block, samples=samples[None], start=start) if len(samples) else None
