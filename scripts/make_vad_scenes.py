"""Simulate what the speech detector trains on: make_vad_scenes.py CORPUS FOLDER FIRST LAST.

CORPUS holds train/. Each seed from FIRST to LAST gives one file of scenes in FOLDER, so several
processes can share the work, and one that was stopped can go on.
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage, signal

from helivox.acoustics import vad
from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation import dives, effort, scenes
from helivox.acoustics.simulation.tract import RATE
from helivox.acoustics.simulation.vocoder import track_pitch
from helivox.audio.samples import SPEECH_RATE, Samples, resample, silence, to_samples
from helivox.manifest import read_manifest
from helivox_trainer.data.corpora import speech_in

SCENES_PER_FILE, FRAMES = 250, 96
HOP = to_samples(vad.STEP, SPEECH_RATE)
SOURCES = {"en": 0.5, "zh": 0.22, "wideband": 0.03, "cry": 0.06, "nothing": 0.19}
SHOUTED, IN_HELIUM, UNSCRAMBLED, VOCODED, WIDENED, CLEAN = 0.25, 0.75, 0.22, 0.15, 0.35, 0.25


def speaking(speech: Samples) -> np.ndarray:
    """The frames of a clean clip that stand out of its noise, and lie near a vowel."""
    hop = HOP // 2
    frames = np.resize(speech[1:] - 0.7 * speech[:-1], (len(speech) // HOP * 2, hop))
    level = 10 * np.log10(frames.var(axis=1) + 1e-12)
    least = np.clip(np.percentile(level, 5) + 9, level.max() - 36, level.max() - 18)
    vowels = track_pitch(speech, hop)[1][: len(level)] & (level > level.max() - 25)
    loud = (level > least) & ndimage.maximum_filter1d(vowels, 21)
    bridged = ndimage.minimum_filter1d(ndimage.maximum_filter1d(loud, 9), 9)
    return bridged.reshape(-1, 2).any(axis=1)


def widened(speech: Samples, random: np.random.Generator) -> Samples:
    """Sibilants that reach past 8 kHz, or the network would take a wide band for helium."""
    high = signal.sosfilt(signal.butter(4, 4_000, "high", fs=RATE, output="sos"), speech)
    images = high * np.cos(2 * np.pi * random.uniform(9_000, 17_000) / RATE * np.arange(len(high)))
    above = signal.sosfilt(signal.butter(8, 7_000, "high", fs=RATE, output="sos"), images)
    return np.asarray(speech + above * random.uniform(0.1, 2), np.float32)


@cache
def clip(path: Path, rate: int) -> tuple[Samples, np.ndarray]:
    samples = speech_in(path, rate)
    return samples, speaking(resample(samples, rate, SPEECH_RATE))


def piece(path: Path, rate: int, random: np.random.Generator) -> tuple[Samples, np.ndarray]:
    """At most a scene's length of a clip, as another speaker would say it, with its marks."""
    (samples, marks), tempo = clip(path, rate), dives.random_tempo(random)
    hop, spoken = to_samples(vad.STEP, rate), np.flatnonzero(np.append(marks[:-1], True))
    length = int(FRAMES * tempo) if random.random() < 0.75 else random.integers(8, 40)
    first = max(min(random.choice(spoken) - length // 2, len(marks) - length), 0)
    samples, marks = samples[first * hop : (first + length) * hop], marks[first : first + length]
    samples = resample(samples, rate * tempo, rate)
    count = min(len(samples) // hop, FRAMES)
    at = np.minimum(((np.arange(count) + 0.5) * tempo).astype(int), len(marks) - 1)
    fade = np.minimum(np.arange(count * hop, dtype=np.float32) / (0.01 * rate), 1)
    return samples[: count * hop] * fade * fade[::-1], marks[at]


def voice(
    source: str, files: list[Path], random: np.random.Generator
) -> tuple[Samples, np.ndarray, Shift]:
    """At RATE, with the frames in which it sounds."""
    shift = dives.random_shift(random) if random.random() < IN_HELIUM else Shift()
    if source == "nothing":
        return silence(0), np.zeros(0, bool), shift
    if source == "cry":
        frames, kind = min(random.integers(20, 130), FRAMES), random.choice(list(effort.CRIES))
        return scenes.cry(kind, frames * vad.STEP, shift, random), np.ones(frames, bool), shift
    path = files[random.integers(len(files))]
    if source == "wideband":
        return *piece(path, RATE, random), Shift()
    speech, marks = piece(path, SPEECH_RATE, random)
    if is_shouted := random.random() < SHOUTED:
        speech = scenes.shout(speech, random)
    if not shift.is_air or random.random() < VOCODED:  # whose sound must be no sign of helium
        method = "vocoder" if is_shouted else None
        return dives.in_helium(speech, shift, random, method), marks, shift
    sound = resample(speech, SPEECH_RATE, RATE)
    return widened(sound, random) if random.random() < WIDENED else sound, marks, shift


def scene(
    files: dict[str, list[Path]], ambience: list[Samples], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, tuple[float, float]]:
    """Band levels; the frames with a voice, a cry and an inhalation; the factor and density."""
    source, hop = random.choice(list(SOURCES), p=list(SOURCES.values())), to_samples(vad.STEP, RATE)
    sound, marks, shift = voice(source, files.get(source, []), random)
    room = FRAMES - len(marks)
    before = np.clip(random.integers(-(room // 4), room + room // 4 + 1), 0, room)
    marks = np.pad(marks, (before, room - before))
    sound = np.pad(sound, (before * hop, FRAMES * hop))[: FRAMES * hop]
    dive, inhaling = dives.Recording(sound, RATE, shift), np.zeros(FRAMES, bool)
    if not (marks.any() and random.random() < CLEAN * (1 if shift.is_air else 0.2)):
        made = scenes.on_a_working_line(sound, marks.repeat(hop), shift, random, ambience)
        dive, inhaling = made.recording, made.inhaling[hop // 2 :: hop]
    if shift.factor > 1.4 and random.random() < UNSCRAMBLED:
        dive = scenes.through_panel(dive, random)
    levels = vad.Filterbank(dive.rate).push(np.pad(dive.samples, (0, hop)))[:FRAMES]
    labels = np.stack([marks, marks & (source == "cry"), inhaling], axis=1)
    return levels.astype(np.float16), labels, (dive.shift.factor, dive.shift.density)


def main(corpus: Path, folder: Path, seeds: range) -> None:
    names = "en", "zh", "wideband", "nonspeech"
    files = {
        name: [
            row.audio for row in read_manifest(corpus / "train" / f"{name}.csv", needs_text=False)
        ]
        for name in names
    }
    ambience = [speech_in(path, RATE) for path in files["nonspeech"]]
    folder.mkdir(parents=True, exist_ok=True)
    for seed in (seed for seed in seeds if not (folder / f"{seed}.npz").exists()):
        random = np.random.default_rng(seed)
        made = [scene(files, ambience, random) for _ in range(SCENES_PER_FILE)]
        levels, labels, shifts = map(np.array, zip(*made, strict=True))
        np.savez(folder / f"{seed}.npz", levels=levels, labels=labels, shifts=shifts)
        print(f"file {seed} is made", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), range(int(sys.argv[3]), int(sys.argv[4]) + 1))
