"""What Parakeet has heard: one of its own languages, another, or no speech; and which language."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy import ndimage
from scipy.special import softmax

from helivox.recognition.checkpoints import PARAKEET
from helivox.recognition.languages import EUROPEAN, FEW_WORDS
from helivox.recognition.parakeet.checkpoint import Array
from helivox.weights import FOLDER

HEAD = FOLDER / "language-head.safetensors"
OWN, FOREIGN, NOISE = range(3)

_STRETCH = 13  # frames: about a second
_SURELY = 0.95
_OTHERS_PRIOR = 0.02
"""Of each other European language, beside English's 1. Jargon and numbers look like any."""


@dataclass(frozen=True)
class Sound:
    foreign: float
    """The probability that the speech, if it is any, is in a language that Parakeet lacks."""
    noise: float
    foreign_frames: NDArray[np.bool_]
    """Those in a stretch that surely is, whatever the rest."""


@cache
def _head() -> dict[str, Array]:
    return dict(load_file(HEAD))


def classify(model: str, frames: Array) -> Sound:
    """By a small network on the encoder's frames. It was trained for one model only."""
    if model != PARAKEET:
        return Sound(0.0, 0.0, np.zeros(len(frames), bool))
    head = _head()
    hidden = np.maximum(frames @ head["0.weight"].T + head["0.bias"], 0)
    logits = hidden @ head["2.weight"].T + head["2.bias"]
    whole, around = logits.mean(axis=0), ndimage.uniform_filter1d(logits, _STRETCH, axis=0)
    stretches = ndimage.binary_opening(
        softmax(around, axis=1)[:, FOREIGN] > _SURELY, [1] * _STRETCH
    )
    foreign = softmax(whole[[OWN, FOREIGN]])[1]
    return Sound(float(foreign), float(softmax(whole)[NOISE]), stretches)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(sorted(EUROPEAN))
    return identifier


_ENGLISH = frozenset({"the", "and", "you", "your", "with", "that", "this", "it", "they", "what"})
"""Common words that the other languages lack. They spare most runs the identifier's loading."""


def language_of(text: str) -> str:
    """Parakeet does not say which language it wrote, so the text must."""
    words = text.lower().split()
    if len(words) < FEW_WORDS or (text.isascii() and _ENGLISH.intersection(words)):
        return "en"
    ranked = _identifier().rank(text)
    odds = {code: chance * (1 if code == "en" else _OTHERS_PRIOR) for code, chance in ranked}
    return str(max(odds, key=odds.__getitem__))
