"""Choosing settings by their error rate on labelled clips."""

import statistics
from collections.abc import Mapping, Sequence
from copy import replace

import numpy as np

from helivox.acoustics.corrections.physspeed import SHAPES, Schedule
from helivox.acoustics.gas import MAX_SHIFT
from helivox.condition import Condition
from helivox.recognition.types import MAX_UTTERANCE
from helivox.scoring.error_rates import Errors
from helivox_trainer.data.corpora import Clip
from helivox_trainer.data.scoring import cer
from helivox_trainer.jobs.results import SpeedContrast, TaskResult, Trial
from helivox_trainer.recipes.scorer import Scorer
from helivox_trainer.recipes.table import FASTER, SLOWER

SCHEDULES = 3 + 2 * len(SHAPES)
"""How many settings `Calibration.schedule` tries."""

UNRESAMPLED = Condition(front_end="envelope"), Condition(front_end="none")
_SWEEP = 0.72, 1.04  # of the shift. For the paper's gas, 1.3 to 1.9.


def speeds_for(dev: Sequence[Clip], clips: Sequence[Clip], count: int) -> list[Condition]:
    """Factors around the shift of `dev`, at which all of `clips` still fit the window."""
    shift = statistics.median(clip.condition.correction().shift.factor for clip in dev)
    most = (
        min(MAX_UTTERANCE / max(clip.duration for clip in clips if clip.is_heliox), MAX_SHIFT)
        - FASTER
    )
    speeds = {round(float(speed), 1) for speed in shift * np.linspace(*_SWEEP, count)}
    return [Condition(speed=speed) for speed in sorted(speeds) if 1 < speed <= most]


class Calibration:
    """Every trial is noted in `result`. Among equals, the first wins."""

    def __init__(self, scorer: Scorer, clips: Sequence[Clip], result: TaskResult) -> None:
        self._scorer, self._clips, self._result = scorer, clips, result
        self._errors: dict[Condition, list[Errors]] = {}

    def best(self, step: str, settings: Mapping[str, Condition]) -> Condition:
        for setting in settings.values():
            if setting not in self._errors:
                self._errors[setting] = self._scorer.errors(self._clips, setting)
        rates = {label: cer(self._errors[setting]) for label, setting in settings.items()}
        chosen = min(rates, key=rates.__getitem__)
        self._result.trials += [Trial(step, name, rates[name], name == chosen) for name in rates]
        return settings[chosen]

    def front_end(self, step: str, settings: Sequence[Condition]) -> Condition:
        best = self.best(step, {setting.front_end_label(): setting for setting in settings})
        fixed = sorted((s for s in settings if s.speed), key=lambda s: cer(self._errors[s]))
        if len(fixed) > 1 and not self._result.contrasts:
            self._contrast(*fixed[:2])
        return best

    def schedule(self, fixed: Condition) -> Condition:
        """The best schedule around the speed of `fixed`, or a fixed speed if that is better."""
        speed = fixed.speed or 1.0
        ends = round(min(speed + FASTER, MAX_SHIFT), 2), round(max(speed + SLOWER, 1), 2)
        schedules = [
            replace(
                fixed.with_front_end_of(Condition()), schedule=Schedule(shape, *ends, voiced=voiced)
            )
            for voiced in (False, True)
            for shape in reversed(SHAPES)
        ]
        faster, slower = (replace(fixed, speed=end) for end in ends)
        best = self.front_end("schedule", [*schedules, fixed, faster, slower])
        self._contrast(faster, slower)
        return best

    def _contrast(self, *pair: Condition) -> None:
        faster, slower = sorted(pair, key=lambda setting: -(setting.speed or 0))
        speeds = faster.speed or 0, slower.speed or 0
        self._result.contrasts = [
            SpeedContrast(clip.duration, speeds, (fast, slow))
            for clip, fast, slow in zip(
                self._clips, self._errors[faster], self._errors[slower], strict=True
            )
        ]
