"""`helivox jobs`."""

from pathlib import Path
from typing import Annotated

import typer

from helivox_cli import terminal
from helivox_cli.trainer_access import RunningTrainer, Trainer, activity, follow

jobs = typer.Typer(
    name="jobs", description="List, follow and cancel training jobs.", no_args_is_help=True
)

JobId = Annotated[str, typer.Argument(metavar="JOB")]


@jobs.command("list")
def list_jobs(where: Trainer) -> None:
    """List the jobs, the oldest first."""
    with where.connect() as client:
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
    terminal.table(("job", "submitted", "recipe", "state", "done", ""), rows)


@jobs.command()
def watch(job: JobId, where: RunningTrainer) -> None:
    """Follow a job until it ends."""
    with where.connect() as client:
        terminal.result("".join(f"{finding}.\n" for finding in follow(client, job).findings))


@jobs.command()
def cancel(job: JobId, where: Trainer) -> None:
    """Stop a job. Submitting it again carries on from its checkpoint."""
    with where.connect() as client:
        terminal.result(f"{job}: {client.cancel(job).state}\n")


@jobs.command()
def report(
    job: JobId,
    where: Trainer,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", description="report-JOB by default.")
    ] = None,
) -> None:
    """Save a job's report as HTML and JSON, and its hypotheses as CSV."""
    with where.connect() as client:
        client.download_report(job, folder := folder or Path(f"report-{job}"))
    terminal.result(f"{folder / 'report.html'}\n")
