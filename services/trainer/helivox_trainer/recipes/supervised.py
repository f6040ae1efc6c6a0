"""One task: choose the settings on dev, train, and score each stage on the test clips."""

from copy import replace

from helivox.condition import NO_ADAPTER, Condition
from helivox.errors import BadInput
from helivox.recognition.starters import CORRECTION
from helivox.registry import Adapter
from helivox_trainer.data import examples
from helivox_trainer.data.corpora import typical_dive
from helivox_trainer.data.splits import Split, split
from helivox_trainer.jobs.results import PAPER, SERVED
from helivox_trainer.models.family import TrainingExample
from helivox_trainer.recipes.calibration import SCHEDULES, UNRESAMPLED, Calibration, speeds_for
from helivox_trainer.recipes.context import CLIPS, STEPS, TaskContext
from helivox_trainer.recipes.distances import distances, pairs_of
from helivox_trainer.recipes.scorer import Scorer

MOST_DEV_CLIPS = 200


class SupervisedTask:
    def __init__(self, context: TaskContext) -> None:
        self._context, self._result, self._progress = context, context.result, context.progress
        self._spec, self._recipe, self._clips = context.spec, context.recipe, context.clips
        speaker, trains = self._result.speaker, bool(self._recipe.learning_rates)
        self._split = parts = split(self._clips, speaker) if trains else Split([], self._clips, [])
        self._test = parts.test if context.is_scored else []
        dev = [clip for clip in parts.dev if clip.is_heliox and clip.row.text]
        self._dev = sorted(dev, key=lambda clip: clip.digest)[:MOST_DEV_CLIPS]
        self._result.sizes = {name: len(part) for name, part in vars(parts).items()}

        self._count = examples.count(parts.train, self._recipe, self._spec.max_examples)
        thorough = self._spec.sweep_speed or not trains
        self._speeds = speeds_for(self._dev, self._clips, 7 if thorough else 4)
        if self._spec.sweep_speed and not self._speeds:
            raise BadInput("the longest heliox clip is too long to be slowed down; cut it")
        self._plan()
        protocols = (SERVED, PAPER) if self._recipe.paper_protocol else (SERVED,)
        self._scorers = {protocol: Scorer(context, protocol) for protocol in protocols}
        self._calibration = Calibration(self._scorers[SERVED], self._dev, self._result)

    def run(self) -> None:
        self._context.check_texts()
        self._progress.stage("choosing the correction")
        served = self._learn() if self._recipe.learning_rates else self._calibrate()
        self._result.condition = typical_dive(self._clips).with_front_end_of(served)
        self._context.deploy(served.adapter)

    def _calibrate(self) -> Condition:
        settings = list(UNRESAMPLED)
        if self._speeds:
            settings.append(
                self._calibration.schedule(self._calibration.front_end("speed", self._speeds))
            )
        return self._calibration.front_end("front end", settings)

    def _learn(self) -> Condition:
        """The adapter and the correction to serve it with."""
        front_end = self._recipe.front_end
        if front_end is None:
            others = () if self._spec.sweep_speed else UNRESAMPLED
            front_end = self._calibration.front_end("front end", [*others, *self._speeds])
        trained = {
            f"{rate:g}": replace(front_end, adapter=self._train(front_end, rate))
            for rate in self._recipe.learning_rates
        }
        self._progress.stage("choosing on the dev clips")
        adapted = served = self._calibration.best("learning rate", trained)
        stages = {
            "raw": Condition(front_end="none"),
            "corrected": replace(front_end, adapter=NO_ADAPTER),
        }
        if self._context.start and front_end.correction().version == CORRECTION:
            stages["starter"] = front_end
        stages["adapted"] = adapted
        if front_end.speed:
            stages["scheduled"] = served = self._calibration.schedule(adapted)
        self._score(stages, {"air before": front_end, "air after": adapted})
        self._measure_distances(adapted)
        return served

    def _train(self, front_end: Condition, rate: float) -> str:

        context, recipe = self._context, self._recipe
        planned = examples.plan(self._split.train, front_end, recipe, self._count, self._spec.seed)
        windows = (
            context.start.windows
            if context.start
            else examples.trained_windows(planned, context.windows)
        )
        languages: tuple[str, ...] = ()
        if context.start:
            own = (example.language.partition("-")[0] for example in planned)
            languages = tuple(sorted({*context.start.languages, *own}))

        def example(index: int) -> TrainingExample:
            one = planned[index]
            made = TrainingExample(
                examples.render(one, context.corpora), one.text, one.language, one.duration
            )
            return (
                replace(made, augmentation="specaugment", seed=one.seed) if recipe.augment else made
            )

        condition = typical_dive(self._clips).with_front_end_of(front_end)
        card = Adapter(context.local.model, condition, condition.correction().version, windows)
        held_back = tuple(clip.row.line for clip in self._split.test)
        card = replace(card, held_back=held_back, languages=languages)
        return context.train_adapter(card, rate, self._count, example)

    def _score(self, heliox: dict[str, Condition], air: dict[str, Condition]) -> None:
        for protocol, scorer in self._scorers.items():
            stages = self._result.hypotheses[protocol] = {}
            for stage, setting in (heliox | air).items():
                clips = [clip for clip in self._test if clip.is_heliox == (stage in heliox)]
                stages[stage] = scorer.stage(stage, clips, setting)

    def _measure_distances(self, adapted: Condition) -> None:
        self._progress.stage("measuring encoder distances")
        for name, version in ("stock", None), ("adapter", adapted.adapter):
            for pair in pairs_of(self._test):
                apart = distances(self._context, version, pair, adapted)
                for audio, distance in apart.items():
                    self._result.distances.setdefault(f"{name}, {audio}", []).append(distance)
                self._progress.advance(CLIPS, 3)

    def _plan(self) -> None:
        recipe, heliox = self._recipe, sum(clip.is_heliox for clip in self._test)
        resamples = not recipe.learning_rates or self._spec.sweep_speed
        resamples |= bool(recipe.front_end and recipe.front_end.speed)
        trials = 0 if recipe.front_end else len(self._speeds) + len(UNRESAMPLED)
        trials += len(recipe.learning_rates) + resamples * (SCHEDULES - 1)
        stages = 3 + (resamples or bool(self._context.start))
        scored = (heliox * stages + 2 * (len(self._test) - heliox)) * (1 + recipe.paper_protocol)
        clips = trials * len(self._dev) + scored + 6 * len(pairs_of(self._test))
        planned = {CLIPS: clips, STEPS: recipe.steps_for(self._count) * len(recipe.learning_rates)}
        # On a CPU, an example on the longest window costs as much as recognising five clips.
        windows = self._context.family.windows(recipe.short_windows)
        share = windows[len(windows) // 3] / windows[-1]
        self._progress.plan(planned, {CLIPS: 1, STEPS: 5 * share * recipe.examples_per_step})
