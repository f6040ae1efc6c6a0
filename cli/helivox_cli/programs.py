"""Programs that are not Python's: from PATH, or else installed from conda-forge into the cache."""

import asyncio
import logging
import shutil
from pathlib import Path

from filelock import FileLock

from helivox.cache import cache_dir
from helivox.errors import Unavailable

log = logging.getLogger(__name__)


def find_program(name: str, *alternatives: str) -> Path:
    """`name` is also the name of its package. No root is needed."""
    for candidate in name, *alternatives:
        if found := shutil.which(candidate):
            return Path(found)
    prefix = cache_dir("programs") / name
    complete = prefix / ".complete"
    with FileLock(f"{prefix}.lock"):
        if not complete.exists():
            log.info("Installing %s into %s. This happens once.", name, prefix)
            try:
                asyncio.run(_install(name, prefix))
            except Exception as error:  # rattler's errors share no narrower base
                cause = str(error).partition("\n")[0]
                raise Unavailable(
                    f"{name} is not on PATH and cannot be fetched: {cause}"
                ) from error
            complete.touch()
    return prefix / "bin" / name


async def _install(package: str, prefix: Path) -> None:
    import rattler

    cache = cache_dir("packages")
    records = await rattler.solve(
        ["conda-forge"],
        [package],
        gateway=rattler.Gateway(cache_dir=cache),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache, show_progress=False)
