"""The cache of models in CTranslate2's format: each base model, and each with an adapter merged."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from helivox.errors import BadInput
from helivox.recognition.checkpoints import (
    SMALL,
    TURBO,
    checked_model_name,
    fetched,
    fingerprint,
    made_once,
)
from helivox.recognition.lora import Lora
from helivox.recognition.whisper.conversion import convert
from helivox.runtime.cache import cache_dir
from helivox.runtime.termination import TerminationLog

_ADAPTED_KEPT = 16
_SETTINGS = [f"{kind}config.json" for kind in ("", "generation_", "preprocessor_", "tokenizer_")]
_LOADING = threading.Lock()  # transformers changes global state as it loads a model


def converted_model(model: str) -> Path:
    """The folder of `model` in CTranslate2's format. Once it is cached, no network is used."""
    if (folder := Path(name := checked_model_name(model))).joinpath("model.bin").is_file():
        return folder
    return _once(name, cache_dir("models") / f"{folder.name}-int8-{fingerprint(name)}")


def fetch_default(name: str) -> None:
    """With a progress bar and without torch, if it is one of the default's."""
    if name in (SMALL, TURBO):
        fetched(name, *_SETTINGS, "model.safetensors", "tokenizer.json")


def adapted_model(lora: Lora) -> Path:
    """The base model with `lora` merged in, since CTranslate2 has no adapters."""
    base = f"-{fingerprint(lora.base_model)}" if Path(lora.base_model).is_dir() else ""
    target = _once(lora.base_model, lora.cache / (lora.version + base), lora)
    os.utime(target)
    models = [path.parent for path in lora.cache.glob("*/model.bin")]
    for old in sorted(models, key=os.path.getmtime)[:-_ADAPTED_KEPT]:
        shutil.rmtree(old, ignore_errors=True)
    return target


def _once(name: str, target: Path, lora: Lora | None = None) -> Path:
    def make(output: Path) -> None:
        fetch_default(name)
        arguments = name, str(output), *([str(lora.folder)] if lora else [])
        convert_by = _convert_here if "peft" in sys.modules else _convert_in_child
        if cause := convert_by(arguments, output.parent):
            raise BadInput(f"cannot load {subject}: {cause}")

    subject = f"adapter {lora.version}" if lora else f"model {name}"
    return made_once(target, subject, make)


def _convert_here(arguments: tuple[str, ...], _: Path) -> str | None:
    """A process that trains has already paid the seconds that torch takes to load."""
    try:
        with _LOADING:
            convert(*arguments)
    except Exception as error:  # a bad checkpoint may raise anything
        return str(error).strip().partition("\n")[0] or repr(error)
    return None


def _convert_in_child(arguments: tuple[str, ...], scratch: Path) -> str | None:
    """So that torch and the full-size weights do not stay in memory."""
    command = [sys.executable, "-P", "-m", convert.__module__, *arguments]
    termination = TerminationLog(scratch / "termination")
    env = os.environ | termination.environment()
    result = subprocess.run(command, capture_output=True, errors="replace", env=env)
    return termination.cause(result.returncode, result.stderr) if result.returncode else None
