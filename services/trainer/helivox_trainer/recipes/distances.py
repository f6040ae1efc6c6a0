"""How far the encoder puts a heliox reading from its pair in air (PRL-DAS, section 4.4.2)."""

from collections.abc import Sequence

import numpy as np

from helivox.audio.samples import SPEECH_RATE, to_samples
from helivox.condition import Condition
from helivox.recognition.whisper.features import FRAMES_PER_SECOND
from helivox.recognition.whisper.model import Whisper
from helivox_trainer.data.corpora import Clip, Corpora
from helivox_trainer.data.examples import load

MOST_PAIRS = 20


def pairs_of(clips: Sequence[Clip]) -> list[tuple[Clip, Clip]]:
    """Heliox and air, the longest first."""
    air = {(c.row.speaker, c.row.pair): c for c in clips if not c.is_heliox}
    pairs = [(c, air.get((c.row.speaker, c.row.pair))) for c in clips if c.is_heliox and c.row.pair]
    return sorted(((a, b) for a, b in pairs if b), key=lambda pair: -pair[0].duration)[:MOST_PAIRS]


def distances(
    whisper: Whisper, corpora: Corpora, pair: tuple[Clip, Clip], front_end: Condition
) -> dict[str, float]:
    """Cosine distances between the means of the frames that hold audio."""

    def embedding(clip: Clip, setting: Condition) -> np.typing.NDArray[np.float32]:
        corrector = clip.condition.with_front_end_of(setting).correction()
        samples = corrector.correct(*load(clip, corpora)).samples
        positions = to_samples(len(samples) / SPEECH_RATE, FRAMES_PER_SECOND / 2)
        mean = np.asarray(whisper.encode([samples])[0])[: positions + 1].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean))

    untouched = Condition(front_end="none")
    air, settings = embedding(pair[1], untouched), {"raw": untouched, "corrected": front_end}
    return {name: float(1 - air @ embedding(pair[0], how)) for name, how in settings.items()}
