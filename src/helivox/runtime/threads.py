"""All background threads start here, stop in one way, and fail where it can be seen."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

_RESTART_S = 1.0

failures: Counter[str] = Counter()
"""How often each kind of work has failed in this process."""
failed_at: dict[str, float] = {}
"""When it last did, by `time.monotonic`."""

log = logging.getLogger(__name__)


@contextmanager
def surviving(name: str) -> Iterator[None]:
    """A failure inside is logged and counted, and goes no further."""
    try:
        yield
    except Exception:
        failures[name] += 1
        failed_at[name] = time.monotonic()
        log.exception("Background work has failed: %s.", name)


class Threads:
    """The threads of one owner. Their work must end soon after `stopping` is set."""

    def __init__(self, stopping: threading.Event | None = None, daemon: bool = True) -> None:
        self.stopping = stopping or threading.Event()
        self._daemon, self._running = daemon, set[threading.Thread]()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, name: str, work: Callable[[], object], restart: bool = False) -> None:
        """With `restart`, work that fails is begun again after a moment."""

        def run() -> None:
            try:
                while True:
                    with surviving(name):
                        work()
                        return
                    if not restart or self.stopping.wait(_RESTART_S):
                        return
            finally:
                self._running.discard(thread)

        thread = threading.Thread(target=run, name=name, daemon=self._daemon)
        self._running.add(thread)
        thread.start()

    def every(self, seconds: float, name: str, work: Callable[[], object]) -> None:
        def repeat() -> None:
            while not self.stopping.wait(seconds):
                with surviving(name):
                    work()

        self.start(name, repeat)

    def stop(self, timeout: float | None = None) -> None:
        """It waits for the threads to end, for `timeout` seconds at most."""
        self.stopping.set()
        give_up = time.monotonic() + (timeout or 0)
        for thread in self._running.copy():
            if thread.is_alive():
                thread.join(None if timeout is None else max(give_up - time.monotonic(), 0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
