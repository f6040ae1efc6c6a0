"""Standard error: notices, failures and progress. Standard output is for results alone."""

import io
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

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


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """As a result, with one line to a row however narrow the terminal."""
    grid = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*map(printable, row))
    page = Console(file=io.StringIO(), width=10_000, markup=False, emoji=False, highlight=False)
    with page.capture() as text:
        page.print(grid)
    result(re.sub(r" +\n", "\n", text.get()))


def progress(estimate: bool = True) -> Progress:
    """Shown only on a terminal."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        *[TimeRemainingColumn()] * estimate,
        console=_errors,
        transient=True,
        disable=not _errors.is_terminal,
        # Results must pass above the bar if they share its terminal, and be left alone otherwise.
        redirect_stdout=os.isatty(1),
    )


def on_screen() -> bool:
    return _errors.is_terminal


@contextmanager
def status_lines() -> Iterator[Callable[[Iterable[str]], None]]:
    """Lines that stay at the foot of a terminal, until they are replaced."""
    if not on_screen():
        yield lambda _: None
        return
    with Live(
        console=_errors, transient=True, auto_refresh=False, redirect_stdout=os.isatty(1)
    ) as live:
        yield lambda lines: live.update(Text("\n".join(map(printable, lines)), "dim"), refresh=True)


class Notices(logging.Handler):
    """Shows the library's log as notices."""

    def emit(self, record: logging.LogRecord) -> None:
        notice(record.getMessage())
