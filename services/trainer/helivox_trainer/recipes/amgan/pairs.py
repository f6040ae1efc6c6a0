"""What a generator learns from: segments of heliox speech, each with the same words in air."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from helivox.acoustics.corrections.amgan import causal, paper
from helivox.acoustics.corrections.amgan.features import BANDS, Array, paper_features
from helivox.acoustics.corrections.amgan.segmentation import cuts, without_long_pauses
from helivox.acoustics.corrections.envelope import Envelope
from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation import dives
from helivox.acoustics.simulation.noises import helmet_noise
from helivox.acoustics.simulation.tract import RATE
from helivox.acoustics.stft import Spectra
from helivox.audio.samples import SPEECH_RATE, Samples, Seconds, levelled, resample, to_samples
from helivox_trainer.data.corpora import Clip, Corpora, recorded_pairs, speech_in
from helivox_trainer.models.amgan import HOP, CausalGenerator, fbank
from helivox_trainer.recipes.amgan.warping import warping_path

_RECORDED = 0.3
"""The causal form's share of recorded pairs, where it also has speech to simulate from."""
_SIMULATED: Seconds = 3.0
_SHORTEST: Seconds = 0.6
_BREATHING, _BREATH_S, _BREATH_DB = 0.3, (0.4, 0.9), (-12, 3)
_SHIFT_ERRORS = 0.035, 0.2
_MOST_AMBIENCE, _MOST_CACHED = 100, 2_000


@dataclass(frozen=True, eq=False)
class Pair:
    heliox: Samples
    """At RATE."""
    shift: Shift
    air: Samples
    """At SPEECH_RATE."""
    in_step: bool = False
    lead: Seconds = 0.0
    """Of breathing before the speech, which must stay as it is."""
    band_hz: float = RATE / 2


@dataclass(frozen=True, eq=False)
class GeneratorInput:
    inputs: Array
    spectra: Spectra
    """What the generator's gains are applied to."""


class Pairs:
    def __init__(self, clips: Sequence[Clip], corpora: Corpora, simulate: bool, seed: int) -> None:
        self._corpora, self._seed = corpora, seed
        self._recorded = recorded_pairs(clips)
        self._air: dict[str | None, list[Clip]] = defaultdict(list)
        for clip in clips if simulate else ():
            if clip.row.text and not clip.is_heliox:
                self._air[clip.row.language].append(clip)
        noises = [clip for clip in clips if not clip.row.text][:_MOST_AMBIENCE]
        self._ambience = [speech_in(corpora.audio(clip), RATE) for clip in noises]
        self._segments = lru_cache(_MOST_CACHED)(self._cut)

    def __getitem__(self, index: int) -> Pair:
        """The seed alone decides it."""
        random = np.random.default_rng([self._seed, index])
        if self._recorded and (not self._air or random.random() < _RECORDED):
            segments = self._segments(int(random.integers(len(self._recorded))))
            return segments[random.integers(len(segments))]
        clips = list(self._air.values())[random.integers(len(self._air))]  # languages count alike
        return self._simulate(clips[random.integers(len(clips))], random)

    def _cut(self, index: int) -> list[Pair]:
        """The heliox at its pauses, and the air where it has the same sounds."""
        in_heliox, in_air = self._recorded[index]
        shift = in_heliox.condition.gas_shift() or Shift()
        heliox = without_long_pauses(speech_in(self._corpora.audio(in_heliox), RATE), RATE)
        air = without_long_pauses(speech_in(self._corpora.audio(in_air)), SPEECH_RATE)
        sides = Envelope(shift).correct(heliox, RATE).samples, air
        path = warping_path(*(fbank(torch.from_numpy(s), BANDS).numpy() for s in sides))
        ends = cuts(heliox, RATE)
        parts = np.split(heliox, ends), np.split(air, path[np.array(ends, int) * 100 // RATE] * HOP)
        whole = [Pair(own, shift, other) for own, other in zip(*parts, strict=True)]
        return [pair for pair in whole if len(pair.air) > 10 * HOP] or [Pair(heliox, shift, air)]

    def _simulate(self, clip: Clip, random: np.random.Generator) -> Pair:
        air = without_long_pauses(levelled(speech_in(self._corpora.audio(clip))), SPEECH_RATE)
        air = resample(air, SPEECH_RATE * dives.random_tempo(random), SPEECH_RATE)
        most, least = (to_samples(time, SPEECH_RATE) for time in (_SIMULATED, _SHORTEST))
        start = random.integers(max(len(air) - most, 0) + 1) * (random.random() < 0.5)
        air = np.pad(air, (0, max(least - len(air), 0)))[start : start + most]
        shift = dives.random_shift(random)
        twin = copy.deepcopy(random)
        sound = dives.in_helium(air, shift, random)
        # The same draws with no shift, since no gain can undo the simulator's change of pitch.
        air = resample(dives.in_helium(air, Shift(), twin), RATE, SPEECH_RATE)[: len(air)]
        lead = round(random.uniform(*_BREATH_S), 2) * (random.random() < _BREATHING)
        if lead:
            level = sound.std() * np.float32(10 ** (random.uniform(*_BREATH_DB) / 20))
            sound = np.append(level * helmet_noise(to_samples(lead, RATE), RATE, random), sound)
        dive = dives.recorded(sound, shift, random, self._ambience)
        factor, density = np.exp(random.normal(0, _SHIFT_ERRORS)) * (shift.factor, shift.density)
        shift = replace(shift, factor=max(factor, 1.05), density=max(density, 0.7))
        return Pair(resample(dive.samples, dive.rate, RATE), shift, air, True, lead, dive.rate / 2)


def paper_input(pair: Pair) -> GeneratorInput:
    spectra = paper.TRANSFORM.spectra(resample(pair.heliox, RATE, SPEECH_RATE))
    return GeneratorInput(paper_features(spectra), spectra)


class _InputRecorder(causal.InputExtractor):
    def __init__(self, rate: int, shift: Shift) -> None:
        super().__init__(rate, shift)
        self.seen: list[tuple[Array, Spectra]] = []

    def _shape(self, raw: Spectra, corrected: Spectra) -> Spectra:
        self.seen.append((self.inputs(raw, corrected), corrected))
        return corrected


def causal_input(pair: Pair) -> GeneratorInput:
    """Its frames have the same bins and step at RATE as at SPEECH_RATE."""
    rate = SPEECH_RATE if pair.band_hz <= SPEECH_RATE / 2 else RATE
    (recorder := _InputRecorder(rate, pair.shift)).apply(resample(pair.heliox, RATE, rate))
    inputs, spectra = (np.concatenate(part) for part in zip(*recorder.seen, strict=True))
    bins = len(CausalGenerator.transform.hz)
    return GeneratorInput(inputs, np.pad(spectra, ((0, 0), (0, bins)))[:, :bins])
