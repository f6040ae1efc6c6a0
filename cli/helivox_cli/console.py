"""Standard error: notices, failures and progress. Standard output is for results alone."""

import logging
import os
import re

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

_errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def notice(message: str) -> None:
    _errors.print(printable(message))


def failure(message: str) -> None:
    _errors.print(f"error: {printable(message)}", style="red")


def result(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        raise  # the reader has had enough, and the command ends quietly
    except OSError as error:
        failure(f"cannot write the results: {error.strerror}")
        raise SystemExit(1) from None


def progress() -> Progress:
    """Shown only on a terminal."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=_errors,
        transient=True,
        disable=not _errors.is_terminal,
        # Results must pass above the bar if they share its terminal, and be left alone otherwise.
        redirect_stdout=os.isatty(1),
    )


class Notices(logging.Handler):
    """Shows the library's log as notices."""

    def emit(self, record: logging.LogRecord) -> None:
        notice(record.getMessage())
