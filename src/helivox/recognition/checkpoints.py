"""Finding a Whisper checkpoint, and converting it for CTranslate2 once."""

import hashlib
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from helivox.errors import BadInput
from helivox.recognition.lora import Lora
from helivox.runtime.cache import cache_dir
from helivox.runtime.termination import TerminationLog

DEFAULT_MODEL = "openai/whisper-small"
_ADAPTED_KEPT = 16
_SIZES = re.compile(r"(tiny|base|small|medium)(\.en)?|large(-v[23])?(-turbo)?")

log = logging.getLogger(__name__)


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


def converted_model(model: str) -> Path:
    """The folder of `model` in CTranslate2's format. Once it is cached, no network is used."""
    identity = name = checked_model_name(model)
    if (folder := Path(name)).is_dir():
        if (folder / "model.bin").is_file():
            return folder
        # A checkpoint that is trained further in place must be converted again.
        files = sorted(file for file in folder.iterdir() if file.is_file())
        identity += repr([(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files])

    digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
    return _once(name, cache_dir("models") / f"{folder.name}-int8-{digest}")


def adapted_model(lora: Lora) -> Path:
    """The base model with `lora` merged in, since CTranslate2 has no adapters."""
    target = _once(lora.base_model, lora.cache / lora.version, lora)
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
        # In a process of its own, so that torch and the full-size weights do not stay in memory.
        command = [
            sys.executable,
            "-P",
            "-m",
            "helivox.recognition.whisper.conversion",
            name,
            str(output),
        ]
        command += [str(lora.folder)] if lora else []
        termination = TerminationLog(Path(scratch, "termination"))
        env = os.environ | termination.environment()
        result = subprocess.run(command, capture_output=True, errors="replace", env=env)
        if result.returncode:
            cause = termination.cause(result.returncode, result.stderr)
            raise BadInput(f"cannot load {subject}: {cause}")
        output.rename(target)
