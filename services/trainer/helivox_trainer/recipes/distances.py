"""How far the encoder puts a heliox reading from its pair in air (PRL-DAS, section 4.4.2)."""

from collections.abc import Sequence

import numpy as np

from helivox.condition import Condition
from helivox_trainer.data.corpora import Clip
from helivox_trainer.data.examples import load
from helivox_trainer.recipes.context import TaskContext

MOST_PAIRS = 20


def pairs_of(clips: Sequence[Clip]) -> list[tuple[Clip, Clip]]:
    """Heliox and air, the longest first."""
    air = {(c.row.speaker, c.row.pair): c for c in clips if not c.is_heliox}
    pairs = [(c, air.get((c.row.speaker, c.row.pair))) for c in clips if c.is_heliox and c.row.pair]
    return sorted(((a, b) for a, b in pairs if b), key=lambda pair: -pair[0].duration)[:MOST_PAIRS]


def distances(
    context: TaskContext, adapter: str | None, pair: tuple[Clip, Clip], front_end: Condition
) -> dict[str, float]:
    """Cosine distances between the means of the frames that hold audio."""

    def embedding(clip: Clip, setting: Condition) -> np.typing.NDArray[np.float32]:
        corrector = clip.condition.with_front_end_of(setting).correction()
        samples = corrector.correct(*load(clip, context.corpora)).samples
        mean = context.family.embedding(adapter, samples)
        return np.asarray(mean / np.linalg.norm(mean))

    untouched = Condition(front_end="none")
    air, settings = embedding(pair[1], untouched), {"raw": untouched, "corrected": front_end}
    return {name: float(1 - air @ embedding(pair[0], how)) for name, how in settings.items()}
