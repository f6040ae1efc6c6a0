"""The cache of models in CTranslate2's format: each base model, and each with an adapter merged."""

import hashlib
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from filelock import FileLock

from helivox.errors import BadInput
from helivox.recognition.checkpoints import checked_model_name
from helivox.recognition.lora import Lora
from helivox.recognition.whisper.conversion import convert
from helivox.runtime.cache import cache_dir
from helivox.runtime.termination import TerminationLog

_ADAPTED_KEPT = 16
_LOADING = threading.Lock()  # transformers changes global state as it loads a model

log = logging.getLogger(__name__)


def converted_model(model: str) -> Path:
    """The folder of `model` in CTranslate2's format. Once it is cached, no network is used."""
    if (folder := Path(name := checked_model_name(model))).joinpath("model.bin").is_file():
        return folder
    return _once(name, cache_dir("models") / f"{folder.name}-int8-{_fingerprint(name)}")


def _fingerprint(model: str) -> str:
    """It changes if a checkpoint's folder is trained further in place."""
    if (folder := Path(model)).is_dir():
        files = sorted(file for file in folder.iterdir() if file.is_file())
        model += repr([(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files])
    return hashlib.sha256(model.encode()).hexdigest()[:12]


def adapted_model(lora: Lora) -> Path:
    """The base model with `lora` merged in, since CTranslate2 has no adapters."""
    base = f"-{_fingerprint(lora.base_model)}" if Path(lora.base_model).is_dir() else ""
    target = _once(lora.base_model, lora.cache / (lora.version + base), lora)
    os.utime(target)
    models = [path.parent for path in lora.cache.glob("*/model.bin")]
    for old in sorted(models, key=os.path.getmtime)[:-_ADAPTED_KEPT]:
        shutil.rmtree(old, ignore_errors=True)
    return target


def _once(name: str, target: Path, lora: Lora | None = None) -> Path:
    if not target.is_dir():
        with FileLock(f"{target}.lock"):
            if not target.is_dir():
                _convert(name, target, lora)
    return target


def _convert(name: str, target: Path, lora: Lora | None) -> None:
    subject = f"adapter {lora.version}" if lora else f"model {name}"
    log.info("Preparing %s. This happens once.", subject)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        output = Path(scratch, "model")
        arguments = name, str(output), *([str(lora.folder)] if lora else [])
        convert_by = _convert_here if "peft" in sys.modules else _convert_in_child
        if cause := convert_by(arguments, Path(scratch)):
            raise BadInput(f"cannot load {subject}: {cause}")
        output.rename(target)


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
