"""Whisper and its adapters with random weights, for a machine that can download nothing."""

from collections.abc import Sequence

import torch
from peft import LoraConfig, get_peft_model
from peft.tuners.lora import LoraLayer
from transformers import WhisperConfig, WhisperForConditionalGeneration

# Width, heads, encoder layers, decoder layers, mel bands and tokens.
SIZES = {
    "tiny": (384, 6, 4, 4, 80, 51_865),
    "base": (512, 8, 6, 6, 80, 51_865),
    "small": (768, 12, 12, 12, 80, 51_865),
    "medium": (1024, 16, 24, 24, 80, 51_865),
    "large-v3": (1280, 20, 32, 32, 128, 51_866),
    "large-v3-turbo": (1280, 20, 32, 4, 128, 51_866),
}
STARTER_MODULES = r".*(encoder\.layers.*(_proj|fc\d)|decoder.*(q|v)_proj)"


def random_whisper(size: Sequence[int], device: str, endless: bool = False, **settings):
    """The same weights at every call. An `endless` one writes until its budget is spent."""
    width, heads, encoder_layers, decoder_layers, bands, tokens = size
    end = tokens - 1_608 - (tokens == 51_866)
    config = WhisperConfig(
        vocab_size=tokens,
        num_mel_bins=bands,
        d_model=width,
        encoder_layers=encoder_layers,
        decoder_layers=decoder_layers,
        **dict.fromkeys(("encoder_attention_heads", "decoder_attention_heads"), heads),
        **dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim"), 4 * width),
        **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), end),
        decoder_start_token_id=end + 1,
        begin_suppress_tokens=[end],
        suppress_tokens=list(range(end + (not endless), tokens)),
        attn_implementation="sdpa",
        **settings,
    )
    torch.manual_seed(0)
    with torch.device(device):
        whisper = WhisperForConditionalGeneration(config)
    timing = [[decoder_layers - 1 - index % 2, index // 2] for index in range(min(2 * heads, 10))]
    whisper.generation_config.alignment_heads = timing
    return whisper.to(torch.float16 if device == "cuda" else torch.float32).eval()


def prompt_of(whisper) -> list[int]:
    """English, transcribe, no timestamps."""
    start, last = whisper.config.decoder_start_token_id, whisper.config.vocab_size - 1_502
    return [start, start + 1, last - 4, last]


def with_adapters(whisper, adapters: Sequence[tuple[int, str]], spread: float = 0.01):
    """Each is a rank and its modules. Returns PEFT's model, and each one's changes."""
    configs = [LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=on) for rank, on in adapters]
    model = get_peft_model(whisper, configs[0], "0", autocast_adapter_dtype=False)
    for name, config in enumerate(configs[1:], start=1):
        model.add_adapter(str(name), config, autocast_adapter_dtype=False)
    changes: list[dict] = [{} for _ in adapters]
    for path, layer in whisper.named_modules():
        for name, up in layer.lora_B.items() if isinstance(layer, LoraLayer) else ():
            scaled = up.weight.data.normal_(std=spread) * layer.scaling[name]
            changes[int(name)][path] = layer.lora_A[name].weight.data.cpu(), scaled.cpu()
    return model.eval(), changes
