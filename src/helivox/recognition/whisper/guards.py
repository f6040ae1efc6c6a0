"""Guards against the two ways in which Whisper writes what nobody said: loops and inventions."""

import math
import re
from collections.abc import Sequence

from helivox.audio.samples import Seconds
from helivox.recognition.types import Rejection

_BUDGETS = (32, 80, 224)  # the last is half of Whisper's context, as in its training
_TOKENS_PER_SECOND = 10  # fast Mandarin takes about 8; English, 4

_NO_SPEECH = 0.5

# Subtitle credits and video sign-offs, which Whisper learnt to write over silence.
_CREDITS = re.compile(
    r"thanks? (you )?(so much )?for watching|(please|like and) subscribe|subtitle[sd] by"
    r"|amara\.org|see you in the next video|transcri(bed|ption) by"
    r"|字幕(由|提供|制作|组|志愿者|by)|中文字幕|[谢感]谢(大家的?|您的)?[观收]看|点赞|订阅.*频道",
    re.IGNORECASE,
)


def too_many_tokens(duration: Seconds) -> int:
    """More than anyone says in `duration`. Decoding that gets this far is in a loop."""
    return min(math.ceil(_TOKENS_PER_SECOND * duration + 8), _BUDGETS[-1])


def token_budget(duration: Seconds) -> int:
    """Where decoding stops. There are few sizes, so that most rows of a batch share one."""
    return next(size for size in _BUDGETS if size >= too_many_tokens(duration))


def find_loop(tokens: Sequence[int]) -> slice | None:
    """The first turn of the repetition that fills most of the end of `tokens`.

    Ask this only of text with too many tokens: a repetition that fits its time was spoken.
    """
    loop, longest = None, 0
    for period in range(1, len(tokens) // 2 + 1):
        start = len(tokens) - period
        while start and tokens[start - 1] == tokens[start - 1 + period]:
            start -= 1
        length = len(tokens) - start
        if length >= max(2 * period, 6) and length > longest:
            loop, longest = slice(start, start + period), length
    return loop


def rejection(text: str, confidence: float, no_speech: float) -> Rejection | None:
    """Why `text` should not be shown, if it should not."""
    if no_speech > max(_NO_SPEECH, confidence):
        return Rejection.NOT_SPEECH
    if not any(character.isalnum() for character in text):
        return Rejection.NO_WORDS
    if _CREDITS.search(text):
        return Rejection.INVENTED
    return None
