"""From tokens to words, with their times and confidence."""

import math
from collections.abc import Sequence

from helivox.audio.samples import Seconds
from helivox.recognition.parakeet.features import FRAME
from helivox.recognition.parakeet.greedy import Decoded
from helivox.recognition.types import Word


def words_of(decoded: Decoded, pieces: Sequence[str], duration: Seconds) -> list[Word]:
    """A word's punctuation counts towards neither its time nor its confidence."""
    groups: list[list[int]] = []
    for index, token in enumerate(decoded.tokens):
        if not groups or pieces[token].startswith(" "):
            groups.append([])
        groups[-1].append(index)
    words: list[Word] = []
    limit = duration
    for group in reversed(groups):
        texts = {index: pieces[decoded.tokens[index]] for index in group}
        spoken = [index for index in group if any(map(str.isalnum, texts[index]))] or group
        (first, _), (last, after) = decoded.frames[spoken[0]], decoded.frames[spoken[-1]]
        start, end = min(first * FRAME, limit), min(max(after, last + 1) * FRAME, limit)
        confidence = math.exp(sum(decoded.log_probabilities[i] for i in spoken) / len(spoken))
        if text := "".join(texts.values()).strip():
            words.append(Word(text, start, end, confidence))
            limit = start
    return words[::-1]
