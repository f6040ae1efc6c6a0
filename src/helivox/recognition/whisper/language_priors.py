"""Which language was spoken: Whisper's probabilities, with priors that undo its leanings."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from helivox.audio.samples import Seconds

FOREIGN_PRIOR = 0.01  # one helium word sounds like any language, so others need strong evidence

_STOCK_MANDARIN = 5.0  # the stock model takes unclear Mandarin for English

# A starter adapter's priors run from those of a word to those of a sentence. They undo its leanings
# with a new voice: most words that it learnt from were Mandarin, most sentences English, and none
# anything else.
_WORD_AND_SENTENCE: tuple[Seconds, Seconds] = 1.5, 3.5

_STARTER_PRIORS = {"mandarin": (0.05, 30.0), "foreign": (FOREIGN_PRIOR, 1.0)}


def likeliest(
    heard: Mapping[str, float], learnt: Sequence[str], duration: Seconds
) -> tuple[str, float]:
    """A language and its probability, from those of a model whose adapter has `learnt` some."""
    mandarin, foreign = _STOCK_MANDARIN, FOREIGN_PRIOR
    if learnt:
        logs = (
            np.interp(duration, _WORD_AND_SENTENCE, np.log(p)) for p in _STARTER_PRIORS.values()
        )
        mandarin, foreign = map(math.exp, logs)
    priors = dict.fromkeys(["en", *learnt], 1.0) | {"zh": mandarin}
    odds = {code: chance * priors.get(code, foreign) for code, chance in heard.items()}
    language = max(odds, key=odds.__getitem__)
    return language, odds[language] / sum(odds.values())
