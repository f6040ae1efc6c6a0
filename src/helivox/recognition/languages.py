"""Language codes as people give them, and the script that Chinese is written in."""

import re
import unicodedata
from functools import cache
from typing import Any

import opencc

from helivox.errors import BadInput
from helivox.messages import Code

_ALIASES = {"cmn": "zh", "chinese": "zh", "mandarin": "zh", "english": "en", "nb": "no"}
_ALIASES |= dict.fromkeys(["中文", "汉语", "普通话"], "zh") | dict.fromkeys(["英文", "英语"], "en")
_TRADITIONAL = {"hant", "tw", "hk", "mo"}
TRADITIONAL_CHINESE = "zh-Hant"
UNDETERMINED = "und"
"""A language that the model does not know, and so cannot name."""

EUROPEAN = frozenset(
    {"bg", "cs", "da", "de", "el", "en", "es", "et", "fi", "fr", "hr", "hu", "it", "lt", "lv"}
    | {"mt", "nl", "pl", "pt", "ro", "ru", "sk", "sl", "sv", "uk"}
)
"""Those that Parakeet knows."""

FEW_WORDS = 4
"""Fewer than this do not show which of those they are in."""


def parse_language(tag: str) -> str:
    """Whisper's code for a tag such as en, en-GB or cmn-Hans-CN; zh-Hant for Traditional."""
    from faster_whisper.tokenizer import _LANGUAGE_CODES  # slow to load, for a mere client

    code, *details = re.split("[-_]", unicodedata.normalize("NFKC", tag).strip().lower())
    code = _ALIASES.get(code, code)
    if code not in _LANGUAGE_CODES:
        raise BadInput(Code.UNKNOWN_LANGUAGE(language=tag), "language")
    if code == "zh" and "hans" not in details and _TRADITIONAL.intersection(details):
        return TRADITIONAL_CHINESE
    return code


@cache
def _converter(direction: str) -> Any:
    return opencc.OpenCC(direction)


def simplified(text: str) -> str:
    return str(_converter("t2s").convert(text))


def in_script(words: list[str], language: str) -> list[str]:
    """Chinese words in the script asked for. Whisper itself mixes the two."""
    direction = {"zh": "t2s", TRADITIONAL_CHINESE: "s2t"}.get(language)
    if direction is None:
        return words
    # Converted together, since neighbours decide some characters. The lengths do not change.
    text = iter(_converter(direction).convert("".join(words)))
    return ["".join(next(text, "") for _ in word) for word in words]
