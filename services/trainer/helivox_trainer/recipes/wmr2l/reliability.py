"""How far a pseudo-label is trusted: as a whole by its consistency, and token by token."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from helivox.scoring.error_rates import score
from helivox.scoring.normalisation import numbers

KEPT = 0.8
SMOOTHNESS = 2.0
MASKED_SHARE = 0.6
MASKED_WEIGHTS = {None: 0.2, "strong-masking": 0.0}
"""τ, α, r and λ."""

_FEWEST_TOKENS = 3

type Weights = NDArray[np.float32]


def inconsistency(label: str, hypotheses: Sequence[str]) -> float:
    """S: the number of distinct hypotheses, times their mean word error rate."""
    distinct = len({tuple(numbers(text)) for text in hypotheses})
    return distinct * float(
        np.mean([(score(label, h).words.percent or 0) / 100 for h in hypotheses])
    )


def token_weights(probabilities: Any) -> Weights:
    """For one utterance's distributions, a tensor shaped (token, vocabulary).

    A token counts fully if it is surer than the utterance's others, or its rivals more even.
    """
    if len(probabilities) < _FEWEST_TOKENS:  # which have no spread to speak of
        return np.ones(len(probabilities), np.float32)
    confidence, best = probabilities.max(dim=1, keepdim=True)
    mean = (1 - confidence) / (probabilities.shape[1] - 1)
    dispersion = (probabilities - mean).scatter(1, best, 0).square().sum(dim=1)
    sure, even = (_standard(one.cpu().numpy()) for one in (confidence[:, 0], -dispersion))
    kernel = np.exp(-(sure**2 + even**2) / SMOOTHNESS)
    return np.where((sure > 0) | (even > 0), 1, kernel).astype(np.float32)


def masked(weights: Weights, to: float, random: np.random.Generator) -> Weights:
    """Some of the surest tokens are turned down, so that they do not crowd out the rest."""
    chosen = (weights == 1) & (random.random(len(weights)) < MASKED_SHARE)
    return np.where(chosen, np.float32(to), weights)


def _standard(values: Weights) -> Weights:
    return np.asarray((values - values.mean()) / (values.std() + np.finfo(np.float32).tiny))
