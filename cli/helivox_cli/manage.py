"""`helivox jobs`, `helivox adapters` and `helivox conditions`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from helivox_cli import console
from helivox_cli import options as opt
from helivox_cli.trainer_access import Local, Server, Tls, activity, connect, follow, upload

if TYPE_CHECKING:
    from helivox.condition import Condition

jobs = typer.Typer(
    name="jobs", description="List, follow and cancel training jobs.", no_args_is_help=True
)
adapters = typer.Typer(
    name="adapters", description="Promote, roll back and move adapters.", no_args_is_help=True
)
conditions = typer.Typer(
    name="conditions", description="Save dives under a name.", no_args_is_help=True
)

JobId = Annotated[str, typer.Argument(metavar="JOB")]
Version = Annotated[str, typer.Argument(metavar="VERSION")]
Name = Annotated[str, typer.Argument(metavar="CONDITION")]
Folder = Annotated[Path, typer.Argument(metavar="DIR")]


@jobs.command("list")
def list_jobs(local: Local = False, server: Server = None, tls: Tls = False) -> None:
    """List the jobs, the oldest first."""
    with connect(local, server, tls) as client:
        rows = [
            (
                j.id,
                f"{j.submitted[:16].replace('T', ' ')} UTC",
                j.spec.recipe,
                j.state,
                f"{j.progress:.0%}",
                activity(j),
            )
            for j in client.jobs()
        ]
    console.table(("job", "submitted", "recipe", "state", "done", ""), rows)


@jobs.command()
def watch(job: JobId, server: Server = None, tls: Tls = False) -> None:
    """Follow a job until it ends."""
    with connect(False, server, tls) as client:
        console.result("".join(f"{finding}.\n" for finding in follow(client, job).findings))


@jobs.command()
def cancel(job: JobId, local: Local = False, server: Server = None, tls: Tls = False) -> None:
    """Stop a job. Submitting it again carries on from its checkpoint."""
    with connect(local, server, tls) as client:
        console.result(f"{job}: {client.cancel(job).state}\n")


@jobs.command()
def report(
    job: JobId,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", description="report-JOB by default.")
    ] = None,
    local: Local = False,
    server: Server = None,
    tls: Tls = False,
) -> None:
    """Save a job's report as HTML and JSON, and its hypotheses as CSV."""
    with connect(local, server, tls) as client:
        client.download_report(job, folder := folder or Path(f"report-{job}"))
    console.result(f"{folder / 'report.html'}\n")


@adapters.command("list")
def list_adapters(local: Local = False, server: Server = None, tls: Tls = False) -> None:
    """List the adapters, the oldest first."""
    with connect(local, server, tls) as client:
        saved = client.conditions()
        rows = [
            (
                a.version,
                a.base_model,
                *_described(a.condition),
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


@conditions.command("list")
def list_conditions(local: Local = False, server: Server = None, tls: Tls = False) -> None:
    """List the conditions, each with the front end and adapter that it runs."""
    with connect(local, server, tls) as client:
        cards, rows = {card.version: card.condition for card in client.adapters()}, []
        for saved in client.conditions():
            running = saved.condition.with_front_end_of(
                cards.get(saved.adapter or "", saved.condition)
            )
            rows.append(
                (saved.name, *_described(running), saved.adapter or "-", saved.voice or "-")
            )
    console.table(("condition", "dive", "language", "front end", "adapter", "voice"), rows)


@conditions.command()
def save(
    name: Name,
    depth: opt.Depth = None,
    o2: opt.O2 = None,
    n2: opt.N2 = None,
    shift: opt.Shift = None,
    air_channels: opt.AirChannels = None,
    front_end: opt.FrontEnd = None,
    speed: opt.Speed = None,
    schedule: opt.Schedule = None,
    language: opt.Language = None,
    task: opt.Task = None,
    vocabulary: opt.Vocabulary = None,
    local: Local = False,
    server: Server = None,
    tls: Tls = False,
) -> None:
    """Create a condition, or change the settings that you give. Its adapters stay."""
    given = opt.condition(
        depth,
        o2,
        n2,
        shift,
        air_channels,
        front_end,
        speed,
        schedule,
        language,
        vocabulary,
        task=task,
    )
    with connect(local, server, tls) as client:
        old = [saved.condition for saved in client.conditions() if saved.name == name]
        client.save_condition(name, given.over(*old) if old else given)


@conditions.command()
def delete(name: Name, local: Local = False, server: Server = None, tls: Tls = False) -> None:
    """Forget a condition. Its adapters stay in the registry."""
    with connect(local, server, tls) as client:
        client.delete_condition(name)


def _described(condition: Condition) -> tuple[str, str, str]:
    shift = condition.gas_shift()
    parts = [f"{condition.depth_m:g} m"] if condition.depth_m is not None else []
    parts += [f"shift {shift.factor:.2f}"] if shift else []
    language = (condition.language or "any") + " to English" * condition.translates
    return ", ".join(parts), language, condition.front_end_label()
