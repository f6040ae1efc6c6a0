"""What a row asks of the decoder, step by step. Each plan is a generator that runs on the host."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Step:
    """No more tokens than the decoder's width."""

    tokens: list[int]
    positions: list[int]
    sees: NDArray[np.bool_]
    """Shaped (token, place). The last places are these tokens' own."""
    scores: list[float]
    """What each token's continuations start from, as a logarithm."""
    opens: bool = False
    """Whether a continuation would be the text's first token."""
    targets: list[int] | None = None
    """The token after each, if its probability and the timing are wanted."""


@dataclass(frozen=True)
class Reply:
    continuations: Iterator[tuple[float, int, int]]
    """The best first: its score, the index of the token that it continues, and its own token."""
    no_speech: Floats
    """After each token."""
    targets: Floats
    languages: Floats
    """After the first token."""
    timing: Floats | None
    """Shaped (head, token, position)."""


type Plan[T] = Generator[Step, Reply, T]


def languages(start: int) -> Plan[Floats]:
    reply = yield next(_read([start], 1))
    return reply.languages


def search(
    prompt: list[int], budget: int, beam: int, width: int, start: int, end: int
) -> Plan[tuple[list[int], float]]:
    """The text's tokens, and the probability that nobody spoke. A beam of one is greedy.

    It ends when `beam` texts have, and takes the one with the best score for each token.
    """
    no_speech, start_at = 0.0, prompt.index(start)
    for step in _read(prompt, width):
        reply = yield step
        if start_at in step.positions:
            no_speech = float(reply.no_speech[step.positions.index(start_at)])
    texts: list[list[int]] = [[]] * len(step.tokens)
    ended: list[tuple[float, list[int]]] = []
    for length in range(1, budget + 1):
        alive: list[tuple[float, int, int]] = []
        for rank, (score, parent, token) in enumerate(reply.continuations):
            if rank < beam and (token == end or length == budget):
                text = texts[parent] + [token] * (token != end)
                ended.append((score / max(len(text), 1), text))
            elif token != end and len(alive) < beam:
                alive.append((score, parent, token))
        if len(ended) >= beam:
            break
        scores, parents, tokens = map(list, zip(*alive, strict=True))
        texts = [texts[parent] + [token] for parent, token in zip(parents, tokens, strict=True)]
        sees = np.concatenate([step.sees[parents], np.eye(len(alive), dtype=bool)], axis=1)
        step = Step(tokens, [len(prompt) + length - 1] * len(alive), sees, scores)
        reply = yield step
    return max(ended, key=lambda pair: pair[0])[1], no_speech


def follow(tokens: list[int], width: int) -> Plan[tuple[Floats, Floats]]:
    """For each of `tokens`: the probability of the one after it, and the timing heads' scores."""
    probabilities, timings = [], []
    for step in _read(tokens, width, targets=[*tokens[1:], 0]):
        reply = yield step
        assert reply.timing is not None
        probabilities.append(reply.targets[: len(step.tokens)])
        timings.append(reply.timing[:, : len(step.tokens)])
    return np.concatenate(probabilities), np.concatenate(timings, axis=1)


def _read(tokens: list[int], width: int, targets: list[int] | None = None) -> Iterator[Step]:
    for first in range(0, len(tokens), width):
        count = len(part := tokens[first : first + width])
        yield Step(
            part,
            list(range(first, first + count)),
            np.tri(count, first + count, first, dtype=bool),
            [-np.inf] * (count - 1) + [0.0],
            opens=True,
            targets=targets and targets[first : first + width],
        )
