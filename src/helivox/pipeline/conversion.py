"""One recording in, another out, in flat memory: unscrambling and simulating."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from helivox.acoustics.bandwidth import narrowness, occupied_hz
from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation.streaming import simulator
from helivox.audio.decoding import AudioReader, open_audio
from helivox.audio.encoding import write_audio
from helivox.audio.samples import Filter, Samples, Seconds, silence
from helivox.condition import Condition
from helivox.errors import BadInput, DamagedAudio
from helivox.pipeline.unscrambling import TrackingCorrection
from helivox.transcript import Notice

type Progress = Callable[[Seconds], None]
"""Is told the duration of each block that was read."""

_OPENING_BLOCKS = 10  # of a second; past any schedule's window, and enough to judge the band


def unscramble(
    source: Path, target: Path, condition: Condition, progress: Progress | None = None
) -> list[Notice]:
    """Write the corrected recording, with the same rate and channels, and return any notices."""
    with open_audio(source) as audio:
        conversion = _Conversion(source, target, audio, progress)
        priors = condition.priors(audio.channels)
        if condition.correction().follows_voice:
            trackers = [TrackingCorrection(audio.rate, condition, priors[c], c) for c in priors]
            conversion.write(conversion.blocks(), trackers, audio.rate)
            return [notice for tracker in trackers for notice in tracker.notices]
        corrections = [condition.correction(prior.shift) for prior in priors.values()]
        if len({correction.max_stretch for correction in corrections}) > 1:
            raise BadInput("resampling stretches time, so it cannot leave one channel in air")
        blocks = conversion.blocks()
        opening = np.concatenate(list(itertools.islice(blocks, _OPENING_BLOCKS)), axis=1)
        duration = opening.shape[1] / audio.rate
        filters = [correction.for_listening(audio.rate, duration) for correction in corrections]
        conversion.write(itertools.chain([opening], blocks), filters, audio.rate)
    reasons = (
        narrowness(occupied_hz(samples, audio.rate), correction.shift)
        for samples, correction in zip(opening, corrections, strict=True)
    )
    return [Notice.of(reason, c) for c, reason in zip(priors, reasons, strict=True) if reason]


def simulate(
    source: Path,
    target: Path,
    shift: Shift,
    rate: int = 48_000,
    noise_dbfs: float = -55.0,
    seed: int = 0,
    progress: Progress | None = None,
) -> None:
    with open_audio(source) as audio:
        conversion = _Conversion(source, target, audio, progress)
        filters = [
            simulator(audio.rate, shift, rate, noise_dbfs, seed + channel)
            for channel in range(audio.channels)
        ]
        conversion.write(conversion.blocks(), filters, rate)


class _Conversion:
    """What can be read of a damaged recording is written, and then the damage is reported."""

    def __init__(
        self, source: Path, target: Path, audio: AudioReader, progress: Progress | None
    ) -> None:
        if target.exists() and target.samefile(source):
            raise BadInput("the output would replace the original; give it another name")
        self._target, self._audio, self._progress = target, audio, progress
        self._damage: DamagedAudio | None = None

    def blocks(self) -> Iterator[Samples]:
        block = None
        try:
            for block in self._audio.blocks():
                yield block
                if self._progress:
                    self._progress(block.shape[1] / self._audio.rate)
        except DamagedAudio as error:
            if block is None:
                raise
            self._damage = error

    def write(self, blocks: Iterable[Samples], filters: Sequence[Filter], rate: int) -> None:
        write_audio(self._target, _filtered(blocks, filters), rate, len(filters))
        if self._damage:
            raise DamagedAudio(f"{self._damage}; what could be read is in {self._target}")


def _filtered(blocks: Iterable[Samples], filters: Sequence[Filter]) -> Iterator[Samples]:
    """Each channel through its filter. Their delays differ, so the quicker ones wait."""
    ahead = [silence(0)] * len(filters)
    for block in blocks:
        ahead = [
            np.concatenate([held, stage.push(row)])
            for held, stage, row in zip(ahead, filters, block, strict=True)
        ]
        ready = min(map(len, ahead))
        yield np.stack([row[:ready] for row in ahead])
        ahead = [row[ready:] for row in ahead]
    yield np.stack([np.append(held, f.flush()) for held, f in zip(ahead, filters, strict=True)])
