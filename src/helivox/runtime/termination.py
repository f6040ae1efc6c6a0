"""How a child process tells its parent why it failed.

The last line of its output will not do, since libraries print notices as Python ends.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from helivox.errors import HelivoxError

_VARIABLE = "HELIVOX_TERMINATION_LOG"


@dataclass(frozen=True)
class TerminationLog:
    """The parent's side."""

    path: Path

    def environment(self) -> dict[str, str]:
        """For a child that is about to start. It forgets the cause of an earlier one."""
        self.path.unlink(missing_ok=True)
        return {_VARIABLE: str(self.path)}

    def cause(self, status: int, output: str) -> str:
        """`output` serves for a program that is not Helivox's, or that failed as it loaded."""
        with suppress(OSError):
            if reported := self.path.read_text("utf-8"):
                return reported
        if status < 0:
            return f"it was ended by signal {-status} ({signal.strsignal(-status)})"
        return output.strip().rpartition("\n")[2] or f"exit status {status}"


@contextmanager
def reporting_failure() -> Iterator[None]:
    """The child's side. An exception goes on its way, and the parent gets its first line."""
    path = os.environ.pop(_VARIABLE, None)  # this process's own children must not write to it
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        if not isinstance(error, HelivoxError):
            cause = f"{type(error).__name__}: {cause}".removesuffix(": ")
        if path:
            with suppress(OSError):
                Path(path).write_text(cause, "utf-8", "backslashreplace")
        raise
