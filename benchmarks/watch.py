"""Live channels that say one thing at a steady pace, so that every caption can be accounted for."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from helivox.live.channel import Channel
from helivox.live.entries import SPEECH, Entry, Kind, Query
from helivox.live_client import LiveClient
from tests.programs import sending, wait_until
from tests.support import RATE, free_port, is_bound, rtp, sample, save, sdp

PERIOD = 6.0


@contextmanager
def watch(live: LiveClient, folder: Path, channels: int) -> Iterator[Counter[str]]:
    """Real RTP senders and a subscriber. The counts are filled in at the end."""
    voice, counts, followed = sample("stop-300m"), Counter[str](), list[Entry]()
    loop = save(folder / "loop.wav", np.pad(voice, (0, round(PERIOD * RATE) - len(voice))))
    entries = itertools.takewhile(lambda entry: entry.kind != Kind.HOLD, live.follow(after=0))
    follower = threading.Thread(target=followed.extend, args=[entries], daemon=True)
    follower.start()
    with ExitStack() as senders:
        for number, port in enumerate(free_port() for _ in range(channels)):
            live.add_channel(Channel(f"Diver {number}", sdp(port), depth_m=300, language="en"))
            wait_until(lambda: is_bound(port))  # noqa: B023
            senders.enter_context(sending(loop, *rtp(port), loops=-1))
        yield counts
        last = time.time()
        wait_until(lambda: len(_heard_since(followed, last)) == channels, 300)
    wait_until(lambda: not any(one.receiving or one.behind_s for one in live.channels()), 600)
    live.hold("the end")
    follower.join()
    counts.update(account(followed, list(live.search(Query()))))


def account(followed: list[Entry], stored: list[Entry]) -> Counter[str]:
    """Whether the log has all that a subscriber saw, each once, and no silent hole."""
    counts, by_id = Counter[str](), {entry.id: entry for entry in stored}
    seen = [entry for entry in followed if entry.kind in SPEECH]
    counts["lost"] = sum(by_id.get(entry.id) != entry for entry in seen)
    counts["doubled"] = len(seen) - len({entry.id for entry in seen})
    captions = sorted((e for e in stored if e.kind in SPEECH), key=lambda e: (e.channel, e.time))
    counts["logged"], counts["late"] = len(captions), sum(entry.late for entry in captions)
    counts["lost"] += len({entry.id for entry in captions} - {entry.id for entry in seen})
    gaps = [(e.channel, e.time.timestamp(), e.duration) for e in stored if e.kind == Kind.GAP]
    for one, then in itertools.pairwise(captions):
        if one.channel != then.channel:
            continue
        start, apart = one.time.timestamp(), (then.time - one.time).total_seconds()
        counts["doubled"] += apart < one.duration
        for at in start + PERIOD * np.arange(1, round(apart / PERIOD)):
            is_told = any(
                channel in (None, one.channel) and begin - PERIOD < at < begin + length + 1
                for channel, begin, length in gaps
            )
            counts["in a logged gap" if is_told else "missing"] += 1
    return counts


def _heard_since(entries: list[Entry], moment: float) -> set[str | None]:
    return {e.channel for e in entries if e.kind in SPEECH and e.time.timestamp() > moment}
