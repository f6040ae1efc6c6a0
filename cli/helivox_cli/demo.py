"""`helivox up --demo`: a bundled recording in the terminal, and a dive playing in the console."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np

from helivox import samples
from helivox.audio.decoding import RawFormat, read_audio
from helivox.audio.samples import Seconds
from helivox.client import Client
from helivox.condition import Condition
from helivox.errors import HelivoxError
from helivox.formats.transcripts import Format
from helivox.live.channel import Channel
from helivox.live.entries import WARNINGS, Kind, Query
from helivox.live_client import LiveClient
from helivox.runtime.settings import Settings
from helivox.runtime.threads import Threads
from helivox.transcript import Segment
from helivox_cli import terminal

_RATE, _HISS = 48_000, 0.001
_ROUND: Seconds = 45.0
_ROUNDS = 80
"""An hour, after which it stops filling the disk."""

# Each channel's depth, and when in a round it says what. The call for help comes once.
_PARTS = {
    "Demo diver 1 (simulated)": (200, 1, itertools.repeat("dive-200m")),
    "Demo diver 2 (simulated)": (
        100,
        15,
        ["digits-100m", "mayday-100m", *["digits-100m"] * _ROUNDS],
    ),
    "Demo supervisor (simulated)": (0, 24, itertools.repeat("dive-air")),
}


def transcribe_sample(settings: Settings) -> None:
    terminal.notice("A simulated dive at 200 m, through gRPC, Redis and Ray Serve:")
    text = Format(samples.DIVE_200M.name, name_file=False, name_channel=False)
    address = settings.own_address(settings.speech_port)
    try:
        with Client(address, settings.key, tls_ca=settings.own_authority) as client:
            for event in client.transcribe(samples.DIVE_200M, Condition()):
                if isinstance(event, Segment):
                    terminal.result(text.render(event))
    except HelivoxError as error:
        terminal.failure(f"the demo failed: {error}")


@contextmanager
def playing(settings: Settings) -> Iterator[None]:
    """Only while the vessel has no channel of its own, so that nobody takes it for real."""
    address = settings.own_address(settings.speech_port)
    with (
        LiveClient(address, settings.key, tls_ca=settings.own_authority, user="demo") as client,
        Threads() as threads,
    ):
        threads.start("demo", lambda: _direct(client, threads.stopping))
        yield


def _direct(client: LiveClient, stop: threading.Event) -> None:
    def names() -> set[str]:
        return {status.channel.name for status in client.channels()}

    players: dict[str, Threads] = {}
    end = time.monotonic() + _ROUNDS * _ROUND
    while time.monotonic() < end:
        with suppress(HelivoxError):  # while the front end restarts
            if (present := names()) - _PARTS.keys():
                break
            for name, (depth_m, _, _) in _PARTS.items():
                if name not in present and name not in players:
                    client.add_channel(Channel(name, "grpc", depth_m=depth_m, language="en"))
                if not (player := players.setdefault(name, Threads())):
                    player.start("demo", partial(_play, client, name))
        if stop.wait(1):
            break
    with suppress(HelivoxError):
        for name in names() & _PARTS.keys():
            client.remove_channel(name)
        _tidy_up(client)


def _tidy_up(client: LiveClient) -> None:
    """Or a real dive would begin with the demo's call for help, and its audio be kept for good."""
    own = {
        entry.id for entry in client.search(Query(kinds=(Kind.ALERT,))) if entry.channel in _PARTS
    }
    for entry in list(client.search(Query(kinds=(*WARNINGS, Kind.HOLD), only_open=True))):
        if entry.channel in _PARTS:
            client.acknowledge(entry.id)
        elif entry.kind == Kind.HOLD and entry.about in own:
            client.release(entry.id)


def _play(client: LiveClient, name: str) -> None:
    def rounds() -> Iterator[bytes]:
        _, start, recordings = _PARTS[name]
        for recording in recordings:
            sound = _HISS * np.random.default_rng().standard_normal(round(_ROUND * _RATE), "f4")
            (voice,), _ = read_audio(samples.FOLDER / f"{recording}.opus")
            sound[start * _RATE :][: len(voice)] += voice
            yield sound.tobytes()

    with suppress(HelivoxError):
        client.send(name, rounds(), RawFormat("f32le", _RATE))
