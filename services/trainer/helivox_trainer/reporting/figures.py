"""The report's figures, as they stand in report.json."""

import itertools
import statistics
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from helivox.recognition.starters import STARTER
from helivox.scoring import evaluation
from helivox.scoring.error_rates import Errors, difference_interval
from helivox.store import files
from helivox.training import JobSpec
from helivox_trainer.data.corpora import Clip
from helivox_trainer.data.scoring import cer, errors
from helivox_trainer.jobs.results import PAPER, SERVED, SpeedContrast, TaskResult
from helivox_trainer.recipes.table import GENERATORS, recipe_for

type Figures = dict[str, Any]

STAGES = {
    "raw": "Uncorrected heliox, stock model",
    "corrected": "The correction",
    "starter": "The starter adapter",
    "before": "The adapter that it started from",
    "generated": "The generator",
    "adapted": "The adapter",
    "scheduled": "The speed schedule",
    "air before": "Air, before training",
    "air after": "In air, the adapter",
}
NORMALISATIONS = {SERVED: "numbers", PAPER: "paper"}
_BASELINES = "raw", "air before"
_ENOUGH_ROWS = 10
_DURATIONS = (0, 2, 3, 5, 30)


def figures(
    job: str, spec: JobSpec, clips: Sequence[Clip], tasks: dict[str, TaskResult]
) -> Figures:
    """The final task comes last in `tasks`."""
    results, final = list(tasks.values()), list(tasks.values())[-1]
    protocols = {
        name: _stages(name, clips, results, spec.recipe in GENERATORS) for name in final.hypotheses
    }
    findings = [
        _finding(stage) + (" (the paper's protocol)" if name == PAPER else "")
        for name, stages in protocols.items()
        for stage in stages
        if stage["gain"] is not None
    ]
    if not protocols and final.trials:
        best = [trial for trial in final.trials if trial.chosen][-1]
        findings = [f"{best.setting} did best, with {best.cer:.1f}% CER on the rows that chose it"]
    elif spec.recipe in GENERATORS:
        findings.append(
            "These are the stock model's errors. A generator changes the voice, and no caption"
        )
    elif protocols and not any(stage["stage"] == "air after" for stage in protocols[SERVED]):
        findings.append("No rows in air were scored, so the effect on speech in air is unknown")
    invented = {stage["stage"]: stage["invented"] for stage in protocols.get(SERVED, ())}
    if "before" in invented and any(clip.row.kind == "no speech" for clip in clips):
        findings.append(
            f"It wrote text for {invented['adapted']} clips with no speech, and did for "
            f"{invented['before']} before"
        )
    findings += final.notes
    if spec.recipe == STARTER:
        findings.append("The heliox was simulated, as in training, so expect more errors in a dive")
    distances = {
        name: [distance for result in results for distance in result.distances.get(name, ())]
        for result in results
        for name in result.distances
    }
    return {
        "format": files.FORMAT,
        "job": job,
        "spec": asdict(spec),
        "recipe": asdict(recipe_for(spec)),
        "adapter": final.adapter,
        "condition": asdict(final.condition),
        "findings": findings,
        "protocols": protocols,
        "preferred_speed": _preferred_speed([c for r in results for c in r.contrasts]),
        "encoder_distance": {
            name: {"mean": statistics.mean(values), "pairs": values}
            for name, values in distances.items()
        },
        "tasks": {name: _task(result) for name, result in tasks.items()},
    }


def hypotheses(
    protocol: str, stage: str, clips: Sequence[Clip], results: Sequence[TaskResult]
) -> list[tuple[Clip, str]]:
    """Over all folds. One that lacked a stage keeps its text from the stage before."""
    stages = [result.hypotheses[protocol] for result in results]
    if not any(own.get(stage) for own in stages):
        return []
    before = "corrected" if stage == "starter" else "adapted"
    texts = {
        line: text for own in stages for line, text in own.get(stage, own.get(before, {})).items()
    }
    return [(clip, texts[clip.row.line]) for clip in clips if clip.row.line in texts]


def _stages(
    protocol: str, clips: Sequence[Clip], results: Sequence[TaskResult], with_keywords: bool
) -> list[Figures]:
    stages, normalisation = [], NORMALISATIONS[protocol]
    before: list[Errors] = []
    for stage, label in STAGES.items():
        heard = hypotheses(protocol, stage, clips, results)
        if not any(clip.row.text for clip, _ in heard):
            continue
        outcomes = [evaluation.Outcome(clip.row, text) for clip, text in heard]
        similarities = evaluation.similarities(outcomes) if with_keywords else None
        totals = evaluation.report(outcomes, normalisation, similarities)
        now = errors([clip for clip, _ in heard], [text for _, text in heard], normalisation)
        compared = bool(before) and stage not in _BASELINES
        stages.append(
            {
                "stage": stage,
                "label": label,
                **{key: value for key, value in totals.items() if key not in ("items", "failures")},
                "gain": cer(before) - cer(now) if compared else None,
                "gain_interval": difference_interval(before, now) if compared else None,
            }
        )
        before = now
    return stages


def _finding(stage: Figures) -> str:
    gain, (low, high) = stage["gain"], stage["gain_interval"]
    change = f"from {stage['cer'] + gain:.1f}% to {stage['cer']:.1f}%"
    if gain <= 0:
        return f"{stage['label']} did not lower CER: it went {change}"
    if stage["rows"] < _ENOUGH_ROWS:
        return f"{stage['label']} lowered CER {change}, but on too few rows to tell"
    doubt = "" if low > 0 else ", which may be chance"
    interval = f"95% interval of the gain: {low:.1f} to {high:.1f}"
    return f"{stage['label']} lowered CER {change} ({interval}){doubt}"


def _preferred_speed(contrasts: Sequence[SpeedContrast]) -> list[Figures]:
    bins = []
    for start, end in itertools.pairwise(_DURATIONS):
        if inside := [contrast for contrast in contrasts if start < contrast.duration <= end]:
            faster, slower = ([contrast.errors[side] for contrast in inside] for side in (0, 1))
            bins.append(
                {
                    "seconds": (start, end),
                    "clips": len(inside),
                    "speeds": sorted({contrast.speeds for contrast in inside}),
                    "faster_cer": cer(faster),
                    "slower_cer": cer(slower),
                    "difference_interval": difference_interval(faster, slower),
                }
            )
    return bins


def _task(result: TaskResult) -> Figures:
    return {
        "left_out": result.speaker,
        "rows": result.sizes,
        "front_end": result.condition.front_end_label(),
        "trials": list(map(asdict, result.trials)),
        "runs": [
            {**asdict(run), "examples_per_second": run.examples / run.seconds}
            for run in result.runs
        ],
    }
