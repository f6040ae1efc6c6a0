"""Getting models ready on this machine, and doing without those that cannot be had."""

import logging
from collections.abc import Sequence

from helivox.errors import BadInput
from helivox.recognition import defaults
from helivox.recognition.checkpoints import DEFAULT_MODEL, is_fetched, model_name
from helivox.recognition.families import family_of

log = logging.getLogger(__name__)


def named(model: str) -> list[str]:
    """The checkpoints that `model` stands for."""
    return list(defaults.MODELS) if model == DEFAULT_MODEL else [model_name(model)]


def prepare(model: str, engine: str | None) -> None:
    family_of(model).prepare_model(model, engine)


def fetch(model: str) -> None:
    """Torch runs a checkpoint as it is, so preparing for it converts nothing."""
    prepare(model, "torch")


def fetch_one_of(models: Sequence[str]) -> str:
    """The first or, if it cannot be fetched, one that is here already."""
    try:
        fetch(models[0])
    except BadInput as error:
        if not (stand_in := next(filter(is_fetched, models[1:]), None)):
            raise
        log.warning("%s stands in for %s: %s", stand_in, models[0], error)
        return stand_in
    return models[0]


def prepare_first(model: str, engine: str | None) -> str:
    """All that is needed for a first caption."""
    first = fetch_one_of(defaults.preferred(None)) if model == DEFAULT_MODEL else model
    prepare(first, engine)
    return first
