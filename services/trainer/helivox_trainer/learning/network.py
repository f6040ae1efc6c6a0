"""Whisper with LoRA in PyTorch, for windows of any length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from faster_whisper.tokenizer import Tokenizer
from numpy.typing import NDArray
from peft import LoraConfig, get_peft_model
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import WhisperForConditionalGeneration

from helivox.recognition.pretrained import local_first
from helivox_trainer.recipes import Recipe

IGNORED = -100


@dataclass(frozen=True)
class Lesson:
    features: NDArray[np.float32]
    inputs: list[int]
    targets: list[int]
    """The token that should follow each input."""

    @classmethod
    def of(cls, features: NDArray[np.float32], text: str, tokenizer: Tokenizer) -> "Lesson":
        """With the prompt that serving uses. The language, or that nobody spoke, is learnt too."""
        prompt = [*tokenizer.sot_sequence, tokenizer.no_timestamps]
        space = "" if not text or tokenizer.language_code == "zh" else " "
        words = [token for token in tokenizer.encode(space + text) if token < tokenizer.eot]
        first = prompt[1] if text else tokenizer.no_speech
        targets = [first, *[IGNORED] * (len(prompt) - 2), *words, tokenizer.eot]
        return cls(features, prompt + words, targets)


def with_lora(whisper: Any, recipe: Recipe) -> Any:
    """On every query and value projection: the encoder's, and both of the decoder's."""
    if recipe.gradient_checkpointing:
        # The reentrant kind gives the encoder no gradient, since its input needs none.
        whisper.activation_checkpointing_enable({"use_reentrant": False})
    sizes = {"r": recipe.rank, "lora_alpha": recipe.alpha, "lora_dropout": recipe.dropout}
    return get_peft_model(whisper, LoraConfig(target_modules=["q_proj", "v_proj"], **sizes))


def has_bfloat16(device: str) -> bool:
    """Whether the hardware multiplies in it. Emulated, it is slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def load_network(model: str, recipe: Recipe) -> Any:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # In bfloat16, a CPU's fused attention takes half as long again as plain matrix products.
    attention = "eager" if device == "cpu" and has_bfloat16(device) else "sdpa"
    whisper = WhisperForConditionalGeneration.from_pretrained(
        local_first(model), dtype="float32", attn_implementation=attention
    )
    if has_bfloat16(device):  # or autocast would round the frozen weights anew in every pass
        for layer in whisper.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.weight = torch.nn.Parameter(layer.weight.bfloat16())
    network = with_lora(whisper, recipe).to(device)
    network.peft_config["default"].base_model_name_or_path = model
    return network.train()


def encode(encoder: Any, features: Any) -> Any:
    """transformers' encoder, less its demand for 30 s. Features are (batch, band, frame)."""
    hidden = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(features))))
    hidden = hidden.permute(0, 2, 1) + encoder.embed_positions.weight[: hidden.shape[2]]
    for layer in encoder.layers:
        hidden = layer(hidden, None)
    return encoder.layer_norm(hidden)


def summed_loss(network: Any, lessons: Sequence[Lesson]) -> Any:
    """The cross-entropy over all tokens of lessons that share a window."""
    whisper = network.get_base_model()
    device = whisper.device

    def padded(rows: list[list[int]], value: int) -> Any:
        return pad_sequence(list(map(torch.tensor, rows)), True, value).to(device)

    features = torch.from_numpy(np.stack([lesson.features for lesson in lessons])).to(device)
    inputs = padded([lesson.inputs for lesson in lessons], 0)
    targets = padded([lesson.targets for lesson in lessons], IGNORED)
    with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device.type)):
        heard = encode(whisper.model.encoder, features)
        hidden = whisper.model.decoder(inputs, encoder_hidden_states=heard, use_cache=False)[0]
        logits = whisper.proj_out(hidden[targets != IGNORED])
    return functional.cross_entropy(logits.float(), targets[targets != IGNORED], reduction="sum")
