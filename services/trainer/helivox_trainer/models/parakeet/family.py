"""Parakeet as a family that can be trained. Only training itself loads torch."""

from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from helivox.audio.samples import Samples
from helivox.errors import BadInput
from helivox.recognition.languages import EUROPEAN
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.parakeet.features import FRAME
from helivox.recognition.parakeet.model import Parakeet
from helivox.recognition.types import MAX_UTTERANCE, Recogniser
from helivox.registry import Adapter, Registry
from helivox_trainer.hyperparameters import Recipe
from helivox_trainer.models.family import AdapterLearner, EncoderDistance
from helivox_trainer.models.parakeet.augmentation import PERTURBATIONS
from helivox_trainer.models.perturbations import TRIALS


class ParakeetTraining:
    def __init__(self, local: LocalRecogniser, translate: bool) -> None:
        self._local = local

    def windows(self, short: bool) -> tuple[int, ...]:
        """It pads nothing, so one stands for every length."""
        return (int(MAX_UTTERANCE),)

    def fits(self, text: str, language: str) -> bool:
        tokenizer = self._model(None).engine.checkpoint.tokenizer
        return language in EUROPEAN and len(tokenizer.encode(text).ids) <= MAX_UTTERANCE / FRAME

    def learner(
        self, recipe: Recipe, card: Adapter, start: Path | None, seed: int
    ) -> AdapterLearner:
        from helivox_trainer.models.parakeet.learner import ParakeetLearner

        stock = self._model(None)
        return ParakeetLearner(recipe, card.base_model, lambda s: stock.encode([s])[0], start, seed)

    def perturbed_texts(
        self, adapter: str | None, samples: Samples, language: str, random: np.random.Generator
    ) -> list[str]:
        features = (model := self._model(adapter)).features(samples)
        trials = [way(features, random) for way in PERTURBATIONS * TRIALS]
        return model.texts(model.engine.encode(trials), language)

    def embedding(self, adapter: str | None, samples: Samples) -> NDArray[np.float32]:
        return np.asarray(self._model(adapter).encode([samples])[0].mean(axis=0))

    def encoder_distance(self) -> EncoderDistance:
        raise BadInput("a generator is trained against a Whisper model")

    def paper_recogniser(self, registry: Registry, threads: int | None, seed: int) -> Recogniser:
        raise BadInput("the paper's protocol needs a Whisper model")

    def _model(self, adapter: str | None) -> Parakeet:
        return cast(Parakeet, self._local.models.get(adapter).result())
