"""A file or folder of the store, on this machine's disk. `s3` has the same in a bucket."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from filelock import FileLock

from helivox.errors import BadInput
from helivox.store import files


@dataclass(frozen=True)
class StorePath:
    """Names that start with a dot are no part of the store.

    This does not go through obstore, whose folder store syncs nothing, hides a file named like
    `take#2`, and cannot list a folder in which one name is not UTF-8.
    """

    poll_every_s: ClassVar[float] = 0.5

    path: Path
    """Where it lies on this machine, or where its copy would."""

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.path / name)

    def read(self) -> bytes:
        """Raises FileNotFoundError."""
        return self.path.read_bytes()

    def chunks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            yield from iter(lambda: file.read(2**20), b"")

    def local(self) -> Path:
        """Of a file that no longer changes. Raises FileNotFoundError."""
        self.path.stat()
        return self.path

    def modified(self) -> float | None:
        """In seconds since 1970, if there is such a file."""
        with suppress(FileNotFoundError, NotADirectoryError):
            return self.path.stat().st_mtime
        return None

    def names(self) -> list[str]:
        """Not by `glob`, to which a folder that it may not read is empty."""
        with suppress(FileNotFoundError, NotADirectoryError):
            names = (path.name for path in self.path.iterdir())
            return sorted(name for name in names if name[0] != "." and name != "lost+found")
        return []

    def files(self) -> list[str]:
        """The paths of all that lie below this folder."""
        found = []
        for name in self.names():
            is_folder = (self.path / name).is_dir()
            found += [f"{name}/{below}" for below in (self / name).files()] if is_folder else [name]
        return found

    def write(self, data: bytes) -> None:
        with files.writing(self.path) as file:
            file.write(data)

    def touch(self) -> None:
        self.path.touch()

    def receive(self, source: Path) -> None:
        """Take over a file from `staging`, or a folder, whose last file by name appears last."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        files.publish(source, self.path)

    def delete(self) -> None:
        """The file, or the folder with all in it, if it is there."""
        if self.path.is_dir():
            shutil.rmtree(self.path, ignore_errors=True)
        else:
            self.path.unlink(missing_ok=True)

    def workspace(self, *kept: str) -> AbstractContextManager[Path]:
        """A folder to work in. The files that match `kept` outlast this machine, in this one."""
        self.path.mkdir(parents=True, exist_ok=True)
        return nullcontext(self.path)

    def locked(self) -> AbstractContextManager[object]:
        """For a moment's work in this folder."""
        return FileLock(self.path / ".lock")

    def contents(self) -> dict[str, bytes]:
        """Of the small files in this folder, by name."""
        found = {}
        for name in self.names():
            with suppress(FileNotFoundError, IsADirectoryError):
                found[name] = (self / name).read()
        return found

    def exists(self) -> bool:
        return self.modified() is not None

    def load[T](self, kind: type[T]) -> T:
        return files.decode(self.read(), kind, self.path.name)

    def find[T](self, kind: type[T]) -> T | None:
        with suppress(FileNotFoundError):
            return self.load(kind)
        return None

    def save(self, value: object) -> None:
        self.write(files.encode(value))

    def staging(self) -> AbstractContextManager[Path]:
        return files.staging(self.path)

    def create(self) -> None:
        """For its owner alone, since it holds private speech."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput.from_os_error(error, self.path) from None
