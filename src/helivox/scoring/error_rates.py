"""Character and word error rates, summed over a corpus (the paper's equation 11)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from helivox.scoring.normalisation import NORMALISATIONS


@dataclass(frozen=True)
class Errors:
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0
    length: int = 0
    """Of the reference."""

    @classmethod
    def between(cls, reference: Sequence[str], hypothesis: Sequence[str]) -> Errors:
        edits = Counter(edit.tag for edit in Levenshtein.editops(reference, hypothesis))
        return cls(edits["replace"], edits["delete"], edits["insert"], len(reference))

    def __add__(self, other: Errors) -> Errors:
        return Errors(
            self.substitutions + other.substitutions,
            self.deletions + other.deletions,
            self.insertions + other.insertions,
            self.length + other.length,
        )

    @property
    def total(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def percent(self) -> float | None:
        """None if there was nothing to get right. Insertions can take it past 100."""
        return 100 * self.total / self.length if self.length else None


@dataclass(frozen=True)
class Score:
    characters: Errors = Errors()
    words: Errors = Errors()
    """Each Chinese character counts as a word."""

    def __add__(self, other: Score) -> Score:
        return Score(self.characters + other.characters, self.words + other.words)


def score(reference: str, hypothesis: str, normalisation: str = "numbers") -> Score:
    said, heard = map(NORMALISATIONS[normalisation], (reference, hypothesis))
    return Score(Errors.between("".join(said), "".join(heard)), Errors.between(said, heard))


def difference_interval(
    first: Sequence[Errors], second: Sequence[Errors], draws: int = 10_000
) -> tuple[float, float]:
    """The 95% paired bootstrap interval, in points, of `first`'s error rate minus `second`'s."""
    gaps = np.array([a.total - b.total for a, b in zip(first, second, strict=True)])
    lengths = np.array([errors.length for errors in first])
    random = np.random.default_rng(0)
    picks = (random.integers(len(gaps), size=len(gaps)) for _ in range(draws))
    rates = [100 * gaps[pick].sum() / max(int(lengths[pick].sum()), 1) for pick in picks]
    low, high = np.percentile(rates, [2.5, 97.5])
    return float(low), float(high)
