"""All that Helivox has stored, as one tar stream: vessel/, store/, the channels' files and sums."""

import hashlib
import io
import os
import sqlite3
import tarfile
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import IO

from helivox.errors import BadInput, Unavailable
from helivox.runtime.settings import Settings
from helivox.store import files
from helivox.store.location import open_store
from helivox.store.paths import StorePath
from helivox_frontend.records.archive import file_time
from helivox_frontend.records.records import LOG, lock_vessel

ASIDE = "replaced-"

_INDEX = "helivox-backup.json"
_VESSEL, _STORE = "vessel", "store"
_CHANNEL_FILES = ".toml", ".sdp"
_REFERRING = "conditions", "jobs"
"""Copied before what they name, which is never deleted. So a running trainer does no harm."""
_PASSING = "lock", "heartbeat"


@dataclass(frozen=True)
class _Index:
    sha256: dict[str, str]


def write_snapshot(settings: Settings, output: IO[bytes]) -> int:
    """The number of files. The services may be running."""
    sums = {}
    with tarfile.open(fileobj=output, mode="w|", copybufsize=2**20) as tar:  # type: ignore[call-overload]
        for name, place in _state(settings):
            with tempfile.SpooledTemporaryFile(2**25) as copy, suppress(_Gone):
                sums[name] = _copy(_chunks(place), copy)
                _add(tar, name, copy, place.modified())
        if not sums:
            raise BadInput(f"{settings.data_dir} holds nothing to back up; set HELIVOX_DATA_DIR")
        (index := io.BytesIO()).write(files.encode(_Index(sums)))
        _add(tar, _INDEX, index, None)
    return len(sums)


def restore_snapshot(settings: Settings, source: IO[bytes], replace: bool) -> list[StorePath]:
    """Nothing changes until all is checked. Gives the places to which the old state was moved."""
    store, home = open_store(settings.store), StorePath(settings.data_dir)
    with ExitStack() as held:
        try:
            held.callback(lock_vessel(settings.vessel).release)
        except Unavailable:
            raise BadInput("Helivox is running on this data folder; stop it first") from None
        store.create()
        is_used = (settings.vessel / LOG).exists() or store.files()
        if is_used and not replace:
            raise BadInput("there is already a log or a store here; --replace moves them aside")
        own, shared = held.enter_context(home.staging()), held.enter_context(store.staging())
        _unpack(source, own, shared)

        aside, moved = f"{ASIDE}{file_time(datetime.now(UTC))}", list[StorePath]()
        old = [f"{_VESSEL}/{name}" for name in (home / _VESSEL).names() if name != "lock"]
        old += [name for name in _channel_files(home) if is_used or (own / name).exists()]
        if old:
            (home / aside).create()
            moved.append(home / aside)
        for name in old:
            (home / aside / name).receive((home / name).path)
        # Inside the store, where it is as safe as it was. The data folder may be a pod's scratch.
        if old := store.files():
            moved.append(kept := store / f".{aside}")
        for name in old:
            with store.staging() as scratch, (scratch / "copy").open("wb") as file:
                file.writelines((store / name).chunks())
                file.flush()
                (kept / name).receive(scratch / "copy")
        for name in store.names():
            (store / name).delete()

        for name in StorePath(shared).files():
            (store / name).receive(shared / name)
        for name in StorePath(own).files():
            (home / name).receive(own / name)
    return moved


class _Gone(Exception):
    """Deleted since it was listed, as old audio is."""


def _chunks(place: StorePath) -> Iterator[bytes]:
    try:
        yield from place.chunks()
    except FileNotFoundError:
        raise _Gone from None


def _state(settings: Settings) -> Iterator[tuple[str, StorePath]]:
    home, store = StorePath(settings.data_dir), open_store(settings.store)
    if (settings.vessel / LOG).exists():
        with tempfile.TemporaryDirectory() as folder:
            _copy_log(settings.vessel / LOG, copy := Path(folder, LOG))
            yield f"{_VESSEL}/{LOG}", StorePath(copy)
    for folder_name in f"{_VESSEL}/clips", f"{_VESSEL}/archive":
        for name in (home / folder_name).files():
            yield f"{folder_name}/{name}", home / folder_name / name
    yield from ((name, home / name) for name in _channel_files(home))
    yield from ((f"{_STORE}/{name}", store / name) for name in _store_files(store))


def _channel_files(home: StorePath) -> list[str]:
    return [name for name in home.names() if name.lower().endswith(_CHANNEL_FILES)]


def _store_files(store: StorePath) -> Iterator[str]:
    for top in _REFERRING:
        names = (store / top).files()
        yield from (f"{top}/{name}" for name in names if PurePosixPath(name).name not in _PASSING)
    yield from (name for name in sorted(store.files()) if name.split("/")[0] not in _REFERRING)


def _copy_log(path: Path, target: Path) -> None:
    try:
        with closing(sqlite3.connect(path)) as log, closing(sqlite3.connect(target)) as copy:
            log.backup(copy)
    except sqlite3.Error as error:
        raise BadInput(f"cannot copy {path}: {error}") from None


def _copy(chunks: Iterable[bytes], file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
        file.write(chunk)
    return digest.hexdigest()


def _add(tar: tarfile.TarFile, name: str, file: IO[bytes], modified: float | None) -> None:
    """`file` stands at its end."""
    member = tarfile.TarInfo(name)
    member.size, member.mtime, member.mode = file.tell(), modified or time.time(), 0o600
    file.seek(0)
    tar.addfile(member, file)


def _unpack(source: IO[bytes], own: Path, shared: Path) -> None:
    sums, index = {}, None
    try:
        with tarfile.open(fileobj=source, mode="r|*") as tar:
            for member in (member for member in tar if not member.isdir()):
                name = PurePosixPath(member.name)
                if not member.isfile() or name.is_absolute() or ".." in name.parts:
                    raise BadInput(f"this is no backup of Helivox's: it holds {member.name!r}")
                content = tar.extractfile(member)
                assert content
                if str(name) == _INDEX:
                    index = files.decode(content.read(), _Index, _INDEX)
                    continue
                in_store = name.parts[0] == _STORE
                path = shared / name.relative_to(_STORE) if in_store else own / name
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    sums[str(name)] = _copy(iter(lambda: content.read(2**20), b""), file)  # noqa: B023
                os.utime(path, (member.mtime, member.mtime))
    except tarfile.TarError as error:
        raise BadInput(f"the backup is damaged or cut short: {error}") from None
    if not index:
        raise BadInput("the backup is cut short, or is not Helivox's")
    for name_text, _ in sorted(sums.items() ^ index.sha256.items()):
        raise BadInput(f"the backup is damaged: {name_text} is not as it was saved")
