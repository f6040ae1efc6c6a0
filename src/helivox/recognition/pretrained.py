"""The original checkpoint, which training and merging need, with no network once it is here."""

from pathlib import Path

from huggingface_hub import try_to_load_from_cache

_WEIGHTS = "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin"


def local_first(model: str) -> str:
    """What to give `from_pretrained`. With a name, it would first wait for the hub."""
    if Path(model).is_dir():
        return model
    cached = [try_to_load_from_cache(model, name) for name in _WEIGHTS]
    folders = [Path(file).parent for file in cached if isinstance(file, str)]
    # The tokenizer comes last, so without it the download was broken off.
    return next((str(f) for f in folders if (f / "tokenizer.json").exists()), model)


def check_is_whisper(source: str) -> None:
    from transformers import AutoConfig

    if (kind := AutoConfig.from_pretrained(source).model_type) != "whisper":
        raise ValueError(f"it is a {kind} model, not Whisper")
