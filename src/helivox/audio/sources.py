"""The bytes of a recording, from a file, a pipe or memory."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from helivox.audio.containers import WavLayout
from helivox.errors import BadInput

type Source = str | os.PathLike[str] | bytes | bytearray | Iterable[bytes]
"""A path, a whole file in memory, or its pieces in order."""

CHUNK_BYTES = 256 * 1024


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
        for piece in [source] if isinstance(source, bytes | bytearray) else source:
            for start in range(0, len(piece), CHUNK_BYTES):
                yield bytes(piece[start : start + CHUNK_BYTES])


class ByteStream:
    """A file object that reads forward only, so files, pipes and uploads decode alike.

    It has no name, so that the content decides the format. A failure of the source reads as its
    end and is kept in `failure`, because an exception cannot pass through FFmpeg.
    """

    def __init__(self, source: Source, tail_bytes: int) -> None:
        self.position = 0
        self.tail = b""
        self.failure: BaseException | None = None
        self.wav: WavLayout | None = None
        """If set, reading ends with the last sample."""
        self._tail_bytes = tail_bytes
        self._chunks = chunks_of(source)
        self._buffer = bytearray()

    def peek(self, size: int) -> bytes:
        while len(self._buffer) < size and self._fill():
            pass
        return bytes(self._buffer[:size])

    def read(self, size: int = CHUNK_BYTES) -> bytes:
        if self.wav and self.wav.data_end is not None:
            if self.position < self.wav.data_end:
                size = min(size, self.wav.data_end - self.position)
            elif self.position == self.wav.data_end and self.wav.ends_at(self.peek(9)):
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
        except BaseException as error:  # Ctrl-C too
            self.failure, chunk = error, b""
        self._buffer += chunk
        self.tail = (self.tail + chunk)[-self._tail_bytes :]
        return bool(chunk)
