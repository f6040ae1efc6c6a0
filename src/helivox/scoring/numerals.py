"""One spelling for each English or Mandarin number, for scoring."""

import re
import warnings
from collections.abc import Callable
from functools import cache

_DIGIT = "zero|oh|one|two|three|four|five|six|seven|eight|nine"
_SCALE = "hundred|thousand|million|billion"
_WORD = r"(?!seconds?\b)[a-z]+"
_HAN_DIGITS = "零〇一二三四五六七八九"
_HAN_WHOLE = f"[{_HAN_DIGITS}十百千万亿]+"
_HAN_FRACTION = f"(分之{_HAN_WHOLE})?(点[{_HAN_DIGITS}]+(?![十百千]))?"


def _hyphenated(match: re.Match[str]) -> str:
    """A range keeps its hyphen. Any other is Whisper's way to group digits that were read out."""
    parts = match[0].split("-")
    is_range = len(parts) == 2 and len(match[0]) < 8 and int(parts[0]) < int(parts[1])
    return match[0] if is_range else "".join(parts)


def _mandarin(match: re.Match[str]) -> str:
    import cn2an

    if not match[0].strip(_HAN_DIGITS):
        return match[0].translate(str.maketrans(_HAN_DIGITS, "00123456789"))
    with warnings.catch_warnings(action="ignore"):  # one for each numeral that is part of a word
        # By way of characters, so that a mixed form such as 3万 ends up like 三万.
        return str(cn2an.transform(cn2an.transform(match[0], "an2cn"), "cn2an"))


def _english(match: re.Match[str]) -> str:
    return _english_normaliser()(match[0])


@cache
def _english_normaliser() -> Callable[[str], str]:
    from transformers.models.whisper.english_normalizer import EnglishNumberNormalizer

    normaliser: Callable[[str], str] = EnglishNumberNormalizer()
    return normaliser


_REWRITES: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    ("\u2212", "-"),
    ("\u2044", "/"),
    ("幺", "一"),
    ("两", "二"),
    (r"(?<=\d),(?=\d{3}(?!\d))", ""),  # 1,200
    (r"(?<![\d,])(\d+),(\d+)(?!,?\d)", r"\1.\2"),  # 1,5
    (r"(?<![a-z\d.])\.(?=\d)", "0."),  # .5
    (r"\d+(-\d+)+", _hyphenated),
    (r"(?<=[a-z])-(?=[a-z])", " "),  # twenty-one
    (rf"\ba (?=({_SCALE})\b)", "one "),
    (rf"(^|\b(?:is|at|to|of|by|minus) )(?=point ({_DIGIT})\b)", r"\1zero "),
    # The libraries get as little as possible, since both also rewrite what stands near a number.
    (rf"(负|(?<![\d.])\d+)?{_HAN_WHOLE}{_HAN_FRACTION}", _mandarin),
    (rf"(?<![a-z\d])(\d[\d.]* (?=({_SCALE})\b))?{_WORD}( {_WORD})*", _english),
    (r"(?<![a-z])one(?![a-z])", "1"),  # the English one leaves this as a word
    (r"(?<=(?<![\d./-])\d)[,、]? ?(?=\d(?![./]?\d))", ""),  # digits read one by one
)


def in_digits(text: str) -> str:
    """`text` is in lower case and Simplified characters."""
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text
