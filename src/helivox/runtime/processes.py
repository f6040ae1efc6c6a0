"""Child processes that are restarted if they die, and that never outlive their parent."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from helivox.runtime.termination import TerminationLog

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_GRACE_S = 15
_LOG_BYTES = 32 * 2**20
_LIBC = ctypes.CDLL(None)  # now, since loading it between fork and exec could deadlock


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        _LIBC.prctl(option, value, 0, 0, 0)


class Child:
    def __init__(
        self, name: str, command: Sequence[str], log: Path, env: Mapping[str, str], stdin: str = ""
    ) -> None:
        self.name, self.log = name, log
        self._command, self._env, self._stdin = command, env, stdin
        self._termination = TerminationLog(log.with_name(f".{log.stem}.termination"))
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env={**self._env, **self._termination.environment()},
                text=True,
                start_new_session=True,  # Ctrl-C reaches the parent alone, which stops all in order
                preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
            )
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin as stdin:
            stdin.write(self._stdin)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def wait(self, timeout: float) -> int | None:
        """The exit status, or None if it is still running."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
        return self._process.returncode

    def cause(self) -> str:
        """Why it has ended."""
        output = self.log.read_bytes()[self._log_start :].decode(errors="replace")
        return self._termination.cause(self._process.returncode, output)

    def stop(self, drain_s: float = 0) -> None:
        self._process.terminate()
        self.wait(drain_s + _GRACE_S)

    def trim_log(self) -> None:
        """In place, since the child holds it open. The part before goes to NAME.1."""
        with suppress(OSError):
            if self.log.stat().st_size > _LOG_BYTES:
                shutil.copyfile(self.log, f"{self.log}.1")
                os.truncate(self.log, 0)


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent dies, so that none can be lost."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def end_descendants(keep: Sequence[Child] = ()) -> None:
    """Kill and reap this process's descendants, but for the `keep` and theirs."""
    kept = {child.pid for child in keep}
    while strays := [child for child in psutil.Process().children() if child.pid not in kept]:
        for stray in strays:  # their own children are adopted, and go in the next round
            with suppress(psutil.NoSuchProcess, ChildProcessError):
                stray.kill()
                os.waitpid(stray.pid, 0)
