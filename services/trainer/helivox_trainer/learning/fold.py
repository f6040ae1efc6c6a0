"""One task: choose the settings on dev, train, and score each stage on the test clips."""

from copy import replace
from pathlib import Path

from helivox.audio.samples import SPEECH_RATE
from helivox.condition import NO_ADAPTER, Condition
from helivox.errors import BadInput
from helivox.recognition.contract import WINDOW
from helivox.recognition.features import FRAMES_PER_SECOND, levelled, log_mel, window_for
from helivox.recognition.starters import CORRECTION
from helivox.registry import Adapter
from helivox_trainer.corpora import typical_dive
from helivox_trainer.jobs import FINAL, Jobs, Task
from helivox_trainer.learning import examples
from helivox_trainer.learning.calibration import SCHEDULES, UNRESAMPLED, Calibration, speeds_for
from helivox_trainer.learning.distances import distances, pairs_of
from helivox_trainer.learning.masking import masked
from helivox_trainer.learning.pacing import Pacing
from helivox_trainer.learning.paper_protocol import PaperRecogniser
from helivox_trainer.learning.scorer import CLIPS, Remembering, Scorer
from helivox_trainer.learning.workshop import STEPS, Workshop
from helivox_trainer.results import PAPER, SERVED, TaskResult
from helivox_trainer.splits import Split, split

MOST_DEV_CLIPS = 200


