"""Programs that are not Python's: from PATH if new enough, or else from conda-forge."""

import asyncio
import logging
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from helivox.errors import Unavailable
from helivox.runtime.cache import cache_dir

if TYPE_CHECKING:
    from rattler import RepoDataRecord

_ANSWER_S = 30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Program:
    name: str
    min_version: str
    package: str | None = None
    """The one that holds it on conda-forge, if that has another name."""
    alternatives: tuple[str, ...] = ()
    """Programs on PATH that do the same, and count their versions alike."""
    version_option: str = "--version"

    @property
    def requirement(self) -> str:
        return f"{self.package or self.name} >={self.min_version}"

    def installed(self) -> Path | None:
        for name in self.name, *self.alternatives:
            if (found := shutil.which(name)) and self._is_new_enough(found):
                return Path(found)
        return self._prefix / "bin" / self.name if self._complete.exists() else None

    def find(self) -> Path:
        """It is installed into the cache if need be, with no root."""
        if found := self.installed():
            return found
        with FileLock(f"{self._prefix}.lock"):
            if not self._complete.exists():
                log.info("Installing %s into %s. This happens once.", self.name, self._prefix)
                try:
                    asyncio.run(_install(self.requirement, self._prefix))
                except Exception as error:  # rattler's errors share no narrower base
                    cause = str(error).partition("\n")[0]
                    wanted = f"{self.name} {self.min_version} or later"
                    raise Unavailable(
                        f"{wanted} is not on PATH and cannot be fetched: {cause}"
                    ) from error
                self._complete.touch()
        return self._prefix / "bin" / self.name

    @property
    def _prefix(self) -> Path:
        return cache_dir("programs") / (self.package or self.name)

    @property
    def _complete(self) -> Path:
        return self._prefix / ".complete"

    def _is_new_enough(self, path: str) -> bool:
        """One that does not run, or names no version, is not."""
        with suppress(OSError, subprocess.SubprocessError):
            printed = subprocess.check_output(
                [path, self.version_option],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.STDOUT,
                errors="replace",
                timeout=_ANSWER_S,
            )
            return _version(printed) >= _version(self.min_version)
        return False


def _version(text: str) -> list[int]:
    """The first in its first line, such as 7.0.15, or MinIO's 2025-04-22."""
    found = re.match(r".*?(\d+(?:\.\d+)+|\d{4}-\d\d-\d\d)", text)
    return [int(part) for part in re.split("[.-]", found[1])] if found else []


REDIS = Program("valkey-server", "7.0", alternatives=("redis-server",))


async def solve(*requirements: str) -> list[RepoDataRecord]:
    """With all that they need, for this machine."""
    import rattler

    return await rattler.solve(
        ["conda-forge"],
        requirements,
        gateway=rattler.Gateway(cache_dir=cache_dir("packages")),
        virtual_packages=rattler.VirtualPackage.detect(),
    )


async def _install(requirement: str, prefix: Path) -> None:
    import rattler

    records = await solve(requirement)
    await rattler.install(records, prefix, cache_dir=cache_dir("packages"), show_progress=False)
