"""The bytes of a recording, from a file, a pipe or memory."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from helivox.errors import BadInput

Source: TypeAlias = str | os.PathLike[str] | bytes | Iterable[bytes]
"""A path, a whole file in memory, or its pieces in order."""

CHUNK_BYTES = 256 * 1024
_NO_MORE_SAMPLES = re.compile(rb"\0?(\Z|TAG|ID3|id3 |LIST)")


def chunks_of(source: Source) -> Iterator[bytes]:
    """The source in pieces of at most CHUNK_BYTES. A path is only ever a path, never a URL."""
    if isinstance(source, str | os.PathLike):
        try:
            with Path(source).open("rb", buffering=0) as file:
                while chunk := file.read(CHUNK_BYTES):
                    yield chunk
        except OSError as error:
            raise BadInput.from_os_error(error) from error
    else:
        for piece in [source] if isinstance(source, bytes) else source:
            for start in range(0, len(piece), CHUNK_BYTES):
                yield piece[start : start + CHUNK_BYTES]


class ByteStream:
    """A file object that reads forward only, so files, pipes and uploads decode alike.

    It has no name, so that the content decides the format. A failure of the source reads as its
    end and is kept in `failure`, because an exception cannot pass through FFmpeg.
    """

    def __init__(self, source: Source, tail_bytes: int) -> None:
        self.position = 0
        self.tail = b""
        self.failure: Exception | None = None
        self.may_end_at: int | None = None
        """A position at which reading ends if only padding or a tag follows."""
        self._tail_bytes = tail_bytes
        self._chunks = chunks_of(source)
        self._buffer = bytearray()

    def peek(self, size: int) -> bytes:
        while len(self._buffer) < size and self._fill():
            pass
        return bytes(self._buffer[:size])

    def read(self, size: int = CHUNK_BYTES) -> bytes:
        if self.may_end_at is not None and self.position < self.may_end_at:
            size = min(size, self.may_end_at - self.position)
        elif self.position == self.may_end_at and _NO_MORE_SAMPLES.match(self.peek(5)):
            return b""
        if not self._buffer:
            self._fill()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        self.position += len(data)
        return data

    def _fill(self) -> bool:
        try:
            chunk = next(self._chunks, b"")
        except Exception as error:
            self.failure, chunk = error, b""
        self._buffer += chunk
        self.tail = (self.tail + chunk)[-self._tail_bytes :]
        return bool(chunk)
