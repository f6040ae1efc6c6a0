"""Session descriptions (RFC 8866): where an RTP stream goes, and how it is coded."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Self

from helivox.audio.decoding import check_limits
from helivox.errors import BadInput

# RTP's name: FFmpeg's codec, and the bytes of a sample where those are fixed.
_CODECS = {
    "L16": ("pcm_s16be", 2),
    "L24": ("pcm_s24be", 3),
    "PCMU": ("pcm_mulaw", 1),
    "PCMA": ("pcm_alaw", 1),
    "G722": ("g722", None),
    "OPUS": ("libopus", None),
}
_STATIC = {0: "PCMU/8000", 8: "PCMA/8000", 9: "G722/8000", 10: "L16/44100/2", 11: "L16/44100"}

type Address = ipaddress.IPv4Address | ipaddress.IPv6Address


@dataclass(frozen=True)
class Payload:
    codec: str
    sample_bytes: int | None
    clock_rate: int
    rate: int
    tracks: int


@dataclass(frozen=True)
class Session:
    address: Address
    port: int
    payloads: dict[int, Payload | None]
    """By type, in order of preference. None for one that is not speech, such as key tones."""
    ttl: int = 1
    source_filter: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Its first audio stream."""
        common, *streams = re.split(r"(?im)^m=", _tidied(text))
        stream = next((one for one in streams if one.lower().startswith("audio")), "")
        media = re.match(r"(?i)audio (\d+)\S* (\S+)((?: \d+)+)", stream)
        if not media:
            raise BadInput("the SDP has no line such as 'm=audio 5004 RTP/AVP 96'")
        if media[2].upper() not in ("RTP/AVP", "RTP/AVPF"):
            raise BadInput(f"the SDP asks for {media[2]}; only RTP/AVP is supported")
        if not 0 < int(media[1]) < 2**16:
            raise BadInput(f"the SDP's port is {media[1]}; for an RTSP server, give its URL")
        lines = f"{stream}\n{common}"  # the stream's own lines win
        connection = re.search(r"(?im)^c=IN IP([46]) ([^/\s]+)(?:/(\d+))?", lines)
        if not connection:
            raise BadInput("the SDP has no line such as 'c=IN IP4 192.168.1.20'")
        payloads = {int(number): _payload(int(number), stream) for number in media[3].split()}
        if not any(payloads.values()):
            raise BadInput(f"the SDP names no codec of {', '.join(_CODECS)} in an 'a=rtpmap' line")
        ttl = min(int(connection[3] or 1), 255) if connection[1] == "4" else 1
        rule = re.search(r"(?im)^a=source.?filter\b ?:? ?(.*)", lines)
        return cls(
            ip_address(connection[2]), int(media[1]), payloads, ttl, rule and rule[1].lower()
        )

    def sender(self) -> Address | None:
        """The only machine to be listened to. A filter that was passed over would let others in."""
        if self.source_filter is None:
            return None
        if not (only := re.fullmatch(r"incl in \S+ \S+ (\S+)", self.source_filter)):
            example = "a=source-filter: incl IN IP4 * 192.168.1.9"
            raise BadInput(f"the SDP's source filter must admit one sender, as in {example!r}")
        return ip_address(only[1])

    def __str__(self) -> str:
        host = f"[{self.address}]" if self.address.version == 6 else self.address
        return f"rtp://{host}:{self.port}"


def ip_address(text: str) -> Address:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        raise BadInput(f"{text!r} is not an IP address") from None


def _tidied(text: str) -> str:
    """With no space that a typist may or may not put."""
    lines = "\n".join(" ".join(line.split()) for line in text.split("\n"))
    return re.sub(" ?([=/]) ?", r"\1", lines)


def _payload(number: int, stream: str) -> Payload | None:
    mapped = re.search(rf"(?im)^a=rtpmap ?: ?{number} (\S+(?: \d+$)?)", stream)
    given = mapped[1].upper() if mapped else _STATIC.get(number, "")
    parts = re.fullmatch(r"([\w.]+)/(\d+)(?:[/ ](\d+))?", given)
    if not parts or parts[1] not in _CODECS or number > 127:
        return None
    name, clock_rate, tracks = parts[1], int(parts[2]), int(parts[3] or 1)
    rate = clock_rate
    if name == "G722":  # RFC 3551 keeps the wrong clock of its first edition
        clock_rate, rate, tracks = 8_000, 16_000, 1
    elif name == "OPUS":  # RFC 7587: its rtpmap always says two
        clock_rate, rate, tracks = 48_000, 48_000, 2 if "sprop-stereo=1" in stream.lower() else 1
    check_limits(rate, tracks)
    return Payload(*_CODECS[name], clock_rate, rate, tracks)
