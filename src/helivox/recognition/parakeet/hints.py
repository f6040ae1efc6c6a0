"""The vocabulary as a bias on decoding, since a transducer takes no prompt."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from helivox.recognition.parakeet.checkpoint import Array
from helivox.recognition.parakeet.greedy import Decoded

MAX_HINTS = 200
_MOST_LETTERS = 60

_TO_BEGIN, _TO_GO_ON = 3.0, 9.0
"""Added to the log probability of a token that begins a term, or goes on with one."""
_MOST_COST = 2.0
"""Of log probability, for each letter of the terms that a hinted text gains."""


class Hints:
    """They match by letters, since a term can be spelt in many sequences of tokens."""

    def __init__(self, pieces: tuple[str, ...], vocabulary: tuple[str, ...]) -> None:
        """`pieces` has the text of each token but the blank."""
        self._pieces = pieces
        given = (" ".join(term.split())[:_MOST_LETTERS] for term in vocabulary[:MAX_HINTS])
        self._terms = {f" {form}" for t in given if t for form in (t, t[0].upper() + t[1:])}
        tokens = {piece: token for token, piece in enumerate(pieces) if piece}
        self._next: dict[str, list[int]] = defaultdict(list)
        for term in self._terms:
            for at in range(len(term)):
                ahead = (term[at:end] for end in range(at + 1, len(term) + 1))
                self._next[term[:at]] += [tokens[piece] for piece in ahead if piece in tokens]

    def bias(self, tokens: Sequence[int]) -> Array:
        bias, text = np.zeros(len(self._pieces), np.float32), self._text(tokens)[-_MOST_LETTERS:]
        bias[self._next.get("", [])] = _TO_BEGIN
        for space in re.finditer(" ", text):
            bias[self._next.get(text[space.start() :], [])] = _TO_GO_ON
        return bias

    def choose(self, plain: Decoded, hinted: Decoded) -> Decoded:
        """A term that was only begun, or that the sound does not bear out, changes nothing."""
        gained = self._letters_in_terms(hinted) - self._letters_in_terms(plain)
        cost = sum(plain.log_probabilities) - sum(hinted.log_probabilities)
        return hinted if gained > 0 and cost < _MOST_COST * gained else plain

    def _letters_in_terms(self, decoded: Decoded) -> int:
        text = self._text(decoded.tokens)
        found = (term for term in self._terms if term in text)
        return sum(len(t) * len(re.findall(rf"{re.escape(t)}(?!\w)", text)) for t in found)

    def _text(self, tokens: Sequence[int]) -> str:
        return "".join(self._pieces[token] for token in tokens)


hints_for = lru_cache(32)(Hints)
