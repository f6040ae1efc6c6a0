"""The loss of a token-and-duration transducer (Xu et al., 2023), on a pruned lattice.

The logits of every token, at every pair of frame and text position, would cost more than the
encoder. So the text's own tokens first find where it lies, and only there are all tokens scored, as
in the pruned RNN-T loss (Kuang et al., 2022).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional

type Tensor = Any

_NEVER = -1e4
"""Finite, so that sums along the text stay exact enough and gradients stay defined."""
_LEAST_VISITED = 1e-4


@dataclass(frozen=True)
class Lattice:
    """The nodes that the text's alignments pass through."""

    loss: Tensor
    """The negative log probability of the text."""
    token_logits: Tensor
    """For each token of the text, at the frame where it is likeliest written."""


def align(
    head: Any,
    frames: Tensor,
    predictions: Tensor,
    tokens: Sequence[int],
    durations: Sequence[int],
    weights: Tensor | None = None,
) -> Lattice:
    """`head` is the joint network's layer. `weights` scale each token's part of the gradient."""
    blank = head.out_features - len(durations) - 1
    following = torch.tensor([*tokens, blank], device=frames.device)
    visits, writes = _visits(head, frames.detach(), predictions.detach(), following, durations)
    likeliest = writes.argmax(dim=0)[:-1], torch.arange(len(tokens), device=frames.device)
    kept = visits > _LEAST_VISITED
    kept[likeliest] = True
    times, places = kept.nonzero(as_tuple=True)
    logits = head((frames[times] + predictions[places]).relu()).float()
    if weights is not None:
        share = functional.pad(weights, (0, 1), value=1)[places, None]
        logits = share * logits + (1 - share) * logits.detach()
    arcs = logits.new_full((*kept.shape, 2 + len(durations)), _NEVER)
    arcs[times, places] = _arcs(logits, following[places], len(durations))
    nodes = kept.flatten().cumsum(0).view_as(kept) - 1
    return Lattice(-log_probability(arcs, durations), logits[nodes[likeliest], : blank + 1])


def _arcs(logits: Tensor, following: Tensor, durations: int) -> Tensor:
    """The log probabilities of the following token, of the blank, and of each duration."""
    tokens, steps = (
        logits[..., :-durations].log_softmax(-1),
        logits[..., -durations:].log_softmax(-1),
    )
    return torch.cat([tokens.gather(-1, following[..., None]), tokens[..., -1:], steps], dim=-1)


def _visits(
    head: Any, frames: Tensor, predictions: Tensor, following: Tensor, durations: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """How likely each node is to be passed, and to write its token, among the text's own tokens."""
    own, places = following.unique(return_inverse=True)
    rows = torch.cat([own, own[-1] + 1 + torch.arange(len(durations), device=own.device)])
    summed = (frames[:, None] + predictions).relu().float()
    logits = functional.linear(summed, head.weight[rows].float(), head.bias[rows].float())
    arcs = _arcs(logits, places.expand(len(frames), -1), len(durations)).requires_grad_()
    with torch.enable_grad():
        (taken,) = torch.autograd.grad(log_probability(arcs, durations), arcs)
    return taken[..., 0] + taken[..., 1], taken[..., 0]


def log_probability(arcs: Tensor, durations: Sequence[int]) -> Tensor:
    """The forward algorithm, on `arcs` shaped (frame, text position, arc). `durations` start at 0.

    As in decoding, the last step may be a token's or a blank's, and may pass the last frame.
    """
    count, places = arcs.shape[:2]
    arcs = arcs.double()
    writing, waiting = arcs[..., :1] + arcs[..., 2:], arcs[..., 1:2] + arcs[..., 2:]
    # Several tokens may be written at one frame, so those steps are summed along the text.
    along = functional.pad(writing[:, :-1, 0].cumsum(dim=1), (1, 0))
    start = arcs.new_full((places,), _NEVER)
    start[0] = 0
    arriving: list[list[Tensor]] = [[start], *([] for _ in range(count))]
    for time, (sums, write, wait) in enumerate(zip(along, writing, waiting, strict=True)):
        here = (torch.stack(arriving[time]).logsumexp(0) - sums).logcumsumexp(0) + sums
        written = functional.pad((here[:, None] + write)[:-1], (0, 0, 1, 0), value=_NEVER)
        leaving = torch.logaddexp(written, here[:, None] + wait).unbind(1)
        for step, scores in zip(durations[1:], leaving[1:], strict=True):
            arriving[min(time + step, count)].append(scores)
    return torch.stack(arriving[count]).logsumexp(0)[-1].float()
