"""An export's files into a folder."""

import hashlib
import itertools
from collections.abc import Iterable
from pathlib import Path

from helivox.errors import BadInput, HelivoxError
from helivox.store import files

CHECKSUMS = "SHA256SUMS"


def checksum_line(name: str, digest: str) -> str:
    """As sha256sum reads it."""
    return f"{digest}  {name}\n"


def save_export(pieces: Iterable[tuple[str, bytes]], folder: Path) -> list[str]:
    """The folder appears only once every file has matched its checksum. Returns their names."""
    try:
        if folder.exists() and any(folder.iterdir()):
            raise BadInput(f"{folder} is not empty; an export needs a folder of its own")
        with files.staging(folder.absolute().parent) as scratch:
            sums = {}
            for given, parts in itertools.groupby(pieces, lambda piece: piece[0]):
                name, digest = Path(given).name, hashlib.sha256()
                with (scratch / name).open("wb") as file:
                    for _, data in parts:
                        digest.update(data)
                        file.write(data)
                sums[name] = checksum_line(name, digest.hexdigest())
            ours = "".join(line for name, line in sums.items() if name != CHECKSUMS)
            if CHECKSUMS not in sums or (scratch / CHECKSUMS).read_bytes() != ours.encode():
                raise HelivoxError("the export was damaged on its way; try again")
            files.publish(scratch, folder.absolute())
    except OSError as error:
        raise BadInput.from_os_error(error, f"cannot write into {folder}") from None
    return list(sums)
