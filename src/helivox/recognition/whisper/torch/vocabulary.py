"""From the decoder's hidden states to the few numbers that the host needs."""

from collections import defaultdict
from typing import Any

import torch

from helivox.recognition.whisper.torch.passes import Tensor

_TIMES = 1_501  # the last tokens: 0.00 s to 30.00 s
_MOST_TIMING_HEADS = 32


class Vocabulary:
    """The special tokens come from the checkpoint's generation config."""

    def __init__(self, whisper: Any) -> None:
        config, self._project = whisper.generation_config, whisper.proj_out
        self.size: int = whisper.config.vocab_size
        self.start: int = whisper.config.decoder_start_token_id
        self.end: int = whisper.config.eos_token_id
        self.no_timestamps: int = getattr(config, "no_timestamps_token_id", self.size - _TIMES - 1)
        self._no_speech = self.no_timestamps - 1
        # They lie between the start and the six tokens for tasks and prompts.
        self.languages = range(self.start + 1, self.no_timestamps - 5)
        self._banned = torch.zeros(2, self.size, device=whisper.device)
        self._banned[:, list(config.suppress_tokens or ())] = -torch.inf
        self._banned[1, list(config.begin_suppress_tokens or ())] = -torch.inf

        layers, heads = whisper.config.decoder_layers, whisper.config.decoder_attention_heads
        later = [(layer, head) for layer in range(layers // 2, layers) for head in range(heads)]
        named = getattr(config, "alignment_heads", None)
        self.timing_heads: dict[int, list[int]] = defaultdict(list)
        for layer, head in named or later[:: -(-len(later) // _MOST_TIMING_HEADS)]:
            self.timing_heads[layer].append(head)

    def read(self, hidden: Tensor, scores: Tensor, targets: Tensor, opens: Tensor) -> Tensor:
        """In one tensor, so that one copy fetches it all. `unpack` takes it apart."""
        logits = self._project(hidden).float()
        no_speech = (logits[..., self._no_speech] - logits.logsumexp(2)).exp()
        among_text = logits[..., : self.end].logsumexp(2)
        wanted = (logits.gather(2, targets[..., None])[..., 0] - among_text).clamp(max=0).exp()
        languages = logits[:, 0, self.languages.start : self.languages.stop].softmax(1)

        # Twice the beam, since half of the best may end their text.
        count = 2 * hidden.shape[1]
        own, tokens = (logits + self._banned[opens][:, None]).log_softmax(2).topk(count)
        best, index = (own + scores[..., None]).flatten(1).topk(count)
        chosen = index // count, tokens.flatten(1).gather(1, index)
        return torch.cat([best, no_speech, wanted, languages, *(one.float() for one in chosen)], 1)

    def unpack(self, read: Tensor, width: int) -> tuple[Tensor, ...]:
        """Scores, no speech, targets, languages, parents and tokens."""
        sizes = [2 * width, width, width, len(self.languages), 2 * width, 2 * width]
        return tuple(read.split(sizes, 1))
