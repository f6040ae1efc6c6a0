"""The store that the services share: a folder here, or `helivox.store.bucket`."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from filelock import FileLock

from helivox.errors import BadInput
from helivox.runtime.settings import S3
from helivox.store import files


class StorePath(ABC):
    """A file or a folder of the store. Names that start with a dot are no part of it."""

    poll_every_s: ClassVar[float]
    path: Path
    """Where it lies on this machine, or where its copy would."""

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @abstractmethod
    def read(self) -> bytes:
        """Raises FileNotFoundError."""

    @abstractmethod
    def write(self, data: bytes) -> None: ...

    @abstractmethod
    def receive(self, source: Path) -> None:
        """Take over a file from `staging`, or a folder, whose last file by name appears last."""

    @abstractmethod
    def local(self) -> Path:
        """Of a file that no longer changes. Raises FileNotFoundError."""

    @abstractmethod
    def chunks(self) -> Iterator[bytes]: ...

    @abstractmethod
    def modified(self) -> float | None:
        """In seconds since 1970, if there is such a file."""

    @abstractmethod
    def names(self) -> list[str]:
        """Of the files and folders in this one."""

    @abstractmethod
    def files(self) -> list[str]:
        """The paths of all that lie below this folder."""

    @abstractmethod
    def delete(self) -> None:
        """The file, or the folder with all in it, if it is there."""

    @abstractmethod
    def locked(self) -> AbstractContextManager[object]:
        """For a moment's work in this folder."""

    @abstractmethod
    def workspace(self, *kept: str) -> AbstractContextManager[Path]:
        """A folder to work in. The files that match `kept` outlast this machine, in this one."""

    def contents(self) -> dict[str, bytes]:
        """Of the small files in this folder, by name."""
        found = {}
        for name in self.names():
            with suppress(FileNotFoundError, IsADirectoryError):
                found[name] = (self / name).read()
        return found

    def touch(self) -> None:
        self.write(b"")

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


@dataclass(frozen=True)
class OnDisk(StorePath):
    poll_every_s = 0.5
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.path / name)

    def read(self) -> bytes:
        return self.path.read_bytes()

    def write(self, data: bytes) -> None:
        with files.writing(self.path) as file:
            file.write(data)

    def touch(self) -> None:
        self.path.touch()

    def receive(self, source: Path) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        files.publish(source, self.path)

    def local(self) -> Path:
        self.path.stat()
        return self.path

    def chunks(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            yield from iter(lambda: file.read(2**20), b"")

    def modified(self) -> float | None:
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
        found = []
        for name in self.names():
            is_folder = (self.path / name).is_dir()
            found += [f"{name}/{below}" for below in (self / name).files()] if is_folder else [name]
        return found

    def delete(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path, ignore_errors=True)
        else:
            self.path.unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with FileLock(self.path / ".lock"):
            yield

    def workspace(self, *kept: str) -> AbstractContextManager[Path]:
        self.path.mkdir(parents=True, exist_ok=True)
        return nullcontext(self.path)


type Store = StorePath | Path | str
"""A folder, or s3://BUCKET/PREFIX."""


def open_store(store: Store) -> StorePath:
    if isinstance(store, StorePath):
        return store
    if not str(store).startswith(S3):
        return OnDisk(Path(store))
    from helivox.store.bucket import InBucket

    return InBucket.open(str(store))