class Fold:
    def __init__(self, jobs: Jobs, task: Task, scratch: Path) -> None:
        self._shop = shop = Workshop(jobs, task, scratch)
        self._spec, self._recipe, self._clips = shop.spec, shop.recipe, shop.clips
        submission, self._deploys = shop.submission, task.name == FINAL
        speaker, trains = submission.folds.get(task.name), bool(self._recipe.learning_rates)
        self._split = parts = split(self._clips, speaker) if trains else Split([], self._clips, [])
        # Under LOSO the folds give the scores, and the held-back clips wait for the promotion.
        self._test = parts.test if speaker or not submission.folds else []
        dev = [clip for clip in parts.dev if clip.is_heliox and clip.row.text]
        self._dev = sorted(dev, key=lambda clip: clip.digest)[:MOST_DEV_CLIPS]
        self._result = TaskResult(speaker, {name: len(part) for name, part in vars(parts).items()})

        self._count = examples.count(parts.train, self._recipe, self._spec.max_examples)
        thorough = self._spec.sweep_speed or not trains
        self._speeds = speeds_for(self._dev, self._clips, 7 if thorough else 4)
        if self._spec.sweep_speed and not self._speeds:
            raise BadInput("the longest heliox clip is too long to be slowed down; cut it")
        self._pacing = self._plan(task)

        shared = shop, self._pacing
        self._scorers = {SERVED: Scorer(Remembering(shop.local, scratch / SERVED), *shared)}
        if self._recipe.paper_protocol:
            paper = PaperRecogniser(shop.local.model, shop.candidates, shop.threads, shop.spec.seed)
            self._scorers[PAPER] = Scorer(Remembering(paper, scratch / PAPER), *shared, whole=True)
        self._calibration = Calibration(self._scorers[SERVED], self._dev, self._result)

    def run(self) -> TaskResult:
        with self._shop.local:
            self._shop.check_texts()
            self._pacing.stage("choosing the front end")
            served = self._learn() if self._recipe.learning_rates else self._calibrate()
        self._result.condition = typical_dive(self._clips).with_front_end_of(served)
        if served.adapter and self._deploys:
            self._result.adapter = self._shop.deploy(served.adapter, self._result.condition)
        return self._result

    def _calibrate(self) -> Condition:
        settings = list(UNRESAMPLED)
        if self._speeds:
            settings.append(
                self._calibration.schedule(self._calibration.front_end("speed", self._speeds))
            )
        return self._calibration.front_end("front end", settings)

    def _learn(self) -> Condition:
        """The adapter and the front end to serve it with."""
        front_end = self._recipe.front_end
        if front_end is None:
            others = () if self._spec.sweep_speed else UNRESAMPLED
            front_end = self._calibration.front_end("front end", [*others, *self._speeds])
        trained = {
            f"{rate:g}": replace(front_end, adapter=self._train(front_end, rate))
            for rate in self._recipe.learning_rates
        }
        self._pacing.stage("choosing on the dev clips")
        adapted = served = self._calibration.best("learning rate", trained)
        stages = {
            "raw": Condition(front_end="none"),
            "corrected": replace(front_end, adapter=NO_ADAPTER),
        }
        if self._shop.start and front_end.make_front_end().correction == CORRECTION:
            stages["starter"] = front_end
        stages["adapted"] = adapted
        if front_end.speed:
            stages["scheduled"] = served = self._calibration.schedule(adapted)
        self._score(stages, {"air before": front_end, "air after": adapted})
        self._measure_distances(adapted)
        return served

    def _train(self, front_end: Condition, rate: float) -> str:
        # Calibration alone needs no torch.
        from helivox_trainer.learning.network import Lesson, foreign_tokens

        shop, recipe = self._shop, self._recipe
        planned = examples.plan(self._split.train, front_end, recipe, self._count, self._spec.seed)
        windows = shop.start.windows if shop.start else examples.trained_windows(planned, recipe)
        languages: tuple[str, ...] = ()
        if shop.start:
            own = (example.language.partition("-")[0] for example in planned)
            languages = tuple(sorted({*shop.start.languages, *own}))
        foreign = (
            foreign_tokens(shop.tokenizer(planned[0].language), languages) if languages else ()
        )

        def lesson(index: int) -> Lesson:
            samples = levelled(examples.render(example := planned[index], shop.corpora))
            features = log_mel(samples, shop.mel_bands, window_for(example.duration, windows))
            if recipe.augment:
                frames = len(samples) * FRAMES_PER_SECOND // SPEECH_RATE
                features = masked(features, frames, example.seed)
            own = Lesson.of(features, example.text, shop.tokenizer(example.language))
            return replace(own, foreign=foreign)

        condition = typical_dive(self._clips).with_front_end_of(front_end)
        card = Adapter(shop.local.model, condition, condition.make_front_end().correction, windows)
        held_back = tuple(clip.row.line for clip in self._split.test)
        card = replace(card, held_back=held_back, languages=languages)
        version, run = shop.train(rate, self._count, lesson, card, self._pacing)
        self._result.runs.append(run)
        return version

    def _score(self, heliox: dict[str, Condition], air: dict[str, Condition]) -> None:
        for protocol, scorer in self._scorers.items():
            stages = self._result.hypotheses[protocol] = {}
            for stage, setting in (heliox | air).items():
                clips = [clip for clip in self._test if clip.is_heliox == (stage in heliox)]
                stages[stage] = scorer.stage(stage, clips, setting)

    def _measure_distances(self, adapted: Condition) -> None:
        self._pacing.stage("measuring encoder distances")
        for name, version in ("stock", None), ("adapter", adapted.adapter):
            whisper = self._shop.local.models.get(version).result()
            for pair in pairs_of(self._test):
                apart = distances(whisper, self._shop.corpora, pair, adapted)
                for audio, distance in apart.items():
                    self._result.distances.setdefault(f"{name}, {audio}", []).append(distance)
                self._pacing.advance(CLIPS, 3)

    def _plan(self, task: Task) -> Pacing:
        recipe, heliox = self._recipe, sum(clip.is_heliox for clip in self._test)
        resamples = not recipe.learning_rates or self._spec.sweep_speed
        resamples |= bool(recipe.front_end and recipe.front_end.speed)
        trials = 0 if recipe.front_end else len(self._speeds) + len(UNRESAMPLED)
        trials += len(recipe.learning_rates) + resamples * (SCHEDULES - 1)
        stages = 3 + (resamples or bool(self._shop.start))
        scored = (heliox * stages + 2 * (len(self._test) - heliox)) * (1 + recipe.paper_protocol)
        clips = trials * len(self._dev) + scored + 6 * len(pairs_of(self._test))
        planned = {CLIPS: clips, STEPS: recipe.steps_for(self._count) * len(recipe.learning_rates)}
        # On a CPU, an example of 30 s costs about as much as recognising five clips.
        share = recipe.windows[len(recipe.windows) // 3] / WINDOW
        return Pacing(planned, {CLIPS: 1, STEPS: 5 * share * recipe.examples_per_step}, task.report)
