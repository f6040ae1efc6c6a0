"""The recipes, and what each asks of a job and its corpus."""

import math
from collections.abc import Sequence
from copy import replace
from typing import Any

from helivox.acoustics.corrections.amgan.weights import AMGAN, PAPER_FORM
from helivox.acoustics.corrections.physspeed import PAPER_SPEED
from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.manifest import UNLABELLED
from helivox.recognition.checkpoints import is_parakeet
from helivox.recognition.starters import STARTER
from helivox.recognition.types import MAX_UTTERANCE
from helivox.training import CALIBRATE, WMR2L, BadRows, JobSpec
from helivox_trainer.data import splits
from helivox_trainer.data.corpora import Clip, recorded_pairs
from helivox_trainer.hyperparameters import Recipe

FASTER, SLOWER = 0.1, -0.2
"""A schedule's ends, from the speed that was trained on: the paper's 1.8 and 1.5 for 1.7."""

SELF_TRAINING = "self-training"
VARIANTS = SELF_TRAINING, "strong-masking"
GENERATORS = AMGAN, PAPER_FORM


RECIPES = {
    "prl-das": Recipe(),
    "tuned": Recipe(
        front_end=None,
        from_starter=True,
        dropout=0.0,
        epochs=4,
        fewest_steps=60,
        seconds_per_pass=45,
        learning_rates=(1e-3,),
        decay=True,
        share_kept=0.7,
        gradient_checkpointing=False,
        sentence_repeats=2,
        short_windows=True,
        augment=True,
        non_speech=0.05,
        paper_protocol=False,
    ),
    STARTER: Recipe(
        work="starter:StarterTask",
        front_end=Condition(),
        modules="encoder",
        rank=12,
        alpha=24,
        dropout=0.0,
        epochs=4,
        fewest_steps=60,
        examples_per_step=6,
        seconds_per_pass=20,
        learning_rates=(1e-3,),
        decoder_rate=0.25,
        warm_up=0.05,
        decay=True,
        share_kept=0.85,  # with less, it starts to loop on short windows
        gradient_checkpointing=False,
        short_windows=True,
        non_speech=0.04,
        hard_lines=0.25,
        matching=8,
        paper_protocol=False,
    ),
    WMR2L: Recipe(
        work="wmr2l.task:Wmr2lTask",
        front_end=Condition(),
        from_starter=True,
        dropout=0.0,
        epochs=2,
        seconds_per_pass=45,
        learning_rates=(1e-3,),
        decoder_rate=0.0,  # or it would learn its own mistakes as language
        decay=True,
        gradient_checkpointing=False,
        augment=True,
        non_speech=0.08,
        paper_protocol=False,
    ),
    AMGAN: Recipe(
        work="amgan.task:AmganTask",
        front_end=Condition(),
        fewest_steps=1_500,
        examples_per_step=4,
        learning_rates=(1e-3,),
        warm_up=0.02,
        decay=True,
        matching=2,
        paper_protocol=False,
    ),
    PAPER_FORM: Recipe(
        work="amgan.task:AmganTask",
        front_end=Condition(),
        fewest_steps=1_500,
        examples_per_step=4,
        learning_rates=(5e-4,),
        warm_up=0,
        paper_protocol=False,
    ),
    CALIBRATE: Recipe(front_end=None, from_starter=True, learning_rates=(), paper_protocol=False),
}

_GOING_ON = {"modules": "encoder", "rank": 8, "alpha": 16, "learning_rates": (3e-4,)}
FOR_PARAKEET: dict[str, dict[str, Any]] = {
    "tuned": _GOING_ON,
    STARTER: _GOING_ON
    | {"learning_rates": (5e-4,), "examples_per_step": 8, "matching": 2, "share_kept": 1.0}
    | {"hard_lines": 0.9, "non_speech": 0.06},  # since the stock model hears an easy line well
    WMR2L: _GOING_ON,
    CALIBRATE: {},
}
"""The recipes that it takes, with the settings in which they differ. The rest need Whisper."""


