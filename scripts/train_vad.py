"""Train the speech detector: train_vad.py FOLDER [STEPS].

FOLDER is that of make_vad_scenes.py. It also takes the checkpoint, from which a run goes on.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from helivox.acoustics import vad
from helivox.weights import VAD

STEPS, BATCH, WIDTH = 16_000, 20, 128
LAYERS = (3, 1), (3, 2), (3, 1), (2, 5), (2, 10)
"""Kernel and dilation. A kernel of 3 looks ahead by its dilation, and one of 2 only looks back."""
LABEL_SPREAD = 0.035
BANDS = len(vad.BANDS_HZ)
BAND_WIDTHS = np.gradient(vad.BANDS_HZ).astype(np.float32)
STRETCHES = 8
"""The most that a scene is cut into, each of which must tell the shift by itself."""


@dataclass(frozen=True)
class Scenes:
    levels: np.ndarray
    """Shaped (scene, frame, band)."""
    labels: np.ndarray
    """Voice, cry and inhalation, for each frame."""
    shifts: np.ndarray
    """Factor and density."""
    quiet: np.ndarray
    """The numbers of those with no voice."""

    @classmethod
    def load(cls, folder: Path) -> Scenes:
        files = [np.load(path) for path in sorted(folder.glob("*.npz"))]
        names = "levels", "labels", "shifts"
        levels, labels, shifts = (np.concatenate([file[name] for file in files]) for name in names)
        return cls(levels, labels, shifts, np.flatnonzero(~labels[..., 0].any(axis=1)))

    def varied(self, number: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Through another microphone, with a voice of power 1. Its labels come with it."""
        levels, labels = self.levels[number].astype(np.float32), self.labels[number]
        colour = np.interp(range(BANDS), np.linspace(0, BANDS, 9), random.normal(0, 3.5, 9))
        power = np.exp((levels + colour.astype(np.float32)) * np.float32(np.log(10) / 10))
        total = power @ BAND_WIDTHS
        power /= total[labels[:, 0]].mean() if labels[:, 0].any() else total.mean()
        return power, labels.astype(np.float32)


