"""A model's name, and where its checkpoint lies on this machine."""

import hashlib
import json
import logging
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import huggingface_hub as hub  # whose parts load only when they are used
from filelock import FileLock

from helivox.errors import BadInput, HelivoxError

log = logging.getLogger(__name__)

DEFAULT_MODEL = "auto"
"""Stands for several, among which `defaults` chooses by language."""
PARAKEET = "nvidia/parakeet-tdt-0.6b-v3"
TURBO = "openai/whisper-large-v3-turbo"
SMALL = "openai/whisper-small"

_SHORT_NAMES = {"parakeet": PARAKEET, "turbo": TURBO}
_SIZES = re.compile(r"(tiny|base|small|medium)(\.en)?|large(-v[23])?(-turbo)?")


def model_name(model: str) -> str:
    """One spelling for each model: a folder's full path, or a name on Hugging Face."""
    if Path(model).is_dir() and model != DEFAULT_MODEL:
        return str(Path(model).resolve())
    if _SIZES.fullmatch(size := model.removeprefix("whisper-")):
        return f"openai/whisper-{size}"
    return _SHORT_NAMES.get(model, model)


def is_parakeet(model: str) -> bool:
    """By its files if they are here, or else by its name."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        config = Path(local_first(model_name(model)), "config.json").read_bytes()
        return bool(json.loads(config)["model_type"] == "parakeet_tdt")
    return "parakeet-tdt" in model_name(model)


def is_hub_name(model: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model))


def checked_model_name(model: str) -> str:
    if not (Path(name := model_name(model)).is_dir() or is_hub_name(name)):
        raise BadInput(f"model {model!r} is neither a folder nor a name like {SMALL}")
    return name


_WEIGHTS = "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin"


def local_first(model: str) -> str:
    """What to give `from_pretrained`. With a name, it would first wait for the hub."""
    if Path(model).is_dir():
        return model
    cached = [hub.try_to_load_from_cache(model, name) for name in _WEIGHTS]
    folders = [Path(file).parent for file in cached if isinstance(file, str)]
    # The tokenizer comes last, so without it the download was broken off.
    return next((str(f) for f in folders if (f / "tokenizer.json").exists()), model)


def is_fetched(model: str) -> bool:
    return Path(local_first(model)).is_dir()


def fetched(model: str, *files: str) -> Path:
    """The folder of `model`, once it holds `files`. Only a download uses the network."""
    if is_fetched(model):
        return Path(local_first(model))
    with loading(model):
        return [Path(hub.hf_hub_download(model, file)) for file in files][-1].parent


@contextmanager
def loading(model: str) -> Iterator[None]:
    try:
        yield
    except HelivoxError:
        raise
    except Exception as error:  # a bad checkpoint, or a broken download, may raise anything
        cause = str(error).strip().partition("\n")[0] or repr(error)
        raise BadInput(f"cannot load model {model}: {cause}") from error


def fingerprint(model: str) -> str:
    """It changes if a checkpoint's folder is trained further in place."""
    if (folder := Path(model)).is_dir():
        files = sorted(file for file in folder.iterdir() if file.is_file())
        model += repr([(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files])
    return hashlib.sha256(model.encode()).hexdigest()[:12]


def made_once(target: Path, subject: str, make: Callable[[Path], None]) -> Path:
    """`make` creates the folder that it is given, in an empty one. No process sees it half made."""
    if not target.is_dir():
        with FileLock(f"{target}.lock"):
            if not target.is_dir():
                log.info("Preparing %s. This happens once.", subject)
                with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                    make(output := Path(scratch, "model"))
                    output.rename(target)
    return target