def recipe_for(spec: JobSpec) -> Recipe:
    if spec.recipe not in RECIPES:
        raise BadInput(f"unknown recipe {spec.recipe!r}; use one of {', '.join(RECIPES)}")
    if spec.max_examples is not None and spec.max_examples < 1:
        raise BadInput("the number of examples must be at least 1")
    if not all(0 < rate < 1 and math.isfinite(rate) for rate in spec.learning_rates):
        raise BadInput("a learning rate must lie between 0 and 1")
    if spec.share_kept is not None and not 0 < spec.share_kept <= 1:
        raise BadInput("the share that is kept must be above 0 and at most 1")
    if spec.recipe == CALIBRATE and spec.loso:
        raise BadInput("calibration trains nothing, so it leaves no speaker out")
    choices = (
        spec.front_end,
        spec.speed,
        spec.sweep_speed,
        spec.learning_rates[1:],
        spec.no_oversampling,
    )
    if spec.recipe in (STARTER, WMR2L) and any([*choices, spec.loso, spec.no_air]):
        raise BadInput(f"{spec.recipe} takes only one rate, and no correction, LOSO or ablation")
    if spec.recipe in GENERATORS and any([*choices, spec.share_kept]):
        raise BadInput(
            f"{spec.recipe} takes only one rate, and no correction, share or oversampling"
        )
    if spec.recipe != WMR2L and any([spec.variant, spec.task, spec.start, spec.condition_name]):
        raise BadInput(f"only {WMR2L} takes a variant, a task or something to start from")
    if spec.variant not in (None, *VARIANTS):
        raise BadInput(f"unknown variant {spec.variant!r}; use {' or '.join(VARIANTS)}")
    translates = Condition(task=spec.task).translates
    recipe, given = RECIPES[spec.recipe], Condition(front_end=spec.front_end, speed=spec.speed)
    if spec.model and is_parakeet(spec.model):
        recipe = replace(recipe, **FOR_PARAKEET.get(spec.recipe, {}))
    if given.names_front_end:
        replace(given, depth_m=0).check()
        if spec.front_end == AMGAN:
            raise BadInput(
                f"no adapter is trained on {AMGAN}; --recipe {AMGAN} trains its generator"
            )
        if spec.sweep_speed or spec.front_end == "soft-das":
            raise BadInput("train with one correction or fixed speed, or else sweep the speed")
        speed = spec.speed or (PAPER_SPEED if spec.front_end == "physspeed" else None)
        recipe = replace(recipe, front_end=Condition(speed=speed) if speed else given)
    return replace(
        recipe,
        front_end=None if spec.sweep_speed else recipe.front_end,
        learning_rates=tuple(dict.fromkeys(spec.learning_rates)) or recipe.learning_rates,
        from_starter=recipe.from_starter and not (spec.from_stock or translates),
        share_kept=spec.share_kept or recipe.share_kept,
        with_air=not spec.no_air,
        sentence_repeats=1 if spec.no_oversampling else recipe.sentence_repeats,
    )


def check_corpus(spec: JobSpec, clips: Sequence[Clip]) -> None:
    """Raise BadRows for all that would stop this job later."""
    fixed = recipe_for(spec).front_end
    unlabelled = [clip.row.line for clip in clips if clip.row.kind == UNLABELLED]
    if spec.recipe == WMR2L:
        if not unlabelled:
            raise BadRows(
                [f"every row has a text, and {WMR2L} learns from those without; use tuned"]
            )
        return None
    if unlabelled:
        raise BadRows(
            [f"line {line}: it has no text, which only {WMR2L} can use" for line in unlabelled]
        )
    if spec.recipe == STARTER:
        return _check_air_corpus(clips)
    limit = MAX_UTTERANCE / (fixed.speed + FASTER) if fixed and fixed.speed else MAX_UTTERANCE
    problems = [
        f"line {clip.row.line}: {clip.row.audio}: {clip.duration:.1f} s is too long, since only "
        f"{limit:.1f} s fit a request once slowed down"
        for clip in clips
        if clip.is_heliox and clip.duration > limit
    ]
    names = splits.speakers(clips)
    if spec.loso:
        spoken = [clip.row for clip in clips if clip.row.text]
        problems += [f"line {r.line}: LOSO needs its speaker" for r in spoken if not r.speaker]
        if len(names) == 1:
            line = next(row.line for row in spoken if row.speaker == names[0])
            problems.append(f"line {line}: {names[0]} is the only diver, and LOSO needs two")
        problems += [
            f"without {name}, too few recordings of heliox speech are left to train on"
            for name in (names if len(names) > 1 else ())
            if not splits.spoken_groups(splits.split(clips, name).train)
        ]
    if spec.recipe in GENERATORS and len(recorded_pairs(clips)) < splits.FEWEST_GROUPS:
        problems.append(
            f"{spec.recipe} needs at least {splits.FEWEST_GROUPS} pairs: one text, read by one "
            "speaker, in heliox and in air"
        )
    elif spec.recipe in GENERATORS:
        parts = (splits.split(clips, name) for name in (None, *(names if spec.loso else ())))
        if not all(recorded_pairs(part.train + part.dev) for part in parts):
            problems.append("no pair is left to train on beside those that are scored")
    if splits.spoken_groups(clips) < (fewest := splits.FEWEST_GROUPS):
        problems.append(f"a job needs at least {fewest} different recordings of heliox speech")
    if problems:
        raise BadRows(problems)
    return None


def _check_air_corpus(clips: Sequence[Clip]) -> None:
    problems = [
        f"line {clip.row.line}: starter trains on speech in air; use tuned for heliox"
        for clip in clips
        if clip.is_heliox and clip.row.text
    ]
    if len({clip.digest for clip in clips if clip.row.text}) < (fewest := splits.FEWEST_GROUPS):
        problems.append(f"a job needs at least {fewest} different recordings of speech")
    if problems:
        raise BadRows(problems)
