"""A voice on a working line: the worksite's sounds, the comms and perhaps a panel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation import dives, effort, noises, worksite
from helivox.acoustics.simulation.panels import PANELS
from helivox.acoustics.simulation.tract import RATE
from helivox.acoustics.simulation.vocoder import analyse, synthesise
from helivox.audio.samples import SPEECH_RATE, Samples, resample

_CHAMBER, _BREATHING, _JETTING, _TOOLS, _TONE, _OTHER = 0.15, 0.3, 0.18, 0.2, 0.06, 0.25
"""The share of the lines that has each."""
_SET_BY_EAR = 0.85, 1.15


@dataclass(frozen=True, eq=False)
class Scene:
    recording: dives.Recording
    inhaling: NDArray[np.bool_]
    """For each sample at RATE."""


def shout(speech: Samples, random: dives.Random) -> Samples:
    """In air and at SPEECH_RATE, as `speech` is."""
    voice = effort.shouted(analyse(speech), min(random.uniform(0.3, 1.4), 1), random)
    sound = synthesise(voice, dives.random_tract(Shift(), random), random.uniform(2e3, 9e3), random)
    return resample(sound, RATE, SPEECH_RATE)


def cry(kind: str, duration: float, shift: Shift, random: dives.Random) -> Samples:
    """At RATE."""
    voice, tract = effort.cry(kind, duration, random), dives.random_tract(shift, random)
    return synthesise(voice, tract, random.uniform(1_500, 12_000), random)


def on_a_working_line(
    voice: Samples,
    speaking: NDArray[np.bool_],
    shift: Shift,
    random: dives.Random,
    ambience: Sequence[Samples] = (),
    jetting_share: float = _JETTING,
) -> Scene:
    """`voice` is at RATE, and may be silent. `speaking` marks its samples."""
    length, inhaling = len(voice), np.zeros(len(voice), bool)
    sound = voice / (voice[speaking].std() + np.float32(1e-9)) if speaking.any() else voice.copy()
    busier = 1 if speaking.any() else 1.8
    if random.random() < _BREATHING * busier:
        breaths, inhaling = worksite.breathing(length, random)
        if random.random() < 0.6:  # nobody inhales and speaks at once, but a bell has two divers
            apart = ndimage.maximum_filter1d(speaking, RATE // 5)
            breaths *= 1 - ndimage.uniform_filter1d(apart.astype(np.float32), RATE // 10)
            inhaling &= ~apart
        sound += dives.under(random.uniform(-9, 12)) * breaths
    if random.random() < _TOOLS * busier:
        sound += dives.under(random.uniform(0, 25)) * worksite.tools(length, random)
    if random.random() < _TONE * busier:
        sound += dives.under(random.uniform(0, 25)) * worksite.tone(length, random)
    if random.random() < _CHAMBER:
        sound = worksite.in_chamber(sound, random)
    if random.random() < jetting_share:
        jet_db = random.uniform(0, 14)
        sound += dives.under(jet_db) * worksite.jetting(length, random)
    if random.random() < _OTHER * busier or not sound.any():
        sound += dives.under(random.uniform(3, 30)) * _background(length, random, ambience)
    return Scene(dives.recorded(sound, shift, random, noisy_share=0), inhaling)


def through_panel(dive: dives.Recording, random: dives.Random, kind: str = "") -> dives.Recording:
    """What is left of the shift is no more than voices in air differ by."""
    kind = kind or random.choice(list(PANELS), p=[share for _, share in PANELS.values()])
    setting = max(dive.shift.factor * random.uniform(*_SET_BY_EAR), 1)
    return dives.Recording(
        PANELS[kind][0](dive.samples, dive.rate, setting, random), dive.rate, Shift()
    )


def _background(length: int, random: dives.Random, ambience: Sequence[Samples]) -> Samples:
    if ambience and random.random() < 0.55:
        return dives.ambient(length, RATE, random, ambience)
    source = noises.hum if random.random() < 0.4 else noises.bubbles
    sound = source(np.arange(length) / RATE, RATE, random)
    return np.asarray(sound / (sound.std() + 1e-9), np.float32)
