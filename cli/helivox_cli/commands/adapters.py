"""`helivox adapters`."""

from pathlib import Path
from typing import Annotated

import typer

from helivox_cli import console
from helivox_cli import options as opt
from helivox_cli.commands.conditions import (
    Name,
    described,
)
from helivox_cli.trainer_access import Local, Server, Tls, connect, upload

adapters = typer.Typer(
    name="adapters", description="Promote, roll back and move adapters.", no_args_is_help=True
)

Version = Annotated[str, typer.Argument(metavar="VERSION")]
Folder = Annotated[Path, typer.Argument(metavar="DIR")]


@adapters.command("list")
def list_adapters(local: Local = False, server: Server = None, tls: Tls = False) -> None:
    """List the adapters, the oldest first."""
    with connect(local, server, tls) as client:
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
    console.table(("version", "model", "dive", "language", "front end", "live in"), rows)


@adapters.command()
def promote(
    version: Version,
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
    depth: opt.Depth = None,
    o2: opt.O2 = None,
    n2: opt.N2 = None,
    shift: opt.Shift = None,
    language: opt.Language = None,
    local: Local = False,
    server: Server = None,
    tls: Tls = False,
) -> None:
    """Make an adapter live, unless it is worse than what runs now."""
    from helivox.condition import Condition

    given = opt.condition(depth, o2, n2, shift, language=language)
    model = opt.model_for(Condition(adapter=version)) if local else None
    with connect(local, server, tls, model) as client:
        corpus = upload(client, manifest, encoding, given) if manifest else None
        done = client.promote(version, name, force, corpus)
    scores = (
        f": {done.candidate_cer:.1f}% CER against {done.incumbent_cer:.1f}% on {done.rows} rows"
        if done.rows
        else ""
    )
    console.result(f"{version} is live in {done.condition.name}{scores}\n")


@adapters.command()
def rollback(name: Name, local: Local = False, server: Server = None, tls: Tls = False) -> None:
    """Undo a condition's last promotion."""
    with connect(local, server, tls) as client:
        now = client.roll_back(name)
    voice = f", with the voice {now.voice}" if now.voice else ""
    console.result(f"{now.adapter or 'No adapter of yours'} is live in {name}{voice}\n")


@adapters.command()
def export(
    version: Version, folder: Folder, local: Local = False, server: Server = None, tls: Tls = False
) -> None:
    """Save an adapter as PEFT's files, with its card."""
    with connect(local, server, tls) as client:
        client.export_adapter(version, folder)


@adapters.command("import")
def import_adapter(
    folder: Folder,
    depth: opt.Depth = None,
    o2: opt.O2 = None,
    n2: opt.N2 = None,
    shift: opt.Shift = None,
    front_end: opt.FrontEnd = None,
    speed: opt.Speed = None,
    schedule: opt.Schedule = None,
    language: opt.Language = None,
    model: opt.Model = None,
    local: Local = False,
    server: Server = None,
    tls: Tls = False,
) -> None:
    """Add an adapter from PEFT's files. If it has no card, say what it was trained for."""
    trained_for = opt.condition(depth, o2, n2, shift, None, front_end, speed, schedule, language)
    with connect(local, server, tls) as client:
        console.result(
            client.import_adapter(folder, trained_for, opt.model_name(model)).version + "\n"
        )
