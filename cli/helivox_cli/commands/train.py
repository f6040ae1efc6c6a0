"""`helivox train` and `helivox calibrate`."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from helivox.errors import BadInput
from helivox_cli import options as opt
from helivox_cli import terminal
from helivox_cli import trainer_access as trainer
from helivox_cli.trainer_access import Trainer

if TYPE_CHECKING:
    from helivox.training import Job, JobSpec
    from helivox.training_client import TrainingClient

Json = Annotated[bool, typer.Option("--json", description="Print the report as JSON.")]
Report = Annotated[
    Path | None, typer.Option(metavar="DIR", description="Save the report's files here.")
]


def _recipe(flag: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(flag, metavar=metavar, description=text, rich_help_panel="The recipe")


def _unlabelled(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, description=text, rich_help_panel="For wmr2l")


def train(
    given: opt.Dive,
    where: Trainer,
    manifest: Annotated[
        Path | None,
        typer.Argument(
            description="CSV, TSV or JSON Lines with audio and text; for wmr2l, or a folder."
        ),
    ] = None,
    recipe: Annotated[
        str,
        _recipe("--recipe", "tuned, prl-das, starter, wmr2l, amgan or amgan-paper.", "NAME"),
    ] = "tuned",
    loso: Annotated[bool, _recipe("--loso", "Score by leaving out one speaker at a time.")] = False,
    max_examples: Annotated[
        int | None,
        _recipe("--max-examples", "Stop training after this many, repeats included.", "N"),
    ] = None,
    learning_rates: Annotated[
        list[float] | None, _recipe("--learning-rate", "If repeated, the dev rows choose.", "R")
    ] = None,
    sweep_speed: Annotated[
        bool, _recipe("--sweep-speed", "Choose the resampling factor on the dev rows.")
    ] = False,
    no_air: Annotated[bool, _recipe("--no-air", "Train without the rows in air.")] = False,
    no_oversampling: Annotated[
        bool, _recipe("--no-oversampling", "Do not repeat sentences.")
    ] = False,
    seed: Annotated[int, _recipe("--seed", "Another one makes another job.", "N")] = 1337,
    from_stock: Annotated[
        bool, _recipe("--from-stock", "Start from the stock model, not its starter adapter.")
    ] = False,
    keep: Annotated[
        float | None, _recipe("--keep", "How much of the change to the weights, up to 1.", "SHARE")
    ] = None,
    test: Annotated[
        Path | None, _unlabelled("--test", "MANIFEST", "Labelled rows to score on.")
    ] = None,
    since: Annotated[str | None, _unlabelled("--since", "TIME", "Learn from the archive.")] = None,
    until: Annotated[str | None, _unlabelled("--until", "TIME", "As in `log search`.")] = None,
    channels: Annotated[
        list[str] | None, _unlabelled("--channel", "NAME", "May be repeated.")
    ] = None,
    vessel: Annotated[
        str | None, _unlabelled("--vessel", "HOST:PORT", "The front end with that archive.")
    ] = None,
    saved: Annotated[
        str | None, _unlabelled("--condition", "NAME", "Go on from its adapter, not the nearest.")
    ] = None,
    variant: Annotated[
        str | None, _unlabelled("--variant", "NAME", "self-training or strong-masking, to compare.")
    ] = None,
    task: opt.Task = None,
    as_json: Json = False,
    report: Report = None,
    detach: Annotated[
        bool, typer.Option("--detach", description="Print the job's id, and do not wait.")
    ] = False,
    encoding: opt.Encoding = None,
    front_end: opt.FrontEnd = None,
    speed: opt.Speed = None,
    model: opt.Model = None,
) -> None:
    """Train an adapter or a voice on your recordings, and report what it gains."""
    from helivox.acoustics.corrections.amgan.weights import PAPER_FORM
    from helivox.recognition.starters import STARTER
    from helivox.training import WMR2L, JobSpec
    from helivox_cli import unlabelled

    archive = unlabelled.Archive(
        since, until, tuple(channels or ()), vessel, where.local, where.tls
    )
    if recipe != WMR2L and (test or archive.is_asked):
        raise BadInput(f"--test and the archive are for --recipe {WMR2L}")
    if bool(manifest) == archive.is_asked:
        raise BadInput(f"give a manifest or, for {WMR2L}, a folder or --since")
    if detach and where.local:
        raise BadInput("a job with --local runs only as long as the command, so it cannot detach")
    with where.connect(model) as client:
        if manifest and recipe != WMR2L:
            corpus = trainer.upload(client, manifest, encoding, given, recipe == STARTER)
        else:
            corpus = unlabelled.upload(client, manifest or archive, test, encoding, given)
        spec = JobSpec(
            corpus,
            recipe,
            opt.model_name(model),
            loso,
            max_examples,
            tuple(learning_rates or ()),
            front_end,
            speed,
            sweep_speed,
            no_air,
            no_oversampling,
            seed,
            from_stock,
            keep,
            variant,
            task,
            condition_name=saved,
        )
        job = _submit(client, manifest or "the archive", spec)
        if detach:
            terminal.result(f"{job.id}\n")
            return
        job = trainer.follow(client, job.id)
        _show(client, job, as_json, report)
    flags = " --local" * where.local + f" --server {where.server}" * bool(where.server)
    flags += " --tls" * where.tls
    if not report:
        terminal.notice(f"For the report: helivox jobs report {job.id}{flags}")
    force = " --force" * (recipe == STARTER)  # there is no heliox speech to compare it on
    if recipe == PAPER_FORM:
        terminal.notice(f"To hear it: helivox unscramble IN OUT --adapter {job.adapter}")
    else:
        into = f" --condition {saved}" * bool(saved)
        terminal.notice(f"To use it: helivox adapters promote {job.adapter}{into}{force}{flags}")


def calibrate(
    manifest: opt.Manifest,
    given: opt.Dive,
    where: Trainer,
    name: Annotated[
        str | None,
        typer.Option(
            "--condition", metavar="NAME", description="To save it as; else by language and depth."
        ),
    ] = None,
    as_json: Json = False,
    report: Report = None,
    encoding: opt.Encoding = None,
    model: opt.Model = None,
) -> None:
    """Find the correction that suits labelled recordings best, and save it as a condition."""
    from helivox.registry import checked_name, default_name
    from helivox.training import CALIBRATE, JobSpec

    checked_name(name or "any")
    with where.connect(model) as client:
        spec = JobSpec(
            trainer.upload(client, manifest, encoding, given), CALIBRATE, opt.model_name(model)
        )
        job = trainer.follow(client, _submit(client, manifest, spec).id)
        assert job.condition
        name = name or default_name(job.condition)
        old = next((saved.condition for saved in client.conditions() if saved.name == name), None)
        saved = client.save_condition(name, (old or job.condition).with_front_end_of(job.condition))
        _show(client, job, as_json, report)
    terminal.notice(f"Saved as the condition {name}.")
    if saved.adapter:
        terminal.notice(f"While {saved.adapter} is live there, it keeps its own correction.")


def _submit(client: TrainingClient, manifest: object, spec: JobSpec) -> Job:
    with trainer.naming(manifest):
        job = client.submit(spec)
    if not job.ended:
        terminal.notice(f"Job {job.id}. After Ctrl-C, the same command picks it up again.")
    return job


def _show(client: TrainingClient, job: Job, as_json: bool, folder: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        client.download_report(job.id, folder := folder or Path(scratch))
        if as_json:
            terminal.result((folder / "report.json").read_text("utf-8"))
        else:
            terminal.result("".join(f"{finding}.\n" for finding in job.findings))
