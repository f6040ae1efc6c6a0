"""`tuned` against `prl-das`, leaving out one speaker at a time, on simulated heliox.

Both start from the stock model, with one learning rate and 100 steps of 16 examples a fold. The
trainer's own tasks run here, one on each core, less the last one, which only makes the deployable
adapter. A run that is broken off carries on where it was.
"""

import os
from concurrent.futures import ProcessPoolExecutor
from copy import replace
from functools import partial
from pathlib import Path

from benchmarks.common import arguments, print_header, print_row
from helivox.manifest import read_manifest
from helivox.scoring.error_rates import Errors, difference_interval
from helivox.training import JobSpec
from helivox_trainer.data.corpora import Clip, Corpora
from helivox_trainer.data.scoring import cer, errors
from helivox_trainer.jobs.results import SERVED, TaskResult
from helivox_trainer.jobs.store import Jobs, Task
from helivox_trainer.jobs.worker import KEEP_FREED_MEMORY
from helivox_trainer.recipes.table import RECIPES
from helivox_trainer.reporting.figures import figures, hypotheses
from helivox_trainer.task import run

LEARNING_RATES = {"tuned": (), "prl-das": (1e-4,)}
KINDS = ("character", "word", "sentence")
ONE_CORE = {"HELIVOX_THREADS": "1", "OMP_NUM_THREADS": "1"}


def run_fold(store: Path, quick: bool, task: Task) -> TaskResult:
    if quick:
        RECIPES["prl-das"] = replace(
            RECIPES["prl-das"], gradient_checkpointing=False, paper_protocol=False
        )
    with task.folder.workspace() as workspace:
        run(Jobs(store), task, workspace)
    return task.result.load(TaskResult)


def print_report(report: dict) -> None:
    print_header(report["spec"]["recipe"], "protocol", "CER", *KINDS)
    for protocol, stages in report["protocols"].items():
        for stage in stages:
            by_kind = (stage["by_kind"][kind]["cer"] for kind in KINDS)
            print_row(stage["label"], protocol, stage["cer"], *by_kind)
    chosen = (f"{task['left_out']}: {task['front_end']}" for task in report["tasks"].values())
    print("", *report["findings"], *chosen, sep="\n")


def final_errors(clips: list[Clip], results: list[TaskResult]) -> list[Errors]:
    heard = hypotheses(SERVED, "scheduled", clips, results)
    heard = heard or hypotheses(SERVED, "adapted", clips, results)
    return errors(*zip(*heard, strict=True))


def print_comparison(clips: list[Clip], tuned: list[TaskResult], paper: list[TaskResult]) -> None:
    ours, theirs = final_errors(clips, tuned), final_errors(clips, paper)
    low, high = difference_interval(ours, theirs)
    print_header("heliox CER of tuned", "of prl-das", "ratio", "difference, 95% interval")
    ratio = f"{cer(ours) / cer(theirs):.2f}"
    print_row(cer(ours), cer(theirs), ratio, f"{low:.1f} to {high:.1f}")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("store", type=Path, help="a folder for the jobs")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="prl-das with no gradient checkpointing, which only saves memory, and with no second "
        "scoring by the paper's protocol",
    )
    args = parser.parse_args()
    jobs, corpora = Jobs(args.store), Corpora(args.store)
    rows = read_manifest(args.corpus / "paired-zh" / "manifest.csv")
    corpus = corpora.add((row, [row.audio.read_bytes()]) for row in rows)
    clips, results = corpora.clips(corpus), []
    os.environ.update(ONE_CORE | KEEP_FREED_MEMORY)
    with ProcessPoolExecutor() as pool:
        for recipe, rates in LEARNING_RATES.items():
            spec = JobSpec(corpus, recipe, args.model, True, 1600, rates, from_stock=True)
            job = jobs.submit(spec)
            names = list(jobs.submission(job).folds)
            tasks = [jobs.task(job, name) for name in names]
            results.append(list(pool.map(partial(run_fold, args.store, args.quick), tasks)))
            print_report(figures(job, spec, clips, dict(zip(names, results[-1], strict=True))))
    print_comparison(clips, *results)


if __name__ == "__main__":
    main()
