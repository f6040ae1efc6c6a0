"""The entry point: the table of commands, and how failures end the program."""

import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from helivox.errors import HelivoxError
from helivox.runtime import logs
from helivox.runtime.termination import reporting_failure
from helivox_cli import terminal
from helivox_cli.commands.adapters import adapters
from helivox_cli.commands.alerts import alerts
from helivox_cli.commands.channels import channels
from helivox_cli.commands.conditions import conditions
from helivox_cli.commands.convert import simulate, unscramble
from helivox_cli.commands.corpus import corpus
from helivox_cli.commands.evaluate import evaluate
from helivox_cli.commands.jobs import jobs
from helivox_cli.commands.listen import listen
from helivox_cli.commands.log import log
from helivox_cli.commands.maintenance import backup, doctor, fetch, restore
from helivox_cli.commands.pool import pool
from helivox_cli.commands.serve import serve, up
from helivox_cli.commands.train import calibrate, train
from helivox_cli.commands.transcribe import transcribe
from helivox_cli.flags import with_flags

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (
    (transcribe, listen, unscramble, simulate, evaluate, corpus, calibrate, train),
    (up, serve, pool, doctor, fetch, backup, restore),
):
    for command in commands:
        app.command()(with_flags(command))
for group in channels, log, alerts, jobs, adapters, conditions:
    app.add_typer(group)
    for info in group.registered_commands:
        info.callback = info.callback and with_flags(info.callback)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        terminal.result(f"helivox {version('helivox')}\n")
        raise typer.Exit


@app.callback()
def helivox(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, description="Print the version.")
    ] = False,
) -> None:
    """Clear audio and transcripts from saturation divers' helium speech."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    logging.basicConfig(handlers=[terminal.Notices()])
    for package in logs.PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        with reporting_failure():
            app(prog_name="helivox")
    except HelivoxError as error:
        terminal.failure(str(error))
        status = 1
    except SystemExit as end:
        status = int(end.code or 0)
    if status:
        # Threads may still be inside Whisper or waiting on a pipe, and must not hold up the exit.
        logging.shutdown()
        sys.stderr.flush()
        os._exit(status)
    if "triton" not in sys.modules:  # PyTorch's compiler, which would then report itself as leaked
        gc.freeze()  # or Python would search all that was imported for garbage as it ends
