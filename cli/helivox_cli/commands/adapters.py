"""`helivox adapters`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from helivox_cli import options as opt
from helivox_cli import terminal
from helivox_cli.commands.conditions import (
    Name,
    described,
)
from helivox_cli.flags import Flags
from helivox_cli.trainer_access import Trainer, upload

if TYPE_CHECKING:
    from helivox.condition import Condition


adapters = typer.Typer(
    name="adapters", description="Promote, roll back and move adapters.", no_args_is_help=True
)

Version = Annotated[str, typer.Argument(metavar="VERSION")]
Folder = Annotated[Path, typer.Argument(metavar="DIR")]


@adapters.command("list")
def list_adapters(where: Trainer) -> None:
    """List the adapters, the oldest first."""
    with where.connect() as client:
        saved = client.conditions()
        rows = [
            (
                a.version,
                a.base_model,
                *described(a.condition),
                ", ".join(s.name for s in saved if a.version in (s.adapter, s.voice)),
            )
            for a in client.adapters()
        ]
    terminal.table(("version", "model", "dive", "language", "correction", "live in"), rows)


@adapters.command()
def promote(
    version: Version,
    given: opt.Dive,
    where: Trainer,
    name: Annotated[
        str | None,
        typer.Option(
            "--condition", metavar="NAME", description="Else one named by its language and depth."
        ),
    ] = None,
    manifest: Annotated[
        Path | None,
        typer.Option(metavar="FILE", description="Compare on these rows, not the held-back ones."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", description="Even if it is worse, or untested.")
    ] = False,
    encoding: opt.Encoding = None,
) -> None:
    """Make an adapter live, unless it is worse than what runs now."""
    with where.connect() as client:
        corpus = upload(client, manifest, encoding, given) if manifest else None
        done = client.promote(version, name, force, corpus)
    scores = (
        f": {done.candidate_cer:.1f}% CER against {done.incumbent_cer:.1f}% on {done.rows} rows"
        if done.rows
        else ""
    )
    terminal.result(f"{version} is live in {done.condition.name}{scores}\n")


@adapters.command()
def rollback(name: Name, where: Trainer) -> None:
    """Undo a condition's last promotion."""
    with where.connect() as client:
        now = client.roll_back(name)
    voice = f", with the voice {now.voice}" if now.voice else ""
    terminal.result(f"{now.adapter or 'No adapter of yours'} is live in {name}{voice}\n")


@adapters.command()
def export(version: Version, folder: Folder, where: Trainer) -> None:
    """Save an adapter as PEFT's files, with its card."""
    with where.connect() as client:
        client.export_adapter(version, folder)


@adapters.command("import")
def import_adapter(
    folder: Folder,
    given: Annotated[Condition, Flags(opt.condition, *opt.GAS, *opt.CORRECTION, "language")],
    where: Trainer,
    model: opt.Model = None,
) -> None:
    """Add an adapter from PEFT's files. If it has no card, say what it was trained for."""
    with where.connect() as client:
        terminal.result(client.import_adapter(folder, given, opt.model_name(model)).version + "\n")
