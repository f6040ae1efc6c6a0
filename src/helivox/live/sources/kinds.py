"""The kinds of live source, and how each is written. Nothing else is ever opened."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from helivox.errors import BadInput
from helivox.formats.tables import read_text
from helivox.live.sources.demuxed import Rtsp, SoundCard
from helivox.live.sources.recorded import Replay, Sent
from helivox.live.sources.rtp import Rtp
from helivox.live.sources.sdp import Address, Session, ip_address
from helivox.live.sources.timeline import Piece
from helivox.messages import Code

_CHOICE = "give an .sdp file for RTP, an rtsp:// URL, alsa:CARD, grpc, or a recording to replay"
_SCHEME = r"[a-zA-Z][\w+.-]*:"


class LiveSource(Protocol):
    """Its `str` may be shown to anyone."""

    def pieces(self, skipped: Counter[str]) -> Iterator[Piece | None]:
        """None while nothing comes. It raises if the source is lost, and counts what it skips."""


# Each is made from its text and from the network interface, if one is named.
SOURCES: dict[str, Callable[[str, Address | None], LiveSource]] = {
    r"v=0\s": lambda text, interface: Rtp(Session.parse(text), interface),
    r"rtsps?://": lambda text, _: Rtsp.parse(text),
    r"alsa:": lambda text, _: SoundCard.parse(text),
    r"grpc(:\w+)?\Z": lambda text, _: Sent(name=text),
    r"file:/[^\0]*\Z": lambda text, _: Replay(Path(text.removeprefix("file:"))),
}


def parse_source(text: str, interface: str | None = None) -> LiveSource:
    for start, make in SOURCES.items():
        if re.match(start, text):
            return make(text, ip_address(interface) if interface else None)
    kind = re.match(_SCHEME, text)  # no more of it, which may be a password
    raise BadInput(Code.NOT_A_SOURCE(source=kind[0] if kind else text[:80]))


def source_text(given: str, folder: Path = Path()) -> str:
    """A source as a user writes it, with an SDP file read and a recording's path made absolute."""
    given = given.strip()
    if "\n" in given or "\0" in given or any(re.match(start, given) for start in SOURCES):
        return given
    path = folder / Path(given.removeprefix("file:")).expanduser()
    if re.match(_SCHEME, given) and not given.startswith("file:") and not path.exists():
        return given
    if path.suffix.lower() in (".sdp", ".txt"):
        # ffmpeg prints a heading before it.
        description = re.search(r"(?ms)^\s*(v=0\s.*)", read_text(path))
        if not description:
            raise BadInput(f"{path} is not an SDP file: it has no line 'v=0'")
        return description[1]
    if not path.is_file():
        raise BadInput(f"there is no file {path}; {_CHOICE}")
    return f"file:{path.resolve()}"
