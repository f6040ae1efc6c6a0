"""What the training commands share: reaching a trainer, uploading, and following a job."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import replace
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from helivox.errors import BadInput, HelivoxError, Unavailable
from helivox.messages import Code
from helivox_cli import terminal
from helivox_cli.flags import Flags

if TYPE_CHECKING:
    from helivox.condition import Condition
    from helivox.manifest import Row
    from helivox.training import Job
    from helivox.training_client import TrainingClient

_PANEL = "Where"
Local = Annotated[
    bool,
    typer.Option(
        "--local", description="Use the data folder itself, with no server.", rich_help_panel=_PANEL
    ),
]
Server = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT",
        description="The trainer; this machine's by default.",
        rich_help_panel=_PANEL,
    ),
]
Tls = Annotated[
    bool, typer.Option("--tls", description="Use TLS to the server.", rich_help_panel=_PANEL)
]


def check_one_place(local: bool, server: str | None) -> None:
    if local and server:
        raise BadInput("give --local or --server, not both")


@contextmanager
def hinting(hint: str, is_default: bool) -> Iterator[None]:
    """Someone who named no server is told how to start one."""
    try:
        yield
    except Unavailable as error:
        if not is_default or error.reason.code != Code.UNREACHABLE.code:
            raise
        raise Unavailable(hint) from None


@dataclass(frozen=True)
class Trainer:
    local: Local = False
    server: Server = None
    tls: Tls = False

    @contextmanager
    def connect(self, model: str | None = None) -> Iterator[TrainingClient]:
        from helivox.runtime.settings import Settings
        from helivox.training_client import TrainingClient

        check_one_place(self.local, self.server)
        settings = Settings.load(model=model)
        with ExitStack() as resources:
            if self.local:
                from helivox_trainer.api.server import local_trainer

                client = TrainingClient(resources.enter_context(local_trainer(settings)))
            else:
                address = self.server or settings.own_address(settings.training_port)
                client = TrainingClient(address, settings.key, self.tls, settings.tls_ca)
            hint = f"no trainer answers on {client.server}; run `helivox up`, or add --local"
            with hinting(hint, is_default=not (self.local or self.server)):
                yield resources.enter_context(client)


RunningTrainer = Annotated[Trainer, Flags(Trainer, "server", "tls")]


@contextmanager
def naming(manifest: object) -> Iterator[None]:
    """Print a line for each bad row."""
    from helivox.training import BadRows

    try:
        yield
    except BadRows as error:
        for problem in error.problems:
            terminal.failure(f"{manifest}: {problem}")
        raise typer.Exit(1) from None


def upload(
    client: TrainingClient,
    manifest: Path,
    encoding: str | None,
    given: Condition,
    in_air: bool = False,
) -> str:
    """With `in_air`, so is every row of which nothing else is known."""
    from helivox.manifest import read_manifest
    from helivox.scoring.evaluation import completed

    rows = [completed(row, given) for row in read_manifest(manifest, encoding)]
    if in_air:
        rows = [r if r.depth_m or r.shift or r.domain else replace(r, depth_m=0) for r in rows]
    return send(client, manifest, rows)


def send(client: TrainingClient, source: object, rows: list[Row]) -> str:
    with naming(source), terminal.progress() as bar:
        task = bar.add_task("Uploading", total=len(rows))
        return client.upload(rows, lambda: bar.advance(task))


def follow(client: TrainingClient, job_id: str) -> Job:
    """Until the job is done. Raises if it failed or was cancelled."""
    with terminal.progress(estimate=False) as bar:
        task, last = bar.add_task("", total=1), None
        for job in client.watch(job_id):
            bar.update(task, completed=job.progress, description=terminal.printable(activity(job)))
            if bar.disable and not job.ended and job.detail != last:
                terminal.notice(activity(job))
            last = job.detail
    if job.state != "done":
        raise HelivoxError(
            f"job {job.id} "
            + (f"failed: {job.detail}" if job.state == "failed" else "was cancelled")
        )
    return job


def activity(job: Job) -> str:
    if job.seconds_left is None:
        return job.adapter or job.detail
    return f"{job.detail}, about {timedelta(seconds=round(job.seconds_left))} left"
