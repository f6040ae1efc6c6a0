"""What lies between a diver's mouth and the recording: helmet, amplifier and codec."""

import io
from dataclasses import dataclass

import av
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from helivox.acoustics.transfer import Hertz
from helivox.audio.samples import Samples, resample

# name: container, the rate that it takes, and its least and most bits a second
CODECS = {
    "libopus": ("ogg", 48_000, 16_000, 64_000),
    "libmp3lame": ("mp3", 48_000, 48_000, 128_000),
    "g722": ("wav", 16_000, 64_000, 64_000),
}
_TAPS = 2048


@dataclass(frozen=True)
class Helmet:
    cutoff_hz: float = 120.0
    resonances: tuple[tuple[float, float, float], ...] = (900, 4, 4.8), (2600, 4, 4.8)
    """Each has a frequency, a Q and a gain in decibels."""
    colour_db: tuple[float, ...] = (0.0,)
    """The microphone's gain at each octave from 125 Hz."""

    @classmethod
    def at_random(cls, random: np.random.Generator) -> Helmet:
        resonances = tuple(
            (400 * 15 ** random.random(), random.uniform(1.5, 9), random.uniform(0, 10))
            for _ in range(random.integers(4))
        )
        colour = np.cumsum(random.normal(0, 2.2, 8))
        return cls(50 * 8 ** random.random(), resonances, tuple(colour - colour.mean()))

    def response(self, hz: Hertz) -> NDArray[np.complex128]:
        s = 1j * hz
        response = s**2 / (s**2 + np.sqrt(2) * s * self.cutoff_hz + self.cutoff_hz**2)
        for centre, q, gain_db in self.resonances:
            ring = s * centre / q / (s**2 + s * centre / q + centre**2)
            response *= 1 + (10 ** (gain_db / 20) - 1) * ring
        octaves = np.log2(hz / 125 + 1e-9)
        colour_db = np.interp(octaves, np.arange(len(self.colour_db)), self.colour_db)
        return np.asarray(response * 10 ** (colour_db / 20))

    def apply(self, samples: Samples, rate: int) -> Samples:
        lead, size = _TAPS // 8, fft.next_fast_len(len(samples) + _TAPS, real=True)
        taps = np.roll(fft.irfft(self.response(fft.rfftfreq(_TAPS, 1 / rate))), lead)
        spectrum = fft.rfft(samples, size) * fft.rfft(taps.astype(np.float32), size)
        rung: Samples = fft.irfft(spectrum, size)[lead : lead + len(samples)]
        return rung


def overdriven(samples: Samples, share: float) -> Samples:
    """Clipped at `share` of the peak."""
    limit = share * np.abs(samples).max()
    return np.asarray(np.clip(samples, -limit, limit), np.float32)


def through_codec(
    samples: Samples, rate: int, codec: str, random: np.random.Generator
) -> tuple[Samples, int]:
    """As it is once decoded, with the rate that it then has."""
    container_name, codec_rate, fewest, most = CODECS[codec]
    samples, file = resample(samples, rate, codec_rate), io.BytesIO()
    quickly = {"compression_level": "7" if container_name == "mp3" else "1"}
    with av.open(file, "w", container_name) as container:
        track = container.add_stream(codec, codec_rate, quickly, layout="mono")
        assert isinstance(track, av.AudioStream)
        track.cctx.bit_rate = int(random.integers(fewest // 8000, most // 8000 + 1)) * 8000
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = codec_rate, 0
        container.mux(track.encode(frame) + track.encode(None))
    file.seek(0)
    with av.open(file, "r") as coded:
        as_float = av.AudioResampler("flt")
        frames = [f for frame in coded.decode(audio=0) for f in as_float.resample(frame)]
    decoded = np.concatenate([frame.to_ndarray()[0] for frame in frames], dtype=np.float32)
    return decoded[: len(samples)], codec_rate
