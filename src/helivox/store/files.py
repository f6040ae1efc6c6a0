"""Files that must last: written whole or not at all, synced, and marked with their format."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

from pydantic import Field, TypeAdapter

from helivox.errors import BadInput

FORMAT = 1
_STAGING, _ABANDONED_S = ".staging-", 86_400

IF_SET = Field(exclude_if=lambda value: value is None)
"""A field that is left out while unset, so that it changes no name that content decides."""


schema: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def encode(value: object) -> bytes:
    """A dataclass as JSON."""
    fields = schema(type(value)).dump_python(value, mode="json")
    return json.dumps({"format": FORMAT, **fields}, ensure_ascii=False, indent=1).encode()


def save(path: Path, value: object) -> None:
    with writing(path) as file:
        file.write(encode(value))


def load[T](path: Path, kind: type[T]) -> T:
    return decode(path.read_bytes(), kind, path.name)


def decode[T](data: bytes, kind: type[T], name: str) -> T:
    try:
        fields = json.loads(data)
        if fields["format"] > FORMAT:
            raise BadInput(f"{name} was written by a later release of Helivox")
        value: T = schema(kind).validate_python(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise BadInput(f"{name} is damaged, or is not Helivox's") from error
    return value


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    with staging(path.parent) as scratch:
        with (scratch / "new").open("wb") as file:
            yield file
        publish(scratch / "new", path)


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A hidden folder inside `folder`, in which to build what will be published there."""
    folder.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=_STAGING, dir=folder))
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def sweep(folder: Path) -> None:
    """Delete what a killed process was staging in `folder`, once it has lain still for a day."""
    for scratch in folder.glob(f"{_STAGING}*"):
        with suppress(FileNotFoundError):
            if time.time() - scratch.stat().st_mtime > _ABANDONED_S:
                shutil.rmtree(scratch, ignore_errors=True)


def publish(source: Path, target: Path) -> None:
    """Give a finished file or folder its name, in one step."""
    for path in *source.glob("*"), source:
        sync(path)
    source.replace(target)
    sync(target.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
