"""An utterance's language, from what the models heard and from the channel's last."""

from collections.abc import Sequence

from helivox.audio.samples import Seconds
from helivox.condition import AUTO, NO_ADAPTER
from helivox.pipeline.routing import Plan
from helivox.recognition.checkpoints import is_parakeet
from helivox.recognition.languages import EUROPEAN, FEW_WORDS, UNDETERMINED
from helivox.recognition.starters import STARTER
from helivox.recognition.types import Hypothesis, Rejection

MANDARIN = "zh"

_SURE = 0.9
_WORD: Seconds = 1.0
_NO_SPEECH = Rejection.NOT_SPEECH, Rejection.CRY


def is_sure(heard: Hypothesis) -> bool:
    return heard.language_confidence >= _SURE


def is_surely_foreign(answers: Sequence[Hypothesis]) -> bool:
    """They are Parakeet's, one for each shift. A wrong shift gives doubtful words of its own."""
    if any(heard.confidence >= _SURE for heard in answers):
        return False
    return any(heard.language == UNDETERMINED and is_sure(heard) for heard in answers)


def needs_whisper(heard: Hypothesis, last: str | None, speech: Seconds) -> bool:
    """Whether the language that Parakeet detected needs a second opinion.

    For a lone word, that is only worth its cost if the channel's `last` language cannot decide.
    """
    if speech >= _WORD or not last:
        return heard.rejection == Rejection.OTHER_LANGUAGE
    is_doubtful = heard.confidence < _SURE and heard.rejection not in _NO_SPEECH
    return last not in EUROPEAN and is_parakeet(heard.model) and is_sure(heard) and is_doubtful


def settled(heard: Hypothesis, plan: Plan, last: str | None, is_foreign: bool) -> str:
    """The one that was heard or, if that is in doubt, the channel's `last`.

    With `is_foreign`, Parakeet has ruled its own out, which only a sure Whisper can overrule.
    """
    if plan.language != AUTO or heard.rejection in _NO_SPEECH:
        return heard.language
    if is_sure(heard):
        is_terse = 0 < len(heard.words) < FEW_WORDS and last != heard.language
        keeps_last = is_terse and last in EUROPEAN and is_parakeet(heard.model)
        return str(last) if keeps_last else heard.language
    candidates = filter(None, (last, heard.language, MANDARIN))
    return next(code for code in candidates if not (is_foreign and code in EUROPEAN))


def belongs_to_parakeet(heard: Hypothesis, plan: Plan) -> bool:
    """Whether one of its languages went to the default's model for the others."""
    was_expected = plan.language != AUTO or plan.expected_language in EUROPEAN
    is_open = plan.adapter in (STARTER, NO_ADAPTER) and not plan.translate
    is_own = heard.language in EUROPEAN and heard.rejection not in _NO_SPEECH
    return is_own and is_open and not was_expected
