"""Greedy decoding of a token-and-duration transducer (Xu et al., 2023), for a batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import log_softmax

from helivox.recognition.parakeet.checkpoint import Array
from helivox.recognition.parakeet.engine import Engine

_MOST_AT_A_FRAME = 10

type Bias = Callable[[Sequence[int]], Array]
"""From the tokens so far to what is added to the score of each token but the blank."""


@dataclass
class Decoded:
    tokens: list[int] = field(default_factory=list)
    frames: list[tuple[int, int]] = field(default_factory=list)
    """Where each token starts and ends."""
    log_probabilities: list[float] = field(default_factory=list)
    """The model's own, whatever the bias."""


def decode(
    engine: Engine, encoded: Sequence[Array], biases: Sequence[Bias], blank_penalty: float = 0.0
) -> list[Decoded]:
    """A bias chooses among tokens. It never puts one where the model hears none."""
    blank, durations = engine.checkpoint.blank, engine.checkpoint.durations
    results, count = [Decoded() for _ in encoded], len(encoded)
    if not count:
        return results
    start = np.zeros((count, engine.state_size), np.float32)
    predicted, state = engine.predict(np.full(count, blank), start)
    frame, written_here = [0] * count, [0] * count
    while rows := [row for row in range(count) if frame[row] < len(encoded[row])]:
        logits = engine.joint(
            np.stack([encoded[row][frame[row]] for row in rows]) + predicted[rows]
        )
        wrote = []
        for row, own in zip(rows, logits, strict=True):
            scores, step = log_softmax(own[: blank + 1]), durations[own[blank + 1 :].argmax()]
            result = results[row]
            scores[blank] -= blank_penalty
            if (token := int(scores.argmax())) == blank:
                step = max(step, 1)
            else:
                token = int((scores[:blank] + biases[row](result.tokens)).argmax())
                if token != scores.argmax():  # so what the model heard here is still to come
                    step = 0
                result.tokens.append(token)
                result.frames.append((frame[row], frame[row] + step))
                result.log_probabilities.append(float(scores[token]))
                wrote.append(row)
                step = step or int(written_here[row] + 1 == _MOST_AT_A_FRAME)
            frame[row] += step
            written_here[row] = 0 if step else written_here[row] + 1
        if wrote:
            tokens = np.array([results[row].tokens[-1] for row in wrote])
            predicted[wrote], state[wrote] = engine.predict(tokens, state[wrote])
    return results
