"""One recording in, another out, in flat memory: unscrambling and simulating."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from helivox.acoustics.bandwidth import narrowness, occupied_hz
from helivox.acoustics.corrections.amgan.correction import Amgan
from helivox.acoustics.corrections.envelope import Envelope
from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation.streaming import simulator
from helivox.audio.decoding import AudioReader, open_audio
from helivox.audio.encoding import write_audio
from helivox.audio.samples import Filter, Samples, Seconds, silence
from helivox.condition import Condition
from helivox.errors import BadInput, DamagedAudio
from helivox.pipeline.listening import Following

type Progress = Callable[[Seconds], None]
"""Is told the duration of each block that was read."""

_OPENING_BLOCKS = 10  # of a second; past any schedule's window, and enough to judge the band


def unscramble(
    source: Path, target: Path, condition: Condition, progress: Progress | None = None
) -> list[str]:
    """Write the corrected recording, with the same rate and channels, and return any notices."""
    with open_audio(source) as audio:
        rewrite = _Rewrite(source, target, audio, progress)
        priors = condition.priors(audio.channels)
        if type(condition.correction()) in (Envelope, Amgan):
            followers = [Following(audio.rate, *pair, condition) for pair in priors.items()]
            rewrite.write(rewrite.blocks(), followers, audio.rate)
            return list(dict.fromkeys(notice for one in followers for notice in one.notices))
        front_ends = [condition.correction(prior.shift) for prior in priors.values()]
        if len({front_end.max_stretch for front_end in front_ends}) > 1:
            raise BadInput("resampling stretches time, so it cannot leave one channel in air")
        blocks = rewrite.blocks()
        opening = np.concatenate(list(itertools.islice(blocks, _OPENING_BLOCKS)), axis=1)
        duration = opening.shape[1] / audio.rate
        filters = [front_end.for_listening(audio.rate, duration) for front_end in front_ends]
        rewrite.write(itertools.chain([opening], blocks), filters, audio.rate)
    notices = (
        narrowness(occupied_hz(samples, audio.rate), front_end.shift)
        for samples, front_end in zip(opening, front_ends, strict=True)
    )
    return list(filter(None, notices))[:1]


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
        rewrite = _Rewrite(source, target, audio, progress)
        filters = [
            simulator(audio.rate, shift, rate, noise_dbfs, seed + channel)
            for channel in range(audio.channels)
        ]
        rewrite.write(rewrite.blocks(), filters, rate)


class _Rewrite:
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
