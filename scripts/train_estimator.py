"""Train the estimator of the shift: train_estimator.py MANIFEST WIDEBAND_FOLDER.

MANIFEST is that of make_starter_corpus.py. The folder holds speech in air that reaches past 8 kHz.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from scipy import signal
from torch.nn import functional

from helivox.acoustics import estimator
from helivox.acoustics.corrections.envelope import monitor
from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation import dives
from helivox.acoustics.simulation.tract import RATE
from helivox.audio.samples import SPEECH_RATE, Samples, resample
from helivox.manifest import read_manifest
from helivox.recognition.whisper.windows import WINDOWS
from helivox.weights import ESTIMATOR
from helivox_trainer.data.air_examples import AirCorpus
from helivox_trainer.data.corpora import speech_in
from helivox_trainer.models.devices import has_bfloat16
from helivox_trainer.recipes.table import RECIPES

RECORDINGS, LONGEST_S = 14_000, 3
STEPS, BATCH, WIDTH = 14_000, 40, 128
LABEL_SPREAD = 0.035
KINDS = {
    "air": 0.13,
    "wide": 0.08,
    "syllables": 0.03,
    "vocoded": 0.03,
    "unscrambled": 0.1,
    "noise": 0.04,
    "helium": 0.59,
}

type Labelled = tuple[estimator.Array, Shift | None]
"""Band levels, and the shift of the voice in them if there is one."""


def widened(speech: Samples, random: np.random.Generator) -> Samples:
    """Sibilants that reach past 8 kHz, or the network would take a wide band for helium."""
    high = signal.sosfilt(signal.butter(4, 4_000, "high", fs=RATE, output="sos"), speech)
    images = high * np.cos(2 * np.pi * random.uniform(9_000, 17_000) / RATE * np.arange(len(high)))
    above = signal.sosfilt(signal.butter(8, 7_000, "high", fs=RATE, output="sos"), images)
    return np.asarray(speech + above * random.uniform(0.1, 2), np.float32)


def recordings(manifest: Path, wideband: Path) -> Iterator[Labelled]:
    rows, random = read_manifest(manifest), np.random.default_rng(0)
    corpus = AirCorpus(rows)
    syllables = [speech_in(file, RATE) for file in sorted(wideband.iterdir())]
    for example in corpus.plan(RECIPES["tuned"], WINDOWS, RECORDINGS, seed=0):
        speech = corpus.clean(example)
        speech = speech[random.integers(max(len(speech) - LONGEST_S * SPEECH_RATE, 0) + 1) :]
        speech = speech[: LONGEST_S * SPEECH_RATE]
        kind = random.choice(list(KINDS), p=list(KINDS.values()))
        shift, sound = Shift(), resample(speech, SPEECH_RATE, RATE)
        if kind == "wide":
            sound = widened(sound, random)
        elif kind == "syllables":
            sound = np.concatenate([syllables[i] for i in random.integers(len(syllables), size=3)])
        elif kind == "noise":
            sound = dives.noise(len(sound), RATE, random, corpus.ambience)
        elif kind != "air":  # a vocoder's own sound must be no sign of helium either
            shift = shift if kind == "vocoded" else dives.random_shift(random)
            sound = dives.in_helium(speech, shift, random)
        dive = dives.Recording(sound, RATE, shift)
        if not shift.is_air or random.random() < 0.65:
            dive = dives.recorded(sound, shift, random, corpus.ambience)
        samples = dive.samples
        if kind == "unscrambled":
            undone = Shift(max(shift.factor * random.uniform(0.9, 1.1), 1), random.uniform(1, 4))
            samples, shift = monitor(dive.rate, undone).apply(samples), Shift()
        levels = estimator.band_levels(samples, dive.rate).astype(np.float16)
        yield levels, None if kind == "noise" else shift


def batch(data: list[Labelled], random: np.random.Generator) -> list[torch.Tensor]:
    """Stretches of recordings through other microphones; their factors; their log densities."""
    frames, bands = round(18 * 7 ** random.random()), len(estimator.BANDS_HZ)
    rows, labels, densities = [], [], []
    for levels, shift in (data[index] for index in random.integers(len(data), size=BATCH)):
        loudness = levels.max(axis=1)
        middle = random.choice(np.flatnonzero(loudness > loudness.max() - 15))
        first = np.clip(middle - frames // 2, 0, max(len(levels) - frames, 0))
        levels = levels[(first + np.arange(frames)) % len(levels)].astype(np.float32)
        if random.random() < 0.25:  # a lone syllable, or a line with a noise gate
            gated = np.abs(first + np.arange(frames) - middle) > random.uniform(5, 25)
            levels[gated] -= random.uniform(20, 100)
        levels += np.interp(range(bands), np.linspace(0, bands, 9), random.normal(0, 3.5, 9))
        if random.random() < 0.3:
            floor = np.linspace(0, random.uniform(-25, 0), bands) - random.uniform(22, 50)
            levels = np.maximum(levels, levels.max() + floor + random.normal(0, 3, levels.shape))
        if random.random() < 0.2:
            top_hz = random.uniform(3_400 * (shift or Shift()).factor ** 0.7, 12_000)
            levels[:, top_hz < estimator.BANDS_HZ] -= 80
        if random.random() < 0.15:
            levels[:, random.uniform(150, 450) > estimator.BANDS_HZ] -= random.uniform(10, 40)
        rows.append(levels)
        apart = np.log(estimator.FACTORS / (shift.factor if shift else estimator.FACTORS))
        labels.append((near := np.exp(-((apart / LABEL_SPREAD) ** 2) / 2)) / near.sum())
        densities.append(np.log(shift.density) if shift and not shift.is_air else np.nan)
    inputs = estimator.features(np.stack(rows))
    return [torch.from_numpy(np.asarray(part, np.float32)) for part in (inputs, labels, densities)]


DILATIONS = 1, 2, 4, 8


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [2 * len(estimator.BANDS_HZ)] + [WIDTH] * (len(DILATIONS) - 1)
        self.layers = torch.nn.ModuleList(
            torch.nn.Conv1d(width, WIDTH, 3, padding=dilation, dilation=dilation)
            for width, dilation in zip(widths, DILATIONS, strict=True)
        )
        self.norms = torch.nn.ModuleList(torch.nn.BatchNorm1d(WIDTH) for _ in widths)
        self.out = torch.nn.Linear(WIDTH, 2 + len(estimator.FACTORS))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        hidden = inputs.mT
        for index, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            output = norm(layer(hidden)).relu()
            hidden = hidden + output if index else output
        return self.out(hidden.mT).float()

    def pooled(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """As `estimator.Evidence` pools the frames."""
        output = self(inputs)
        weights = output[..., :1].sigmoid()
        sums, weight = (weights * output[..., 1:]).sum(1), weights.sum(1)
        return sums[:, 1:] / (weight + estimator.DOUBT_FRAMES), sums[:, 0] / (weight[:, 0] + 1e-6)

    def save(self, path: Path) -> None:
        example, frames = torch.zeros(1, 50, 2 * len(estimator.BANDS_HZ)), {1: "frames"}
        program = torch.onnx.export(
            self.eval(), (example,), input_names=["features"], dynamic_shapes=(frames,)
        )
        for node in program.model.graph:  # they hold this machine's paths
            node.metadata_props.clear()
        program.save(path)


def train(data: list[Labelled]) -> Network:
    torch.manual_seed(0)
    network, random = Network(), np.random.default_rng(0)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, STEPS, pct_start=0.1)
    losses = []
    for step in range(STEPS):
        inputs, labels, wanted = batch(data, random)
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16("cpu")):
            logits, densities = network.pooled(inputs)
        wrong_density = (densities - wanted)[wanted.isfinite()].square().sum() / BATCH
        (loss := functional.cross_entropy(logits, labels) + 2 * wrong_density).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        losses.append(loss.item())
        if step % 500 == 499:
            print(f"step {step + 1}: loss {np.mean(losses[-500:]):.3f}", flush=True)
    return network


if __name__ == "__main__":
    train(list(recordings(*map(Path, sys.argv[1:])))).save(ESTIMATOR)
