"""Text as the tokens that are scored: Chinese characters, words and numbers."""

import re
import unicodedata
import warnings
from collections.abc import Callable
from functools import cache

from helivox.recognition.languages import simplified

_HAN = "\u3007\u3400-\u9fff\U00020000-\U0003134f"


def paper(text: str) -> list[str]:
    """PRL-DAS, section 4.1.2: NFKC, lower case, Simplified; only Chinese, Latin and digits stay."""
    return re.findall(f"[{_HAN}]|[a-z0-9]+", _folded(text))


def numbers(text: str) -> list[str]:
    """Like `paper`, for any script, and with each number in digits however it was written.

    So "fourteen" equals "14", but a lost decimal point or minus sign is still an error.
    """
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", _folded(text))
    if re.search(f"[{_HAN}]", text):
        text = _chinese_in_digits(text)
    token = rf"[{_HAN}]|(?<![^\s{_HAN}])-(?=\d)|\d+(?:\.\d+)?|%|[^\W\d_{_HAN}]+"
    spaced = " ".join(re.findall(rf"\d+(?:st|nd|rd|th|s)\b|{token}", text)).replace("- ", "-")
    spaced = re.sub(r"(?<=\b\d) (?=\d\b)", "", spaced)  # digits read one by one, as in words
    # The English normaliser leaves "one" as a word, even in "one.5".
    return re.findall(token, re.sub(r"\bone\b", "1", _english_in_digits()(spaced)))


NORMALISATIONS: dict[str, Callable[[str], list[str]]] = {"numbers": numbers, "paper": paper}


def _folded(text: str) -> str:
    return simplified(re.sub("['’]", "", unicodedata.normalize("NFKC", text).lower()))


def _chinese_in_digits(text: str) -> str:
    import cn2an

    with warnings.catch_warnings(action="ignore"):  # one for each numeral that is part of a word
        # By way of characters, so that a mixed form such as 3万 ends up like 三万.
        return str(cn2an.transform(cn2an.transform(text, "an2cn"), "cn2an"))


@cache
def _english_in_digits() -> Callable[[str], str]:
    from transformers.models.whisper.english_normalizer import EnglishNumberNormalizer

    normaliser: Callable[[str], str] = EnglishNumberNormalizer()
    return normaliser
