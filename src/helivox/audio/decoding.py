"""Any ordinary recording as blocks of samples at its own rate, in flat memory."""

import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import av
import numpy as np

from helivox.audio import containers
from helivox.audio.samples import Samples, Seconds, silence, to_samples
from helivox.audio.sources import ByteStream, Source
from helivox.errors import BadInput, DamagedAudio

type Encoding = Literal["s16le", "f32le", "mulaw", "alaw"]

MIN_RATE, MAX_RATE = 1_000, 384_000
MAX_CHANNELS = 64
MAX_HOURS = 100
"""Of a recording, whose silence takes almost no bytes. A live stream has no limit."""

# Playlists and session descriptions are left out: they would make FFmpeg open other files or hosts.
_SAFE = {
    "format_whitelist": "wav,w64,flac,mp3,ogg,mov,aac,matroska,aiff,au,asf,amr",
    "protocol_whitelist": "none",
}
_SIZED_IN_BYTES = "wav", "w64", "mp3"
_FULL_SCALE_LIMIT = 2.0**32  # float files scaled like 32-bit integers still pass
_CLOCK_SLACK: Seconds = 0.15  # above any codec's priming and padding
_LONGEST_GAP: Seconds = 3600.0
_TOO_LONG = f"the recording is longer than {MAX_HOURS} hours; split it"


@dataclass(frozen=True)
class RawFormat:
    """The layout of interleaved samples that come with no header."""

    encoding: Encoding
    rate: int
    channels: int = 1

    def __post_init__(self) -> None:
        check_limits(self.rate, self.channels)


