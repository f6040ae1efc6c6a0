"""A model's name, and where its checkpoint lies on this machine."""

import re
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from helivox.errors import BadInput

DEFAULT_MODEL = "openai/whisper-small"
_SIZES = re.compile(r"(tiny|base|small|medium)(\.en)?|large(-v[23])?(-turbo)?")


def model_name(model: str) -> str:
    """One spelling for each model: a folder's full path, or a name on Hugging Face."""
    if Path(model).is_dir():
        return str(Path(model).resolve())
    if _SIZES.fullmatch(size := model.removeprefix("whisper-")):
        return f"openai/whisper-{size}"
    return model


def is_hub_name(model: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model))


def checked_model_name(model: str) -> str:
    if not (Path(name := model_name(model)).is_dir() or is_hub_name(name)):
        raise BadInput(f"model {model!r} is neither a folder nor a name like {DEFAULT_MODEL}")
    return name


_WEIGHTS = "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin"


def local_first(model: str) -> str:
    """What to give `from_pretrained`. With a name, it would first wait for the hub."""
    if Path(model).is_dir():
        return model
    cached = [try_to_load_from_cache(model, name) for name in _WEIGHTS]
    folders = [Path(file).parent for file in cached if isinstance(file, str)]
    # The tokenizer comes last, so without it the download was broken off.
    return next((str(f) for f in folders if (f / "tokenizer.json").exists()), model)
