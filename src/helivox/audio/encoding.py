"""Writing a recording, in the format that its file name asks for."""

import os
from collections.abc import Iterable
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


def write_audio(path: Path, blocks: Iterable[Samples], rate: int, channels: int) -> None:
    """Write blocks shaped (channel, time). `path` is replaced only once all is on disk."""
    suffix = path.suffix.lower()
    if suffix not in _FORMATS:
        raise BadInput(f"cannot write {path}: its name must end in one of {', '.join(_FORMATS)}")
    container_name, codec, fixed_rate = _FORMATS[suffix]
    if fixed_rate and channels > 2:  # these codecs would mix them, or take one for a subwoofer
        raise BadInput(f"cannot write {channels} channels as {suffix}; use .wav")
    options = {"rf64": "auto"} if container_name == "wav" else {}
    layout = f"{channels}c" if channels <= 8 else f"{channels}C"
    partial = partial_path(path)
    try:
        with partial.open("wb") as file:
            # By name, since errors and Ctrl-C are lost inside a Python file object's callbacks.
            with av.open(f"file:{partial}", "w", container_name, options) as container:
                track = container.add_stream(codec, fixed_rate or rate, layout=layout)
                assert isinstance(track, av.AudioStream)
                if fixed_rate:
                    track.bit_rate = _LOSSY_BITS_PER_CHANNEL * channels
                written = 0
                for block in blocks:
                    if block.size:
                        interleaved = np.clip(block.T, -1, 1).reshape(1, -1)
                        frame = av.AudioFrame.from_ndarray(interleaved, "flt", layout)
                        frame.sample_rate, frame.pts = rate, written
                        written += frame.samples
                        container.mux(track.encode(frame))
                container.mux(track.encode(None))
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise BadInput.from_os_error(error, f"cannot write {path}") from error
    except av.FFmpegError as error:
        raise BadInput(f"cannot write {channels} channels as {suffix}; use .wav") from error
    finally:
        partial.unlink(missing_ok=True)
