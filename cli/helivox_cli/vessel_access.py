"""What the commands for live channels share: reaching the front end, times, and printing."""

import getpass
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from helivox.errors import BadInput, Unavailable
from helivox_cli import options as opt
from helivox_cli import terminal
from helivox_cli.flags import Flags
from helivox_cli.trainer_access import Local, Tls, check_one_place, hinting

if TYPE_CHECKING:
    from helivox.live.entries import Entry
    from helivox.live_client import LiveClient
    from helivox.runtime.settings import Settings
    from helivox_frontend.records.records import Records

Server = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT",
        description="The front end; this machine's by default.",
        rich_help_panel="Where",
    ),
]
Format = Annotated[str, typer.Option("--format", metavar="NAME", description="text, jsonl or csv.")]
EntryId = Annotated[int, typer.Argument(metavar="ID", description="The entry's number in the log.")]
Channels = Annotated[
    list[str] | None, typer.Option("--channel", metavar="NAME", description="May be repeated.")
]
_TIME = "2027-03-01T14:30 is UTC; 90s, 30m, 2h and 7d are that long ago."
Since = Annotated[str | None, typer.Option(metavar="TIME", description=_TIME)]
Until = Annotated[
    str | None, typer.Option(metavar="TIME", description="A date alone means its end.")
]

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


@dataclass(frozen=True)
class Vessel:
    local: Local = False
    server: Server = None
    tls: Tls = False

    @contextmanager
    def address(self, settings: Settings) -> Iterator[str]:
        check_one_place(self.local, self.server)
        address = self.server or settings.own_address(settings.speech_port)
        with hinting(f"nothing answers on {address}; run `helivox up`", not self.server):
            yield address

    @contextmanager
    def connect(self) -> Iterator[LiveClient]:
        from helivox.live_client import LiveClient
        from helivox.runtime.settings import Settings

        settings, user = Settings.load(), None
        with suppress(KeyError, OSError):  # a container's user may have no name
            user = getpass.getuser()
        with (
            self.address(settings) as address,
            LiveClient(address, settings.key, self.tls, settings.tls_ca, user) as client,
        ):
            yield client

    def reader(self) -> AbstractContextManager[LiveClient | Records]:
        if not self.local:
            return self.connect()
        from helivox.runtime.settings import Settings
        from helivox_frontend.records.records import LOG, Records

        check_one_place(self.local, self.server)
        if not ((folder := Settings.load().vessel) / LOG).exists():
            raise BadInput(f"there is no log in {folder}; set HELIVOX_DATA_DIR")
        try:
            return closing(Records(folder))
        except Unavailable:
            raise BadInput("Helivox is running on this data folder; leave out --local") from None


RunningVessel = Annotated[Vessel, Flags(Vessel, "server", "tls")]


def moment(text: str | None, is_end: bool = False) -> datetime | None:
    if text is None:
        return None
    text = text.strip().upper().removesuffix(" UTC")
    try:
        if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", text.lower()):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: float(ago[1])})
        with suppress(ValueError):
            return datetime.combine(date.fromisoformat(text) + timedelta(is_end), time(), UTC)
        given = datetime.fromisoformat(text)
        return given.replace(tzinfo=given.tzinfo or UTC).astimezone(UTC)
    except ValueError, OverflowError:
        raise BadInput(f"{text!r} is not a time. {_TIME}") from None


def print_entries(entries: Iterable[Entry], form: str = "text") -> None:
    from helivox.live.log_formats import csv_lines, json_line, sentence

    lines = {
        "text": (terminal.printable(sentence(entry)) + "\n" for entry in entries),
        "jsonl": map(json_line, entries),
        "csv": csv_lines(entries),
    }
    for line in lines[opt.choice("--format", form, lines)]:
        terminal.result(line)
