"""The correction `amgan`: a trained generator in place of `envelope` alone, or after it."""

from pathlib import Path

from helivox.acoustics.corrections.amgan.causal import CausalCorrector
from helivox.acoustics.corrections.amgan.weights import AMGAN, read_generator
from helivox.acoustics.corrections.envelope import Envelope, EnvelopeCorrector, PitchAwareCorrector
from helivox.acoustics.gas import Shift
from helivox.audio.samples import SPEECH_RATE, Chain, Filter, Resampler, Seconds
from helivox.errors import BadInput


def voice_corrector(rate: int, shift: Shift, weights: Path | None) -> EnvelopeCorrector:
    """For a listener, as the shift changes. `weights` are those of a causal generator."""
    if weights:
        return CausalCorrector(rate, shift, read_generator(weights))
    return PitchAwareCorrector(rate, shift)


class Amgan(Envelope):
    def __init__(self, shift: Shift | None, weights: Path | None) -> None:
        super().__init__(shift)
        if not weights:
            raise BadInput(
                f"{AMGAN} needs a generator; train one with --recipe {AMGAN}, and promote it"
            )
        self.generator = read_generator(weights)
        self.version = f"{AMGAN}/{self.generator.digest}"

    def for_listening(self, rate: int, duration: Seconds) -> Filter:
        return self._for_recognition(rate)

    def _for_recognition(self, rate: int) -> Filter:
        if self.shift.is_air:
            return Filter()
        if self.generator.is_causal:
            return CausalCorrector(rate, self.shift, self.generator)
        from helivox.acoustics.corrections.amgan.paper import (
            PaperCorrector,  # which loads SciPy's parts
        )

        inner = PaperCorrector(self.generator)
        return Chain(Resampler(rate, SPEECH_RATE), inner, Resampler(SPEECH_RATE, rate))
