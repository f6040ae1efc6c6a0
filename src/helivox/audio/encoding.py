"""Writing a recording, in the format that its file name asks for."""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import av
import numpy as np

from helivox.audio.samples import Samples
from helivox.errors import BadInput

# suffix: container, codec, and the only rate that the codec takes
_FORMATS = {
    ".wav": ("wav", "pcm_s16le", None),
    ".flac": ("flac", "flac", None),
    ".mp3": ("mp3", "libmp3lame", 48_000),
    ".m4a": ("ipod", "aac", 48_000),
    ".ogg": ("ogg", "libopus", 48_000),
    ".opus": ("ogg", "libopus", 48_000),
}
_LOSSY_BITS_PER_CHANNEL = 128_000  # high, since helium speech reaches 20 kHz


def partial_path(path: Path) -> Path:
    """Where this process keeps `path` until it is complete."""
    return path.with_name(f".{path.name[:60]}.{os.getpid()}.part")


def layout_of(channels: int) -> str:
    return f"{channels}c" if channels <= 8 else f"{channels}C"


class Encoder:
    """Writes blocks shaped (channel, time) as they come. With `exact`, FLAC keeps 24 bits."""

    def __init__(self, path: Path, suffix: str, rate: int, channels: int, exact: bool) -> None:
        container_name, codec, fixed_rate = _FORMATS[suffix]
        options = {"rf64": "auto"} if container_name == "wav" else {}
        if exact:
            options["flush_packets"] = "1"
        self._rate, self._layout, self.written = rate, layout_of(channels), 0
        # By name, since errors and Ctrl-C are lost inside a Python file object's callbacks.
        self._container = av.open(f"file:{path}", "w", container_name, options)
        track = self._container.add_stream(codec, fixed_rate or rate, layout=self._layout)
        assert isinstance(track, av.AudioStream)
        if fixed_rate:
            track.cctx.bit_rate = _LOSSY_BITS_PER_CHANNEL * channels
        if exact:
            track.cctx.format = "s32"
        self._track = track

    def write(self, block: Samples) -> None:
        if block.size:
            interleaved = np.clip(block.T, -1, 1).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(interleaved, "flt", self._layout)
            frame.sample_rate, frame.pts = self._rate, self.written
            self.written += frame.samples
            self._container.mux(self._track.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._track.encode(None))


def write_audio(
    path: Path, blocks: Iterable[Samples], rate: int, channels: int, exact: bool = False
) -> None:
    """Write blocks shaped (channel, time). `path` is replaced only once all is on disk."""
    suffix = path.suffix.lower()
    if suffix not in _FORMATS:
        raise BadInput(f"cannot write {path}: its name must end in one of {', '.join(_FORMATS)}")
    if _FORMATS[suffix][2] and channels > 2:  # those codecs would mix them, or find a subwoofer
        raise BadInput(f"cannot write {channels} channels as {suffix}; use .wav")
    partial = partial_path(path)
    try:
        with partial.open("wb") as file:
            with closing(Encoder(partial, suffix, rate, channels, exact)) as encoder:
                for block in blocks:
                    encoder.write(block)
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise BadInput.from_os_error(error, f"cannot write {path}") from error
    except av.FFmpegError as error:
        raise BadInput(f"cannot write {channels} channels as {suffix}; use .wav") from error
    finally:
        partial.unlink(missing_ok=True)