def check_limits(rate: int, channels: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise BadInput(f"a sample rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz")
    if not 1 <= channels <= MAX_CHANNELS:
        raise BadInput(f"{channels} channels is outside 1 to {MAX_CHANNELS}")


@contextmanager
def open_audio(
    source: Source, raw: RawFormat | None = None, live: bool = False
) -> Iterator[AudioReader]:
    with ExitStack() as resources:
        yield AudioReader(source, raw, live, resources)


def read_audio(source: Source) -> tuple[Samples, int]:
    """A whole recording, shaped (channel, time), and its rate."""
    with open_audio(source) as audio:
        return np.concatenate(list(audio.blocks()), axis=1), audio.rate


def estimate_duration(path: Path) -> Seconds | None:
    """A file's length by its header or size, if it has one. Good enough for a progress bar."""
    if path.is_file():
        with (
            suppress(av.FFmpegError, OSError),
            path.open("rb") as file,
            av.open(file, "r", container_options=_SAFE) as container,
        ):
            return container.duration / av.time_base if container.duration else None
    return None


class AsFloats:
    """Turns one stream's frames into samples shaped (time, channel)."""

    def __init__(self) -> None:
        self._convert = av.AudioResampler(format="flt")

    def __call__(self, frame: av.AudioFrame) -> Samples:
        channels = frame.layout.nb_channels
        if channels > 1 or frame.format.name != "fltp":  # as lossy codecs give it
            (frame,) = self._convert.resample(frame)  # at the same rate, it holds nothing back
        plane: Any = frame.planes[0]  # a buffer, which its stub does not say
        return np.frombuffer(plane, np.float32, frame.samples * channels).reshape(-1, channels)


class AudioReader:
    """An open recording. Use `open_audio`."""

    def __init__(
        self, source: Source, raw: RawFormat | None, live: bool, resources: ExitStack
    ) -> None:
        self._bytes = ByteStream(source, containers.OGG_PAGE_BYTES)
        peek = self._bytes.peek
        head = peek(12)
        if not head:
            raise self._bytes.failure or BadInput("the recording is empty")
        self._wav = None if raw else containers.wav_layout(peek)
        self._promised_bytes = self._wav.data_end if self._wav else None
        if not raw and not self._wav:
            self._promised_bytes = containers.mp3_end(peek) or containers.wave64_end(peek)
        self._is_mp4 = not raw and head[4:8] == b"ftyp"
        try:
            self._container = resources.enter_context(self._open(raw, live, resources))
        except (av.FFmpegError, OSError) as error:
            raise self._bytes.failure or BadInput(self._why_unreadable(head)) from error

        tracks = self._container.streams.audio
        if not tracks:
            raise BadInput("the file holds no audio track")
        if len(tracks) > 1:
            raise BadInput(f"the file holds {len(tracks)} audio tracks; save them as channels")
        self._track = tracks[0]
        codec = self._track.codec_context
        if codec is None:
            raise BadInput("this codec or bit depth is not supported; save it as 16 or 24-bit WAV")
        if codec.name in ("pcm_f16le", "pcm_f24le"):
            # FFmpeg takes padded integers for floats, and decodes them wrongly with no error.
            raise BadInput("16 or 24-bit samples padded to 32 bits are not supported; repack them")
        self.rate: int = codec.sample_rate
        self.channels: int = codec.layout.nb_channels
        if not self.rate or not self.channels:
            raise BadInput(self._why_unreadable(head))
        check_limits(self.rate, self.channels)
        self._longest: Seconds = math.inf if live else MAX_HOURS * 3600
        if self._declared() > self._longest:
            raise BadInput(_TOO_LONG)
        self._samples = 0
        self._damage: str | None = None

    def _open(
        self, raw: RawFormat | None, live: bool, resources: ExitStack
    ) -> av.container.InputContainer:
        file: Any = self._bytes
        options = dict(_SAFE)
        if raw:
            options = {"sample_rate": str(raw.rate), "ch_layout": f"{raw.channels}C"}
        elif self._is_mp4:  # its index usually comes last
            file = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(self._bytes, file)
            file.seek(0)
        elif self._wav:
            # A recorder that lost power leaves more samples than its header admits.
            options["ignore_length"], self._bytes.wav = "1", self._wav
        if live:  # or FFmpeg would study seconds of the stream first
            options["probesize"] = "32"
        encoding = raw.encoding if raw else None
        container: av.container.InputContainer = av.open(
            file, "r", encoding, container_options=options
        )
        return container

    def _why_unreadable(self, head: bytes) -> str:
        if self._is_mp4 or head[8:12] == b"WAVE" or head.startswith((b"fLaC", b"OggS", b"ID3")):
            return "the file is truncated or damaged: its header or index cannot be read"
        return "not an audio file, or in a format that is not supported"

    def blocks(self, duration: Seconds = 1.0) -> Iterator[Samples]:
        """Blocks of at least `duration`, but for the last, shaped (channel, time).

        A damaged or truncated recording yields all that can be read, then raises DamagedAudio.
        """
        held: list[Samples] = []
        delivered = 0
        for piece in self._pieces():
            held.append(piece)
            self._samples += len(piece)
            if self._samples - delivered >= duration * self.rate:
                yield self._block(held, delivered)
                held, delivered = [], self._samples
                if delivered > self._longest * self.rate:
                    raise DamagedAudio(_TOO_LONG)
        if held:
            yield self._block(held, delivered)
        self._check_ending()

    def _block(self, pieces: list[Samples], first_sample: int) -> Samples:
        block = np.concatenate(pieces)
        if not np.abs(block).max(initial=0) <= _FULL_SCALE_LIMIT:
            bad = ~(np.abs(block) <= _FULL_SCALE_LIMIT)
            at = (first_sample + bad.any(axis=1).argmax()) / self.rate
            self._note_damage(f"the audio holds NaN or infinite samples at {at:.2f} s")
            block[bad] = 0
        return np.ascontiguousarray(block.T)

    def _pieces(self) -> Iterator[Samples]:
        """Decoded audio shaped (time, channel), with silence where frames are lost."""
        floats = AsFloats()
        # Times must suit the picture, if there is one, and its sound may start later.
        origin = self._picture_start()
        for frame in self._frames():
            now = self._samples / self.rate
            if (frame.sample_rate, frame.layout.nb_channels) != (self.rate, self.channels):
                raise DamagedAudio(f"the sample rate or channel count changes at {now:.1f} s")
            if frame.time is not None:
                origin = frame.time if origin is None else origin
                gap = frame.time - origin - now
                if gap > _LONGEST_GAP:
                    raise DamagedAudio(f"the recording's clock jumps by {gap:.0f} s at {now:.1f} s")
                if gap > _CLOCK_SLACK:
                    if self._samples:
                        self._note_damage()
                    for left in range(to_samples(gap, self.rate), 0, -self.rate):
                        yield silence(min(left, self.rate), self.channels)
            yield floats(frame)

    def _frames(self) -> Iterator[av.AudioFrame]:
        try:
            for packet in self._container.demux(self._track):
                try:
                    yield from self._track.decode(packet)
                except av.FFmpegError:
                    # A stream may be joined mid-frame, and a WAV may end on a padding byte.
                    if self._samples and not self._wav and not containers.is_filler(bytes(packet)):
                        self._note_damage()
        except av.FFmpegError:
            self._note_damage()

    def _picture_start(self) -> Seconds | None:
        for video in self._container.streams.video:
            if not video.disposition & av.stream.Disposition.attached_pic:
                return float((video.start_time or 0) * (video.time_base or 0))
        return None

    def _note_damage(self, cause: str | None = None) -> None:
        now = self._samples / self.rate
        self._damage = self._damage or cause or f"the file is damaged or truncated at {now:.1f} s"

    def _check_ending(self) -> None:
        if self._bytes.failure:
            raise self._bytes.failure
        length = self._samples / self.rate
        if self._is_truncated(length):
            raise DamagedAudio(f"the file is truncated: it breaks off at {length:.1f} s")
        if not self._samples:
            raise BadInput("the recording is empty: it holds no samples")
        if self._damage:
            raise DamagedAudio(self._damage)

    def _is_truncated(self, length: Seconds) -> bool:
        if self._container.format.name in _SIZED_IN_BYTES:
            return self._bytes.position < (self._promised_bytes or 0)
        if self._container.format.name == "ogg":
            return containers.ends_inside_ogg_page(self._bytes.tail)
        return self._declared() - length > _CLOCK_SLACK

    def _declared(self) -> Seconds:
        """The header's word, or 0. FFmpeg cannot see the file's size, so it is no estimate."""
        if self._container.format.name in (*_SIZED_IN_BYTES, "ogg"):
            return 0
        if "matroska" in self._container.format.name:  # its duration is that of its longest track
            alone = len(self._container.streams) == 1
            return (self._container.duration or 0) / av.time_base if alone else 0
        return float((self._track.duration or 0) * (self._track.time_base or 0))
