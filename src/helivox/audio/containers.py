"""What FFmpeg does not report about a container: false lengths, cut ends and misread layouts."""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass

from helivox.errors import BadInput

OGG_PAGE_BYTES = 65_307
"""The largest page that Ogg allows."""

_OGG_HEADER_BYTES = 27
_LARGEST_TAG_BYTES = 16 * 2**20
_MOST_CHUNKS = 100

type Peek = Callable[[int], bytes]
"""The first so many bytes of a file, or all that it has."""


@dataclass(frozen=True)
class WavLayout:
    data_end: int | None
    """The byte at which the header says that the samples end; None if its writer did not know."""
    chunks_follow: bool = False
    """Whether the header says that metadata follows the samples."""

    def ends_at(self, following: bytes) -> bool:
        """Whether the samples really end where the 9 bytes `following` start."""
        chunk = rb"|.?\w[\w ]{3}" if self.chunks_follow else b""
        return bool(re.match(rb"(?s)\0?(\Z|TAG|ID3|id3 |LIST)" + chunk, following))


def wav_layout(peek: Peek) -> WavLayout | None:
    """Find the samples of a WAV, BWF or RF64 file; None for other files."""
    head = peek(12)
    if head[8:12] != b"WAVE":
        return None
    if head.startswith(b"RIFX"):
        # FFmpeg decodes these as little-endian, which gives loud noise and no error.
        raise BadInput("big-endian WAV (RIFX) is not supported; save it as ordinary WAV or FLAC")
    riff_size, large_size = int.from_bytes(head[4:8], "little"), None
    position = 12
    for _ in range(_MOST_CHUNKS):
        if position > _LARGEST_TAG_BYTES or len(head := peek(position + 24)) < position + 8:
            break
        name, size = struct.unpack_from("<4sI", head, position)
        position += 8
        if name == b"ds64" and position + 16 <= len(head):
            riff_size, large_size = struct.unpack_from("<QQ", head, position)
        elif name == b"data":
            size = size if large_size is None else large_size
            if _is_placeholder(size):
                return WavLayout(None)
            # The RIFF size leaves out 8 bytes, and so does a chunk's own.
            return WavLayout(position + size, chunks_follow=riff_size >= position + size)
        position += size + size % 2
    return None


def _is_placeholder(size: int) -> bool:
    """Programs that write to a pipe put zero, or about the largest size that fits."""
    return size == 0 or any(abs(size - limit) <= 2**16 for limit in (2**31, 2**32, 2**63, 2**64))


def mp3_end(peek: Peek) -> int | None:
    """The byte at which an MP3's Xing header says that its frames end, if it has one."""
    start, head = 0, peek(10)
    if head.startswith(b"ID3") and len(head) == 10:  # the tag's size has seven bits to a byte
        start = 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:])))
    frame = peek(min(start, _LARGEST_TAG_BYTES) + 64)[start:]
    header = re.match(rb"(?s)\xff.{12,37}(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", frame)
    return start + int.from_bytes(header[1]) if header else None


def wave64_end(peek: Peek) -> int | None:
    head = peek(24)
    size = int.from_bytes(head[16:], "little")
    return size if head.startswith(b"riff") and not _is_placeholder(size) else None


def is_filler(packet: bytes) -> bool:
    """Whether a packet that cannot be decoded is only padding or a tag, as between joined MP3s."""
    return bool(re.match(rb"\0*(\Z|ID3|TAG|APETAGEX)", packet))


def ends_inside_ogg_page(tail: bytes) -> bool:
    """Whether the last page that starts in `tail` lacks some of its bytes."""
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < _OGG_HEADER_BYTES:
        return True
    body = _OGG_HEADER_BYTES + page[_OGG_HEADER_BYTES - 1]
    return len(page) < body + sum(page[_OGG_HEADER_BYTES:body])
