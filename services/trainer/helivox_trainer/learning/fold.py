"""One task: choose the settings on dev, train, and score each stage on the test clips."""

from dataclasses import replace
from pathlib import Path

from faster_whisper.tokenizer import Tokenizer

from helivox.audio.samples import SPEECH_RATE
from helivox.cluster.settings import Settings
from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.recognition.contract import WINDOW
from helivox.recognition.features import FRAMES_PER_SECOND, levelled, log_mel, window_for
from helivox.recognition.local import LocalRecogniser
from helivox.registry import Adapter, Registry
from helivox_trainer.corpora import Corpora
from helivox_trainer.jobs import FINAL, Jobs, Task
from helivox_trainer.learning import examples
from helivox_trainer.learning.calibration import SCHEDULES, UNRESAMPLED, Calibration, speeds_for
from helivox_trainer.learning.distances import distances, pairs_of
from helivox_trainer.learning.masking import masked
from helivox_trainer.learning.pacing import Pacing
from helivox_trainer.learning.paper_protocol import PaperRecogniser
from helivox_trainer.learning.scorer import CLIPS, Remembering, Scorer
from helivox_trainer.recipes import recipe_for
from helivox_trainer.results import PAPER, SERVED, TaskResult
from helivox_trainer.splits import Split, split

MOST_DEV_CLIPS = 200
_LONGEST_TEXT_TOKENS = 224
_STEPS = "steps"


