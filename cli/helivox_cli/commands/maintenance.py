"""`helivox doctor`, `fetch`, `backup` and `restore`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from helivox.errors import BadInput
from helivox_cli import options as opt
from helivox_cli import terminal

_STANDARD = Path("-")


def doctor() -> None:
    """Say what is missing or wrong on this machine, and how to mend it."""
    from helivox_cli.diagnostics import findings

    found = list(findings())
    rows = [("PROBLEM" if one.mend else "ok", one.subject, one.state) for one in found]
    terminal.table(("", "Check", "Finding"), rows)
    for one in (problems := [one for one in found if one.mend]):
        terminal.result(terminal.printable(f"{one.subject}: {one.mend}") + "\n")
    raise typer.Exit(bool(problems))


def fetch(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", description="The configured one by default."),
    ] = None,
    engine: opt.Engine = None,
) -> None:
    """Download and prepare models now, for use with no network."""
    from helivox.recognition.checkpoints import DEFAULT_MODEL
    from helivox.recognition.preparation import named, prepare
    from helivox.runtime.settings import Settings

    settings = Settings.load(engine=engine)
    for given in models or [settings.model or DEFAULT_MODEL]:
        for model in named(given):
            prepare(model, settings.engine)
            terminal.notice(f"{model} is ready.")


def backup(
    output: Annotated[
        Path, typer.Argument(metavar="OUT", description="A .tar file; - is standard output.")
    ],
) -> None:
    """Save the log, the audio and the store. The services may be running."""
    from helivox.runtime.settings import Settings
    from helivox.store import files
    from helivox_cli.backup import write_snapshot

    settings = Settings.load()
    if output.exists() or (output == _STANDARD and sys.stdout.isatty()):
        raise BadInput(f"{output} exists, or is a terminal; give a new file's name")
    try:
        if output == _STANDARD:
            count = write_snapshot(settings, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        else:
            with files.writing(output) as file:
                Path(file.name).chmod(0o600)  # it holds private speech
                count = write_snapshot(settings, file)
    except OSError as error:
        raise BadInput.from_os_error(error, error.filename or output) from None
    terminal.notice(f"Saved {count} files.")


def restore(
    source: Annotated[
        Path, typer.Argument(metavar="IN", description="A backup; - is standard input.")
    ],
    replace: Annotated[
        bool, typer.Option("--replace", description="Move what is here aside. Nothing is deleted.")
    ] = False,
) -> None:
    """Put a backup's log, audio and store in place. Stop the services first."""
    from helivox.runtime.settings import Settings
    from helivox_cli.backup import restore_snapshot

    try:
        with opt.source(source).open("rb") as file:
            aside = restore_snapshot(Settings.load(), file, replace)
    except OSError as error:
        raise BadInput.from_os_error(error, error.filename or source) from None
    terminal.notice("Restored.")
    for place in aside:
        terminal.notice(f"What was here is in {place}, until you delete that.")