def stream(
    scenes: Scenes, numbers: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Scenes one after the other, as one line would carry them. A label of NaN is unknown."""
    powers, labels = zip(*(scenes.varied(number, random) for number in numbers), strict=True)
    spread = 30 if random.random() < 0.3 else 6  # a murmur may follow a shout
    gains = np.float32(10) ** (-random.uniform(0, spread, len(numbers)).astype(np.float32) / 10)
    power = np.concatenate([gain * one for gain, one in zip(gains, powers, strict=True)])
    marks = np.concatenate(labels)
    if random.random() < 0.4:
        other, own = scenes.varied(random.choice(scenes.quiet), random)
        there_and_back = np.concatenate([other, other[::-1]]), np.concatenate([own, own[::-1]])
        at = (random.integers(len(other)) + np.arange(len(power))) % (2 * len(other))
        other, own = (part[at] for part in there_and_back)
        other *= gains.min() * 10 ** -random.uniform(0.1, 3)
        is_louder = other @ BAND_WIDTHS > power @ BAND_WIDTHS
        marks[is_louder & (marks[:, 2] > 0), 2] = np.nan
        marks[own[:, 2] > 0, 2] = np.where(is_louder, 1, np.nan)[own[:, 2] > 0]
        phases = random.uniform(-0.7, 0.7, power.shape).astype(np.float32)
        power += other + phases * np.sqrt(power * other)
    levels = 10 * np.log10(power + np.float32(1e-20))

    if random.random() < 0.15:  # a noise gate, or push to talk
        near = np.convolve(marks[:, 0], np.ones(2 * random.integers(1, 10) + 1), "same") > 0
        levels[~near] -= random.uniform(20, 100)
        marks[~near, 2] = np.nan
    if random.random() < 0.06:  # lost packets
        lost = random.random(len(levels)) < random.uniform(0, 0.3)
        levels[lost] -= random.uniform(0, 80, (lost.sum(), 1))
    if random.random() < 0.2:
        factor = scenes.shifts[numbers, 0].max()
        levels[:, random.uniform(3_400 * factor**0.7, 12_000) < vad.BANDS_HZ] -= 80
    if random.random() < 0.15:
        levels[:, random.uniform(150, 450) > vad.BANDS_HZ] -= random.uniform(10, 40)
    return levels - np.float32(random.uniform(-10, 45)), marks


def batch(scenes: Scenes, random: np.random.Generator) -> list[torch.Tensor]:
    """Features, labels, the stretches of each stream, and those stretches' shifts."""
    numbers, frames = random.integers(len(scenes.levels), size=(BATCH, 2)), scenes.levels.shape[1]
    levels, labels = map(np.stack, zip(*(stream(scenes, n, random) for n in numbers), strict=True))
    first = random.integers(frames // 2)
    features = vad.Features()(levels[:, first:].swapaxes(0, 1)).swapaxes(0, 1)
    kept = np.arange(first, 2 * frames - vad.LOOKAHEAD)
    lengths = frames / STRETCHES ** (random.random((BATCH, 1)) ** 1.5)
    stretch = kept // frames * STRETCHES + (kept % frames // lengths).astype(int)
    stretches = stretch[:, None] == np.arange(2 * STRETCHES)[:, None]
    parts = features, labels[:, kept], stretches, scenes.shifts[numbers].repeat(STRETCHES, axis=1)
    return [torch.from_numpy(np.ascontiguousarray(part, np.float32)) for part in parts]


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = torch.nn.Linear(3 * BANDS, WIDTH)
        self.layers = torch.nn.ModuleList(
            torch.nn.Linear(kernel * WIDTH, WIDTH) for kernel, _ in LAYERS
        )
        self.norms = torch.nn.ModuleList(torch.nn.BatchNorm1d(WIDTH) for _ in LAYERS)
        self.last = torch.nn.Linear(WIDTH, vad.SCORES + len(vad.FACTORS))

    def start(self, streams: int) -> list[torch.Tensor]:
        return [torch.zeros(streams, (kernel - 1) * gap, WIDTH) for kernel, gap in LAYERS]

    def logits(self, features: torch.Tensor, state: list[torch.Tensor]) -> list[torch.Tensor]:
        """The outputs, which are LOOKAHEAD late, and then the frames that each layer must keep."""
        hidden, frames, kept = self.first(features).relu(), features.shape[1], []
        for (kernel, gap), layer, norm, past in zip(
            LAYERS, self.layers, self.norms, state, strict=True
        ):
            joined = torch.cat([past, hidden], 1)
            kept.append(joined[:, frames:])
            taps = [joined[:, tap * gap : tap * gap + frames] for tap in range(kernel)]
            output = norm(layer(torch.cat(taps, 2).flatten(0, 1))).relu()
            hidden = taps[1] + output.view(len(features), -1, WIDTH)
        return [self.last(hidden), *kept]

    def forward(self, features: torch.Tensor, state: list[torch.Tensor]) -> list[torch.Tensor]:
        logits, *kept = self.logits(features, state)
        chances, rest = logits[..., : vad.LOG_DENSITY].sigmoid(), logits[..., vad.LOG_DENSITY :]
        return [torch.cat([chances, rest], 2), *kept]

    def save(self, path: Path) -> None:
        example = torch.zeros(1, 50, 3 * BANDS), self.start(1)
        shapes = {1: "frames"}, [None] * len(LAYERS)
        program = torch.onnx.export(self.eval(), example, dynamic_shapes=shapes, verbose=False)
        for node in program.model.graph:  # they hold this machine's paths
            node.metadata_props.clear()
        program.save(path)


def losses(network: Network, *data: torch.Tensor) -> torch.Tensor:
    """Of voice, cry, inhalation, factor and density."""
    features, labels, stretches, shifts = data
    output = network.logits(features, network.start(len(features)))[0][:, vad.LOOKAHEAD :]
    wrong = functional.binary_cross_entropy_with_logits(
        output[..., : vad.WEIGHT], labels.nan_to_num(), labels.isfinite().float(), reduction="none"
    )
    # Pooled as `vad.Frames` pools them.
    weights = stretches * output[:, None, :, vad.WEIGHT].sigmoid()
    sums, weight = weights @ output[..., vad.LOG_DENSITY :], weights.sum(2, keepdim=True)
    voice, cry = (stretches @ labels[..., :2]).unbind(2)
    has_words, is_empty = (voice >= 4) & (cry == 0), (voice == 0) & stretches.any(2)
    apart = torch.from_numpy(np.log(vad.FACTORS)).float() - shifts[..., :1].log()
    spread = LABEL_SPREAD * (1 + 4 * (cry > 0))[..., None]  # one vowel tells little
    wanted = (-((apart / spread) ** 2) / 2 * ~is_empty[..., None]).softmax(2)
    scores = (sums[..., 1:] / (weight + vad.DOUBT_FRAMES)).log_softmax(2)
    share = has_words * voice.sqrt() + 0.5 * ((cry > 0) | is_empty)
    factor = (functional.kl_div(scores, wanted, reduction="none").sum(2) * share).sum()
    in_helium = share * has_words * (shifts[..., 0] > 1)
    density = (sums[..., 0] / (weight[..., 0] + 1e-6) - shifts[..., 1].log()).square() * in_helium
    pooled = torch.stack([factor, density.sum()]) / share.sum()
    return torch.cat([wrong.mean((0, 1)), pooled])


def train(folder: Path, steps: int) -> Network:
    torch.manual_seed(0)
    scenes, network, checkpoint = Scenes.load(folder), Network(), folder / "checkpoint.pt"
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, steps, pct_start=0.05)
    parts, recent = (network, optimiser, schedule), []
    if checkpoint.exists():
        for part, state in zip(parts, torch.load(checkpoint), strict=True):
            part.load_state_dict(state)
    for step in range(schedule.last_epoch, steps):
        loss = losses(network, *batch(scenes, np.random.default_rng(step)))
        (loss @ torch.tensor([4, 2, 1, 2, 2.0])).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 3)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        recent.append(loss.detach().numpy())
        if step % 500 == 499:
            torch.save([part.state_dict() for part in parts], checkpoint)
            print(f"step {step + 1}: losses {np.mean(recent[-500:], axis=0).round(3)}", flush=True)
    return network


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    train(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else STEPS).save(VAD)
