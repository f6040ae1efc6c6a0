"""The default's models, and which of them answers a request."""

from helivox.recognition.checkpoints import PARAKEET, SMALL, TURBO
from helivox.recognition.languages import EUROPEAN
from helivox.recognition.types import Priority

MODELS = {
    PARAKEET: "English and 24 other European languages",
    SMALL: "translation, alerts' second pass, and the first caption of live Mandarin",
    TURBO: "Mandarin and the other languages",
}
"""With what each is for, in the order in which they are fetched."""


def preferred(
    language: str | None,
    translate: bool = False,
    priority: Priority = Priority.BULK,
    on_gpu: bool = False,
) -> tuple[str, ...]:
    """The best model, and then any that stands in for it on a machine that lacks it."""
    if translate:  # which turbo was not trained to do
        return (SMALL,)
    if language is None or language in EUROPEAN:
        return PARAKEET, SMALL
    return (TURBO, SMALL) if on_gpu or priority == Priority.BULK else (SMALL, TURBO)
