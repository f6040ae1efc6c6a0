"""The recipes' augmentations, on features whose bands are each normalised."""

import numpy as np

from helivox.recognition.parakeet.checkpoint import Array
from helivox_trainer.models.family import TrainingExample
from helivox_trainer.models.perturbations import masking, resize_crop

PERTURBATIONS = masking, resize_crop
"""WMR²L's third is an equaliser, which the normalisation would undo."""


def augmented(features: Array, example: TrainingExample) -> Array:
    random = np.random.default_rng(example.seed)
    if example.augmentation == "perturbations":
        features = resize_crop(features, random)
    return masking(features, random) if example.augmentation else features
