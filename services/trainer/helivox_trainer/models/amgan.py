"""The generators in PyTorch, as the correction `amgan` runs them, and the discriminator."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from faster_whisper.feature_extractor import FeatureExtractor
from torch import nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

from helivox.acoustics.corrections.amgan import causal, features, paper
from helivox.acoustics.corrections.envelope import FRAME
from helivox.acoustics.stft import Transform
from helivox.audio.samples import LEVEL, SPEECH_RATE

type Tensor = Any
Module: Any = nn.Module

HOP = SPEECH_RATE // 100
_FRAME = 400


class _Generator(Module):  # type: ignore[misc]
    """Called on one segment's inputs, it gives the logarithm of each bin's gain."""

    transform: Transform

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.last, self.slope = nn.Linear(width, outputs), nn.Parameter(torch.ones(outputs))

    def mask(self, hidden: Tensor) -> Tensor:
        return torch.sigmoid(self.slope * self.last(hidden).float())


class PaperGenerator(_Generator):
    transform = paper.TRANSFORM

    def __init__(self) -> None:
        super().__init__(300, len(self.transform.hz))
        inputs = features.BANDS + 2 * features.FORMANTS
        self.lstm = nn.LSTM(inputs, 200, paper.LSTM_LAYERS, bidirectional=True)
        self.middle = nn.Linear(400, 300)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = functional.leaky_relu(self.middle(self.lstm(inputs)[0]), paper.LEAK)
        return torch.log(self.mask(hidden) + 1e-6)


class CausalGenerator(_Generator):
    transform = Transform(SPEECH_RATE, FRAME)

    def __init__(self, width: int = 128) -> None:
        super().__init__(width, len(causal.BANDS_HZ))
        self.first = nn.Linear(causal.INPUTS, width)
        self.blocks = nn.ModuleList(nn.Linear(causal.TAPS * width, width) for _ in causal.DILATIONS)
        spread = torch.from_numpy(causal.spread(self.transform.hz))
        self.register_buffer("spread", spread, persistent=False)
        for weight in self.last.parameters():  # so that it starts as `envelope`
            nn.init.zeros_(weight)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.first(inputs).relu()
        for block, step in zip(self.blocks, causal.DILATIONS, strict=True):
            known = functional.pad(hidden, (0, 0, (causal.TAPS - 1) * step, 0))
            taps = [known[tap * step :][: len(hidden)] for tap in range(causal.TAPS)]
            hidden = hidden + block(torch.cat(taps, 1)).relu()
        return causal.MOST_GAIN * (2 * self.mask(hidden) - 1) @ self.spread


class Discriminator(Module):  # type: ignore[misc]
    """MetricGAN+'s. It guesses the metric from two FBanks that are in step."""

    def __init__(self) -> None:
        super().__init__()

        def stack(make: Callable[[int, int], Any], sizes: list[int]) -> Any:
            layers = [spectral_norm(make(*pair)) for pair in zip(sizes, sizes[1:], strict=False)]  # noqa: RUF007
            return nn.Sequential(
                *(m for layer in layers for m in (layer, nn.LeakyReLU(paper.LEAK)))
            )

        self.convolutions = stack(lambda a, b: nn.Conv2d(a, b, 5, padding=2), [2, 15, 15, 15, 15])
        self.head = stack(nn.Linear, [15, 50, 10, 1])[:-1]

    def forward(self, heard: Tensor, wanted: Tensor) -> Tensor:
        """`heard` is a batch. Each is compared with the one `wanted`."""
        pairs = functional.avg_pool2d(torch.stack([heard, wanted.expand_as(heard)], 1), 2)
        pairs = pairs.contiguous(memory_format=torch.channels_last)
        return self.head(self.convolutions(pairs).mean(dim=(2, 3)))[:, 0]


def waveform(spectra: Tensor, transform: Transform) -> Tensor:
    """`Transform.samples`, with a gradient."""
    size, hop = transform.size, transform.hop
    frames = torch.fft.irfft(spectra, size) * torch.from_numpy(transform.synthesis).to(
        spectra.device
    )
    parts = enumerate(frames.split(hop, 1))
    total = sum(functional.pad(part, (0, 0, at, size // hop - 1 - at)) for at, part in parts)
    return torch.as_tensor(total).flatten()[size - hop :]


def fbank(samples: Tensor, bands: int) -> Tensor:
    """Log-mel features of the `levelled` samples, with a gradient."""
    window, filters = _analysis(bands, samples.device)
    samples = samples * (LEVEL / samples.std().clamp(min=1e-6))
    spectra = torch.view_as_real(
        torch.stft(samples, _FRAME, HOP, window=window, return_complex=True)
    )
    levels = (filters @ spectra.square().sum(-1)[:, :-1]).clamp(min=1e-10).log10()
    return (torch.maximum(levels, levels.max() - 8) + 4) / 4


@cache
def _analysis(bands: int, device: Any) -> tuple[Tensor, Tensor]:
    filters = FeatureExtractor(feature_size=bands).mel_filters
    return torch.hann_window(_FRAME, device=device), torch.from_numpy(filters).float().to(device)
