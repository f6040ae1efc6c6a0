"""Make a `.venv` that holds only uv, on the Python that `.python-version` names. It needs no root.

Whichever Python is `python3` runs this, so it keeps to the standard library of Python 3.10.
"""

from __future__ import annotations

import importlib.util
import subprocess
import sys
import tempfile
import urllib.request
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PIP_ZIPAPP = "https://bootstrap.pypa.io/pip/pip.pyz"

_PINNED = "--quiet", "--constraint", "constraints.txt"
_FROM_CONDA_FORGE = """
import asyncio, rattler, sys
virtual = rattler.VirtualPackage.detect()
records = asyncio.run(rattler.solve(["conda-forge"], [sys.argv[1]], virtual_packages=virtual))
asyncio.run(rattler.install(records, sys.argv[2], show_progress=False))
"""


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), cwd=ROOT, check=True)


def install_uv(folder: Path) -> Path:
    """Into a new environment. Debian and Ubuntu leave pip out of their Python."""
    has_pip = importlib.util.find_spec("ensurepip") is not None
    venv.create(folder, symlinks=True, with_pip=has_pip)
    pip = ["-m", "pip"] if has_pip else [urllib.request.urlretrieve(PIP_ZIPAPP, folder / "pip")[0]]
    run(folder / "bin" / "python", *pip, "install", "--disable-pip-version-check", *_PINNED, "uv")
    return folder / "bin" / "uv"


def python_for(version: str, uv: Path) -> str:
    """This machine's, or else uv's own download, or else conda-forge's."""
    request = f"{version}+gil"  # Ray has no build for a free-threaded Python
    find = [str(uv), "python", "find", "--system", "--resolve-links", request]
    if (found := subprocess.run(find, cwd=ROOT, capture_output=True, text=True)).returncode == 0:
        return found.stdout.strip()

    prefix = ROOT / ".python"
    if not (complete := prefix / ".complete").exists() or complete.read_text() != version:
        print(f"Fetching Python {version}. This happens once.", file=sys.stderr)
        download = [str(uv), "python", "install", "--no-bin", version]
        if subprocess.run(download, cwd=ROOT, capture_output=True).returncode == 0:
            return request
        python = uv.with_name("python")
        run(uv, "pip", "install", "--python", python, *_PINNED, "py-rattler")
        spec = f"python {version}.* *_cp{version.replace('.', '')}"
        run(python, "-c", _FROM_CONDA_FORGE, spec, prefix)
        complete.write_text(version)
    return str(prefix / "bin" / "python")


def main() -> None:
    version = (ROOT / ".python-version").read_text().strip()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            uv = install_uv(Path(scratch))
            # Only now, with all at hand, does an environment that is there give way.
            run(uv, "venv", "--quiet", "--clear", "--python", python_for(version, uv), ".venv")
            run(uv, "pip", "install", "--python", ".venv", *_PINNED, "uv")
    except (subprocess.CalledProcessError, OSError) as error:
        cause = error if isinstance(error, OSError) else "see the message above"
        sys.exit(f"error: cannot set up Python {version}, which needs a network once: {cause}")


if __name__ == "__main__":
    main()
