"""Install the bundle and run the whole stack where there is only loopback. It needs root."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from helivox import samples
from tests.programs import wait_until
from tests.support import Namespace


def exercise(network: Namespace, helivox: Path | str, env: dict[str, str], folder: Path) -> str:
    """Start, transcribe, caption, train, load the console and back up. Gives what was printed."""

    def run(*words: object) -> str:
        command = network.command(helivox, *words)
        return subprocess.run(
            command, env=env, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    printed, output = run("doctor"), folder / "output.txt"
    with output.open("wb") as file:
        up = subprocess.Popen(
            network.command(helivox, "up", "--demo"), env=env, stdout=file, stderr=file
        )
    try:
        wait_until(lambda: "Still serving" in output.read_text() or up.poll() is not None, 400)
        run("channels", "add", "Diver", samples.FOLDER / "mayday-100m.opus")
        printed += wait_until(
            lambda: run("log", "search", "--kind", "caption", "--channel", "Diver")
        )
        printed += run("train", samples.MANIFEST, "--max-examples", 8, "--front-end", "envelope")
        page = (
            "import urllib.request as r; print(r.urlopen('http://localhost:8080').read().decode())"
        )
        printed += subprocess.check_output(
            network.command(sys.executable, "-c", page), env=env, text=True
        )
        run("backup", folder / "backup.tar")
    finally:
        up.terminate()
        up.wait()
    return output.read_text() + printed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    bundle = parser.parse_args().bundle.resolve()
    with tempfile.TemporaryDirectory() as name, Namespace() as network:
        folder, began = Path(name), time.monotonic()
        env = {"HOME": name, "PATH": "/usr/bin:/bin"}
        install = folder / "helivox-offline" / "install.sh", folder / "helivox"
        for words in ("tar", "-xf", bundle), install:
            subprocess.run(network.command(*words), cwd=folder, env=env, check=True)
        print(f"Installed in {time.monotonic() - began:.0f} s.")
        print(exercise(network, folder / "helivox" / "bin" / "helivox", env, folder))
        print(f"Attempts to reach another address: {network.attempts_to_leave()}")


if __name__ == "__main__":
    main()
