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


@dataclass(frozen=True)
class WavLayout:
    data_end: int | None
    """The byte at which the header says that the samples end; None if its writer did not know."""
    chunks_follow: bool
    """Whether metadata follows the samples. If not, they run to the end of the file."""


def wav_layout(head: bytes) -> WavLayout | None:
    """Find the samples of a WAV, BWF or RF64 file from its first bytes; None for other files."""
    if head[8:12] != b"WAVE":
        return None
    if head.startswith(b"RIFX"):
        # FFmpeg decodes these as little-endian, which gives loud noise and no error.
        raise BadInput("big-endian WAV (RIFX) is not supported; save it as ordinary WAV or FLAC")
    riff_size, large_size = int.from_bytes(head[4:8], "little"), None
    position = 12
    while position + 8 <= len(head):
        name, size = struct.unpack_from("<4sI", head, position)
        position += 8
        if name == b"ds64" and position + 16 <= len(head):
            riff_size, large_size = struct.unpack_from("<QQ", head, position)
        elif name == b"data":
            size = size if large_size is None else large_size
            if _is_placeholder(size):
                return WavLayout(None, chunks_follow=False)
            # The RIFF size leaves out 8 bytes, and so does a chunk's own.
            return WavLayout(position + size, chunks_follow=riff_size >= position + size)
        position += size + size % 2
    return None


def _is_placeholder(size: int) -> bool:
    """Programs that write to a pipe put zero, or about the largest size that fits."""
    return size == 0 or any(abs(size - limit) <= 2**16 for limit in (2**31, 2**32, 2**63, 2**64))


def mp3_end(peek: Callable[[int], bytes]) -> int | None:
    """The byte at which an MP3's Xing header says that its frames end, if it has one."""
    start, head = 0, peek(10)
    if head.startswith(b"ID3") and len(head) == 10:  # the tag's size has seven bits to a byte
        start = 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:])))
    frame = peek(min(start, _LARGEST_TAG_BYTES) + 64)[start:]
    header = re.match(rb"(?s)\xff.{12,37}(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", frame)
    return start + int.from_bytes(header[1]) if header else None


def ends_inside_ogg_page(tail: bytes) -> bool:
    """Whether the last page that starts in `tail` lacks some of its bytes."""
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < _OGG_HEADER_BYTES:
        return True
    body = _OGG_HEADER_BYTES + page[_OGG_HEADER_BYTES - 1]
    return len(page) < body + sum(page[_OGG_HEADER_BYTES:body])
