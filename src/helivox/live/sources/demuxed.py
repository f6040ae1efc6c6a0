"""The sources that FFmpeg opens itself: a recorder's RTSP server, and a sound card."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, urlsplit

import av

from helivox.audio.decoding import AsFloats, check_limits
from helivox.audio.samples import Seconds
from helivox.errors import BadInput, Unavailable
from helivox.live.sources.timeline import Piece

_PATIENCE: Seconds = 5.0
_RECORDERS_CLOCK: Seconds = 0.15  # many stamp a packet with the time at which they send it
_ALSA_CONFIG = Path("/usr/share/alsa/alsa.conf")
# Other plug-ins take arguments that name files to write, and commands to run.
_CARD = r"[\w-]+|(hw|plughw|dsnoop|default|sysdefault):[\w=,]+"


@dataclass(frozen=True)
class Rtsp:
    url: str = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            is_plain = re.fullmatch(r"[!-~]+", url) and url.count("@") == parts.netloc.count("@")
            if is_plain and parts.hostname and parts.port != 0:
                return cls(url)
        except ValueError:
            pass
        raise BadInput(
            "an RTSP source looks like rtsp://USER:PASSWORD@HOST:554/PATH, with any spaces and "
            "special characters percent-encoded"
        )

    def __str__(self) -> str:
        """The host alone, since recorders also take a password or a token in the path."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"

    def pieces(self, skipped: Counter[str]) -> Iterator[Piece | None]:
        options = {
            "rtsp_transport": "tcp",  # which loses nothing, and opens no port here
            "allowed_media_types": "audio",
            "protocol_whitelist": "tcp,tls",
            "timeout": str(round(_PATIENCE * 1e6)),
            "probesize": "32",
            "analyzeduration": "1",
        }
        return _demux(self.url, "rtsp", options, skipped, timed=True)


@dataclass(frozen=True)
class SoundCard:
    device: str
    channels: int
    rate: int

    @classmethod
    def parse(cls, text: str) -> Self:
        device, _, query = text.removeprefix("alsa:").partition("?")
        settings = {"channels": "2", "rate": "48000"} | dict(parse_qsl(query, True))
        if len(settings) > 2 or not all(map(str.isdecimal, settings.values())):
            raise BadInput("a sound card's settings look like alsa:plughw:1?channels=8&rate=48000")
        if not re.fullmatch(_CARD, device):
            raise BadInput(f"{device!r} is not a sound card such as default or plughw:1")
        card = cls(device, int(settings["channels"]), int(settings["rate"]))
        check_limits(card.rate, card.channels)
        return card

    def __str__(self) -> str:
        return f"alsa:{self.device}?channels={self.channels}&rate={self.rate}"

    def pieces(self, skipped: Counter[str]) -> Iterator[Piece | None]:
        if _ALSA_CONFIG.exists():  # PyAV's own ALSA library looks where it was built
            os.environ.setdefault("ALSA_CONFIG_PATH", str(_ALSA_CONFIG))
        options = {"sample_rate": str(self.rate), "ch_layout": f"{self.channels}C"}
        # Its timestamps are the system clock's, which may jump.
        try:
            yield from _demux(self.device, "alsa", options | {"probesize": "32"}, skipped, False)
        except OSError:  # FFmpeg has one error for every cause
            cause = "the card is missing, in use, or does not take this rate and channel count"
            raise Unavailable(cause) from None


def _demux(
    name: str, kind: str, options: dict[str, str], skipped: Counter[str], timed: bool
) -> Iterator[Piece | None]:
    with av.open(name, "r", kind, container_options=options, timeout=_PATIENCE) as container:
        if not container.streams.audio or not container.streams.audio[0].codec_context:
            raise BadInput("it has no audio in a codec that is supported")
        track, floats = container.streams.audio[0], AsFloats()
        for packet in container.demux(track):
            try:
                for frame in track.decode(packet):
                    position = frame.time if timed else None
                    yield Piece(floats(frame).T, frame.sample_rate, position, _RECORDERS_CLOCK)
            except av.FFmpegError:
                skipped["malformed"] += 1
                yield None  # or a stream of nothing else could never be closed
    raise Unavailable("the stream has ended")