class Fold:
    def __init__(self, jobs: Jobs, task: Task, scratch: Path) -> None:
        submission = jobs.submission(task.job)
        self._spec, self._recipe = submission.spec, recipe_for(submission.spec)
        self._scratch, self._corpora = scratch, Corpora(jobs.store)
        # Candidates are served from a registry of their own, by the same code as live adapters.
        self._candidates = Registry(scratch, scratch / "merged")
        self._deploy_to = Registry(jobs.store) if task.name == FINAL else None

        self._clips = self._corpora.clips(self._spec.corpus)
        speaker, trains = submission.folds.get(task.name), bool(self._recipe.learning_rates)
        self._split = parts = split(self._clips, speaker) if trains else Split([], self._clips, [])
        # Under LOSO the folds give the scores, and the held-back clips wait for the promotion.
        self._test = parts.test if speaker or not submission.folds else []
        dev = [clip for clip in parts.dev if clip.is_heliox and clip.row.text]
        self._dev = sorted(dev, key=lambda clip: clip.digest)[:MOST_DEV_CLIPS]
        self._result = TaskResult(speaker, {name: len(part) for name, part in vars(parts).items()})

        self._steps = examples.count_steps(parts.train, self._recipe, self._spec.max_examples)
        thorough = self._spec.sweep_speed or not trains
        self._speeds = speeds_for(self._dev, self._clips, 7 if thorough else 4)
        if self._spec.sweep_speed and not self._speeds:
            raise BadInput("the longest heliox clip is too long to be slowed down; cut it")
        self._pacing = self._plan(task)

        threads, model = Settings.load().threads, str(self._spec.model)
        self._local = LocalRecogniser.load(model, threads=threads, adapters=self._candidates.lora)
        shared = self._candidates, self._corpora, self._pacing
        self._scorers = {SERVED: Scorer(Remembering(self._local, scratch / SERVED), *shared)}
        if self._recipe.paper_protocol:
            paper = PaperRecogniser(model, self._candidates, threads, self._spec.seed)
            self._scorers[PAPER] = Scorer(Remembering(paper, scratch / PAPER), *shared, whole=True)
        self._calibration = Calibration(self._scorers[SERVED], self._dev, self._result)

    def run(self) -> TaskResult:
        with self._local:
            self._check_texts()
            self._pacing.stage("choosing the front end")
            served = self._learn() if self._recipe.learning_rates else self._calibrate()
        self._result.condition = self._typical_dive().with_front_end_of(served)
        if served.adapter and self._deploy_to:
            card = replace(
                self._candidates.adapter(served.adapter), condition=self._result.condition
            )
            folder = self._candidates.folder(served.adapter)
            self._result.adapter = self._deploy_to.add_adapter(folder, card).version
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
        stages = {"raw": Condition(front_end="none"), "corrected": front_end, "adapted": adapted}
        if front_end.speed:
            stages["scheduled"] = served = self._calibration.schedule(adapted)
        self._score(stages, {"air before": front_end, "air after": adapted})
        self._measure_distances(adapted)
        return served

    def _train(self, front_end: Condition, rate: float) -> str:
        from helivox_trainer.learning import loop, network  # calibration alone needs no torch

        recipe, size, seed = self._recipe, self._recipe.examples_per_step, self._spec.seed
        count = min(self._steps * size, self._spec.max_examples or self._steps * size)
        planned = examples.plan(self._split.train, front_end, recipe, count, seed)
        windows = examples.trained_windows(planned, recipe)
        bands, done = self._local.models.stock.engine.mel_bands, 0

        def lesson(example: examples.Example) -> network.Lesson:
            samples = levelled(examples.render(example, self._corpora))
            features = log_mel(samples, bands, window_for(example.duration, windows))
            if recipe.augment:
                frames = len(samples) * FRAMES_PER_SECOND // SPEECH_RATE
                features = masked(features, frames, example.seed)
            return network.Lesson.of(features, example.text, self._tokenizer(example.language))

        def lessons_for(step: int) -> list[network.Lesson]:
            nonlocal done
            self._pacing.advance(_STEPS, step - done, recalled=step - done != 1)
            done = step
            return list(map(lesson, planned[step * size : (step + 1) * size]))

        self._pacing.stage(f"training at a learning rate of {rate:g}")
        folder, model = self._scratch / f"rate-{rate:g}", self._local.model
        self._result.runs.append(
            loop.train(model, recipe, rate, seed, self._steps, lessons_for, folder)
        )
        self._pacing.advance(_STEPS, self._steps - done, recalled=True)

        condition = self._typical_dive().with_front_end_of(front_end)
        held_back = tuple(clip.row.line for clip in self._split.test)
        origin = self._spec.recipe, self._spec.corpus, held_back
        card = Adapter(model, condition, condition.make_front_end().correction, windows, *origin)
        return self._candidates.add_adapter(folder, card).version

    def _score(self, heliox: dict[str, Condition], air: dict[str, Condition]) -> None:
        for protocol, scorer in self._scorers.items():
            stages = self._result.hypotheses[protocol] = {}
            for stage, setting in (heliox | air).items():
                self._pacing.stage(f"scoring ({stage})")
                clips = [clip for clip in self._test if clip.is_heliox == (stage in heliox)]
                texts = scorer.texts(clips, setting)
                stages[stage] = {c.row.line: text for c, text in zip(clips, texts, strict=True)}

    def _measure_distances(self, adapted: Condition) -> None:
        self._pacing.stage("measuring encoder distances")
        for name, version in ("stock", None), ("adapter", adapted.adapter):
            whisper = self._local.models.get(version).result()
            for pair in pairs_of(self._test):
                for audio, distance in distances(whisper, self._corpora, pair, adapted).items():
                    self._result.distances.setdefault(f"{name}, {audio}", []).append(distance)
                self._pacing.advance(CLIPS, 3)

    def _plan(self, task: Task) -> Pacing:
        recipe, heliox = self._recipe, sum(clip.is_heliox for clip in self._test)
        resamples = not recipe.learning_rates or self._spec.sweep_speed
        resamples |= bool(recipe.front_end and recipe.front_end.speed)
        trials = 0 if recipe.front_end else len(self._speeds) + len(UNRESAMPLED)
        trials += len(recipe.learning_rates) + resamples * (SCHEDULES - 1)
        scored = (heliox * (3 + resamples) + 2 * (len(self._test) - heliox)) * (
            1 + recipe.paper_protocol
        )
        clips = trials * len(self._dev) + scored + 6 * len(pairs_of(self._test))
        planned = {CLIPS: clips, _STEPS: self._steps * len(recipe.learning_rates)}
        # On a CPU, an example of 30 s costs about as much as recognising five clips.
        share = recipe.windows[len(recipe.windows) // 3] / WINDOW
        return Pacing(
            planned, {CLIPS: 1, _STEPS: 5 * share * recipe.examples_per_step}, task.report
        )

    def _typical_dive(self) -> Condition:
        """That of the diver's clip with the middle shift, and the language if there is only one."""
        spoken = [clip for clip in self._clips if clip.is_heliox and clip.row.text]
        spoken.sort(key=lambda clip: clip.condition.make_front_end().shift.factor)
        languages = {clip.row.language for clip in spoken}
        language = next(iter(languages)) if len(languages) == 1 else None
        return replace(spoken[len(spoken) // 2].condition, language=language)

    def _tokenizer(self, language: str) -> Tokenizer:
        return self._local.models.stock.tokenizer(language)

    def _check_texts(self) -> None:
        for row in (clip.row for clip in self._clips if clip.row.text):
            if len(self._tokenizer(str(row.language)).encode(row.text)) > _LONGEST_TEXT_TOKENS:
                raise BadInput(
                    f"line {row.line}: its text is longer than Whisper can write at once"
                )
