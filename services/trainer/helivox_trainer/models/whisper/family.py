"""Whisper as a family that can be trained. Only training itself loads torch."""

from pathlib import Path
from typing import cast

import numpy as np
from faster_whisper.tokenizer import Tokenizer
from numpy.typing import NDArray

from helivox.audio.samples import SPEECH_RATE, Samples, levelled, to_samples
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.types import Priority, Recogniser
from helivox.recognition.whisper import guards
from helivox.recognition.whisper.features import frames_in, log_mel
from helivox.recognition.whisper.model import Whisper
from helivox.recognition.whisper.windows import POSITIONS_PER_SECOND, WINDOW, WINDOWS
from helivox.registry import Adapter, Registry
from helivox_trainer.hyperparameters import Recipe
from helivox_trainer.models.family import AdapterLearner, EncoderDistance
from helivox_trainer.models.perturbations import PERTURBATIONS, TRIALS, perturbed
from helivox_trainer.models.whisper.paper_protocol import PaperRecogniser


class WhisperTraining:
    def __init__(self, local: LocalRecogniser, translate: bool) -> None:
        self._local, self._translate = local, translate

    def windows(self, short: bool) -> tuple[int, ...]:
        return WINDOWS if short else (WINDOW,)

    def fits(self, text: str, language: str) -> bool:
        return len(self._tokenizer(language).encode(text)) <= guards.token_budget(WINDOW)

    def learner(
        self, recipe: Recipe, card: Adapter, start: Path | None, seed: int
    ) -> AdapterLearner:
        from helivox_trainer.models.whisper.learner import WhisperLearner

        return WhisperLearner(recipe, card, self._tokenizer, start, seed)

    def perturbed_texts(
        self, adapter: str | None, samples: Samples, language: str, random: np.random.Generator
    ) -> list[str]:
        """They are one batch, decoded greedily and with no word times."""
        whisper, tokenizer = self._model(adapter), self._tokenizer(language)
        features = log_mel(levelled(samples), whisper.engine.mel_bands, whisper.window(samples))
        ways = PERTURBATIONS * TRIALS
        trials = [perturbed(features, frames_in(samples), random, way) for way in ways]
        prompts = [[*tokenizer.sot_sequence, tokenizer.no_timestamps]] * len(trials)
        budgets = [guards.too_many_tokens(len(samples) / SPEECH_RATE)] * len(trials)
        encoded = whisper.engine.encode(trials, Priority.BULK)
        found = whisper.engine.generate(encoded, prompts, budgets, 1)
        return [tokenizer.decode(one.tokens) for one in found]

    def embedding(self, adapter: str | None, samples: Samples) -> NDArray[np.float32]:
        positions = to_samples(len(samples) / SPEECH_RATE, POSITIONS_PER_SECOND)
        states = np.asarray(self._model(adapter).encode([samples])[0])
        return np.asarray(states[: positions + 1].mean(axis=0))

    def encoder_distance(self) -> EncoderDistance:
        from helivox_trainer.models.whisper.network import StockEncoder

        return StockEncoder(self._local.model)

    def paper_recogniser(self, registry: Registry, threads: int | None, seed: int) -> Recogniser:
        return PaperRecogniser(self._local.model, registry, threads, seed)

    def _model(self, adapter: str | None) -> Whisper:
        return cast(Whisper, self._local.models.get(adapter).result())

    def _tokenizer(self, language: str) -> Tokenizer:
        return self._model(None).tokenizer(language, self._translate)
