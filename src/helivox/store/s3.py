"""The store in an S3 bucket. What never changes is fetched once, into the cache."""

import hashlib
import logging
import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import replace
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Self

from filelock import FileLock
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import S3Store

from helivox.errors import BadInput, Unavailable
from helivox.runtime.cache import cache_dir
from helivox.runtime.threads import Threads
from helivox.store import files
from helivox.store.paths import StorePath

if TYPE_CHECKING:
    from obstore.store import ClientConfig, RetryConfig

_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
_LOCK_S = 30
_RETRY_LOCK_S = 0.05
_UPLOAD_EVERY_S = 30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class S3Path(StorePath):
    """Any method may raise Unavailable."""

    poll_every_s = 3.0
    url: str
    key: str
    _s3: S3Store = field(compare=False, repr=False)
    _locks: S3Store = field(compare=False, repr=False)
    _seen: dict[str, tuple[str | None, bytes]] = field(compare=False, repr=False)

    @classmethod
    @cache
    def open(cls, url: str) -> Self:
        # With none of these, the client would ask the cloud's metadata address for them.
        if not any(map(os.environ.get, _CREDENTIALS)):
            raise BadInput(f"{url} needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
        endpoint = os.environ.get("AWS_ENDPOINT_URL", "")
        options: ClientConfig = {
            "allow_http": endpoint.startswith("http://"),
            "connect_timeout": "2s",
            "read_timeout": "20s",
            "timeout": "10m",
        }
        retries: RetryConfig = {"max_retries": 2, "retry_timeout": timedelta(seconds=3)}
        connect = partial(S3Store.from_url, url, retry_config=retries)
        try:
            s3 = connect(client_options=options)
            # MinIO hangs up after refusing a lock, which fails that connection's next request.
            locks = connect(client_options={**options, "pool_max_idle_per_host": "0"})
        except (BaseError, ValueError) as error:
            raise BadInput(f"{url} is not a bucket's address: {_cause(error)}") from None
        identity = f"{endpoint} {url}".encode()
        copies = cache_dir("buckets") / hashlib.sha256(identity).hexdigest()[:12]
        (place := cls(copies, url, "", s3, locks, {})).create()
        return place

    def __str__(self) -> str:
        return f"{self.url.rstrip('/')}/{self.key}".rstrip("/")

    def __truediv__(self, name: str) -> S3Path:
        return replace(self, path=self.path / name, key=f"{self.key}/{name}".lstrip("/"))

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def chunks(self) -> Iterator[bytes]:
        with self._request():
            yield from map(bytes, self._s3.get(self.key).stream(2**20))

    def write(self, data: bytes) -> None:
        with self._request():
            self._s3.put(self.key, data)

    def touch(self) -> None:
        self.write(b"")

    def receive(self, source: Path) -> None:
        if source.is_dir():
            for file in sorted(source.iterdir()):
                (self / file.name).receive(file)
            return
        with self._request(), source.open("rb") as opened:  # which a rename cannot take away
            self._s3.put(self.key, opened)

    def local(self) -> Path:
        if not self.path.exists():
            self._fetch()
        return self.path

    def modified(self) -> float | None:
        with suppress(FileNotFoundError), self._request():
            return self._s3.head(self.key)["last_modified"].timestamp()
        return None

    def names(self) -> list[str]:
        with self._request():
            found = self._s3.list_with_delimiter(self.key)
        keys = [*found["common_prefixes"], *(file["path"] for file in found["objects"])]
        return sorted(name for key in keys if (name := PurePosixPath(key).name)[0] != ".")

    def files(self) -> list[str]:
        return list(self._versions())

    def contents(self) -> dict[str, bytes]:
        """One request, unless something has changed. Every utterance asks for the conditions."""
        found = {}
        for name, version in self._versions().items():
            file = self / name
            with suppress(FileNotFoundError):
                if not version or self._seen.get(file.key, (None,))[0] != version:
                    self._seen[file.key] = version, file.read()
                found[name] = self._seen[file.key][1]
        return found

    def delete(self) -> None:
        with self._request():
            for key in self.key, *((self / name).key for name in self.files()):
                self._s3.delete(key)

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = self / ".lock"
        while True:
            with self._request(), suppress(AlreadyExistsError):
                self._locks.put(lock.key, b"", mode="create")
                break
            if (since := lock.modified()) and time.time() - since > _LOCK_S:  # its holder has died
                lock.delete()
            time.sleep(_RETRY_LOCK_S)
        try:
            yield
        finally:
            lock.delete()

    @contextmanager
    def workspace(self, *kept: str) -> Iterator[Path]:
        # Apart from the copies that `local` hands out, since this is deleted in the end.
        work = replace(self, path=self.path / ".work")
        with FileLock(f"{work.path}.lock"):  # a worker that lost its claim may still clear up
            work.path.mkdir(parents=True, exist_ok=True)
            for name in self.files():
                if any(map(PurePosixPath(name).match, kept)):
                    (work / name)._fetch()
            threads = Threads()
            threads.start(
                "upload", lambda: work._keep_uploading(kept, threads.stopping), restart=True
            )
            try:
                yield work.path
            finally:
                threads.stop()
                shutil.rmtree(work.path, ignore_errors=True)

    def _keep_uploading(self, patterns: tuple[str, ...], done: threading.Event) -> None:
        sent: dict[Path, int] = {}
        is_last = False
        while not is_last:
            is_last = done.wait(_UPLOAD_EVERY_S)
            try:
                for file in [file for pattern in patterns for file in self.path.glob(pattern)]:
                    if sent.get(file) != (changed := file.stat().st_mtime_ns):
                        (self / file.relative_to(self.path).as_posix()).receive(file)
                        sent[file] = changed
            except (OSError, Unavailable) as error:
                log.warning("The work on %s is not saved: %s", self.key, error)

    def _fetch(self) -> None:
        with files.writing(self.path) as file:
            file.writelines(self.chunks())

    def _versions(self) -> dict[str, str | None]:
        with self._request():
            found = self._s3.list(self.key).collect()
        versions = {f["path"].removeprefix(self.key).lstrip("/"): f["e_tag"] for f in found}
        return {name: tag for name, tag in versions.items() if "/." not in f"/{name}"}

    @contextmanager
    def _request(self) -> Iterator[None]:
        try:
            yield
        except BaseError as error:
            raise Unavailable(f"the store {self.url} failed: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0][:300]
