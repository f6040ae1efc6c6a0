"""Whisper with LoRA in PyTorch, for windows of any length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from faster_whisper.tokenizer import Tokenizer
from numpy.typing import NDArray
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import WhisperForConditionalGeneration, WhisperModel
from transformers.models.whisper.tokenization_whisper import LANGUAGES

from helivox.recognition.checkpoints import local_first
from helivox.recognition.whisper.language_priors import FOREIGN_PRIOR
from helivox.recognition.whisper.model import hint_tokens
from helivox.recognition.whisper.torch.passes import encode
from helivox_trainer.models.devices import device_name, has_bfloat16, in_bfloat16
from helivox_trainer.models.lora import round_frozen_weights, scaled_distance

IGNORED = -100
TARGETS = {
    "query-value": r".*\.(q_proj|v_proj)",
    "encoder": r".*(encoder\.layers.*(_proj|fc\d)|decoder.*(q|v)_proj)",
}
_DISTANCE_LAYERS = 6


@dataclass(frozen=True)
class Inputs:
    """One example, as the network takes it."""

    features: NDArray[np.float32]
    inputs: list[int]
    targets: list[int]
    """The token that should follow each input."""
    clean: NDArray[np.float32] | None = None
    """The features of the same speech in air, in step with `features`."""
    foreign: tuple[int, ...] = ()
    """The tokens of the languages that the adapter leaves to the stock model."""
    weights: NDArray[np.float32] | None = None
    """Of the targets that are not IGNORED, if they differ."""

    @classmethod
    def of(
        cls,
        features: NDArray[np.float32],
        text: str,
        tokenizer: Tokenizer,
        hints: Sequence[str] = (),
    ) -> Inputs:
        """With the prompt that serving uses. The language, or that nobody spoke, is learnt too."""
        prompt = [*tokenizer.sot_sequence, tokenizer.no_timestamps]
        is_chinese = tokenizer.language_code == "zh" and tokenizer.task != tokenizer.translate
        space = "" if not text or is_chinese else " "
        words = [token for token in tokenizer.encode(space + text) if token < tokenizer.eot]
        first = prompt[1] if text else tokenizer.no_speech
        targets = [first, *[IGNORED] * (len(prompt) - 2), *words, tokenizer.eot]
        before = hint_tokens(tokenizer, hints)
        return cls(features, before + prompt + words, [IGNORED] * len(before) + targets)


def foreign_tokens(tokenizer: Tokenizer, languages: Sequence[str]) -> tuple[int, ...]:
    others = (f"<|{code}|>" for code in LANGUAGES if code not in languages)
    return tuple(filter(None, map(tokenizer.tokenizer.token_to_id, others)))


def load_network(model: str) -> Any:
    device = device_name()
    # In bfloat16, a CPU's fused attention takes half as long again as plain matrix products.
    attention = "eager" if device == "cpu" and has_bfloat16(device) else "sdpa"
    whisper = WhisperForConditionalGeneration.from_pretrained(
        local_first(model), dtype="float32", attn_implementation=attention
    )
    round_frozen_weights(whisper)
    return whisper


def summed_losses(network: Any, batch: Sequence[Inputs]) -> tuple[Any, Any]:
    """For examples that share a window: the tokens' cross-entropy, and `predict`'s distance."""
    logits, distance = predict(network, batch)
    targets = [target for one in batch for target in one.targets if target != IGNORED]
    # With the prior that serving gives a word, or the adapter would hear no other language.
    prior = torch.zeros(logits.shape[1], device=logits.device)
    prior[list(batch[0].foreign)] = math.log(FOREIGN_PRIOR)
    wanted = torch.tensor(targets, device=logits.device)
    wrong = functional.cross_entropy(logits + prior, wanted, reduction="none")
    weights = [
        np.ones(len(one.targets) - one.targets.count(IGNORED), np.float32)
        if one.weights is None
        else one.weights
        for one in batch
    ]
    wrong = wrong * torch.from_numpy(np.concatenate(weights)).to(logits.device)
    return wrong.sum(), distance


def predict(network: Any, batch: Sequence[Inputs]) -> tuple[Any, Any]:
    """The logits for each target that is not IGNORED, and the distance of the encoder from what the
    stock encoder makes of each example's clean speech.
    """
    whisper = network.get_base_model()
    device = whisper.device

    def padded(rows: list[list[int]], value: int) -> Any:
        return pad_sequence(list(map(torch.tensor, rows)), True, value).to(device)

    def stacked(features: list[Any]) -> Any:
        return torch.from_numpy(np.stack(features)).to(device)

    encoder, distance = whisper.model.encoder, torch.zeros((), device=device)
    paired = [row for row, one in enumerate(batch) if one.clean is not None]
    inputs = padded([one.inputs for one in batch], 0)
    targets = padded([one.targets for one in batch], IGNORED)
    with in_bfloat16():
        states = encode(encoder, stacked([one.features for one in batch]))
        if paired:
            with torch.no_grad(), network.disable_adapter():
                wanted = encode(encoder, stacked([batch[row].clean for row in paired]))
            distance = scaled_distance(states[paired], wanted)
        heard = encoder.layer_norm(states)
        hidden = whisper.model.decoder(inputs, encoder_hidden_states=heard, use_cache=False)[0]
        logits = whisper.proj_out(hidden[targets != IGNORED])
    return logits, distance


class StockEncoder:
    """The first layers of the stock encoder, as a distance between two FBanks."""

    def __init__(self, model: str) -> None:
        dtype = "bfloat16" if has_bfloat16(device_name()) else "float32"
        encoder = WhisperModel.from_pretrained(
            local_first(model), dtype=dtype, attn_implementation="eager"
        ).encoder
        encoder.layers = encoder.layers[:_DISTANCE_LAYERS]
        self._encoder = encoder.requires_grad_(False).eval().to(device_name())
        self.bands: int = encoder.config.num_mel_bins

    def __call__(self, heard: Any, wanted: Any) -> Any:
        with torch.no_grad():
            target = encode(self._encoder, wanted[None].to(self._encoder.dtype)).float()
        states = encode(self._encoder, heard[None].to(self._encoder.dtype)).float()
        return scaled_distance(states, target)
