"""Finding alert phrases in what a recogniser wrote, by their sound and not by their spelling."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from pypinyin import lazy_pinyin
from rapidfuzz.distance import Levenshtein

from helivox.live.entries import Phrase
from helivox.recognition.languages import simplified
from helivox.scoring.normalisation import HAN, numbers

_EMERGENCIES = """
    emergency, mayday, need help, no gas, lost gas, going on bailout, on bailout, lost hot water,
    umbilical fouled, diver trapped, is trapped, helmet flooding,
    have a fire, there's a fire, is a fire,
    紧急情况, 救命, 没气了, 供气中断, 启用应急气瓶, 热水中断, 脐带缠住了, 潜水员被困, 头盔进水, 起火
"""
DEFAULT_PHRASES = (
    *(Phrase(text, hold=False) for text in ("all stop", "全部停止")),  # routine in a lift, too
    *(Phrase(text, everyday=True) for text in ("help", "fire")),
    *(Phrase(text.strip()) for text in _EMERGENCIES.split(",")),
)

_CLAUSE_END = r"[,;:!?，。、—…]|\.(?!\d)"
_SHORT_CLAUSE = 8  # characters
_BEFORE_A_CALL = re.compile(r"topside|supervisor|bell|bellman|please|\d+")
_LEAD_IN = re.compile("my|i|im|ive|am|got|has|have")
_BETWEEN = 3
# What may stand inside a phrase. No negation is here: "is not fouled" raises nothing.
_FILLER = re.compile(r"is|are|was|has|been|got|my|his|her|our|the|all|\d+|[的已经我都也]")
_NEGATION = re.compile("not?|never|isnt|[不没未无别]")

_SPELLINGS = {
    r"(?<=\w\w\w)(ed|ing)$": "d",
    r"(?<=\w\w[^aeiouy])e$": "",
    r"ph": "f",
    r"c(?=[eiy])|z": "s",
    r"ck|c(?!h)|q": "k",
    r"(?<=[aeiou])gh|(?<=w)h": "",
    r"(\D)\1": r"\1",
}
_ALIKE = {
    s: kin[0] for kin in ("p b", "t d", "k g", "f v th", "s sh ch j", "m n") for s in kin.split()
}
_VOWELS = "aeiouyw"
_LONG_SOUNDS, _LONG_SYLLABLES = 8, 4
"""From this length up, a near miss is unlikely to be chance."""
_ACCENTS = {r"^([zcs])h": r"\1", "^n": "l", "ng$": "n"}


@dataclass(frozen=True)
class _Word:
    text: str
    clause: int
    opens_clause: bool
    clause_words: int


@dataclass(frozen=True)
class _Run:
    """Some words on end."""

    spelling: str
    sounds: list[str]
    negations: set[str]


def spot(text: str, phrases: Iterable[Phrase], only_calls: bool = False) -> list[Phrase]:
    """Of two that share words, only the longer. With `only_calls`, each must be called out."""
    found: list[Phrase] = []
    taken: set[tuple[bool, int]] = set()
    for phrase in sorted(phrases, key=lambda phrase: -len(phrase.text)):
        chinese = bool(re.search(f"[{HAN}]", phrase.text))
        for place in _places(phrase, text, chinese, only_calls):
            if not taken.intersection(own := {(chinese, index) for index in place}):
                taken |= own
                found.append(phrase)
    return list(dict.fromkeys(found))


def likeness(one: str, other: str) -> float:
    """Of the sound of two English texts, from 0 to 1."""
    sounds = (_sounds([word.text for word in _words(text, False)], False) for text in (one, other))
    return Levenshtein.normalized_similarity(*sounds)


def _places(phrase: Phrase, text: str, chinese: bool, only_calls: bool) -> Iterator[range]:
    words = _words(text, chinese)
    wanted = [word.text for word in _words(phrase.text, chinese)]
    spelling, sounds = "".join(_bare(wanted)), _sounds(wanted, chinese)
    if chinese:
        is_long = len(sounds) >= _LONG_SYLLABLES
        allowed = len(sounds) // _LONG_SYLLABLES
    else:  # each sound counts twice
        is_long = len(sounds) >= 2 * _LONG_SOUNDS
        allowed = len(sounds) // 6
    for first, opening in enumerate(words):
        is_call = opening.opens_clause or bool(
            opening.clause_words <= _SHORT_CLAUSE
            if chinese
            else _BEFORE_A_CALL.fullmatch(words[first - 1].text)
        )
        if only_calls and not (is_call or _LEAD_IN.fullmatch(words[first - 1].text)):
            continue
        for end in range(first + 1, min(first + len(wanted) + _BETWEEN, len(words)) + 1):
            if words[end - 1].clause != opening.clause and not is_long:
                break
            heard = _run(text, chinese, first, end)
            if not heard.negations.issubset(wanted):
                break
            if heard.spelling == spelling:
                is_match = is_call or not phrase.everyday
            elif phrase.everyday and not chinese:
                is_match = False
            else:
                apart = Levenshtein.distance(heard.sounds, sounds, score_cutoff=allowed)
                is_match = apart <= allowed and (is_call or (is_long and not (chinese and apart)))
            if is_match:
                yield range(first, end)


@lru_cache(4096)
def _run(text: str, chinese: bool, first: int, end: int) -> _Run:
    """Every phrase is tried against the same ones."""
    heard = [word.text for word in _words(text, chinese)[first:end]]
    negations = set(filter(_NEGATION.fullmatch, heard[1:]))
    return _Run("".join(_bare(heard)), _sounds(heard, chinese), negations)


@lru_cache(1024)
def _words(text: str, chinese: bool) -> tuple[_Word, ...]:
    words = []
    for number, clause in enumerate(re.split(_CLAUSE_END, unicodedata.normalize("NFKC", text))):
        # In Chinese a numeral may be a homophone of the word that was said, so it stays as it is.
        own = re.findall(rf"[{HAN}]|[a-z\d]+", simplified(clause.lower())) if chinese else None
        own = numbers(clause) if own is None else own
        words += [_Word(word, number, not at, len(own)) for at, word in enumerate(own)]
    return tuple(words)


def _bare(words: list[str]) -> list[str]:
    inner = range(1, len(words) - 1)
    return [word for at, word in enumerate(words) if not (at in inner and _FILLER.fullmatch(word))]


def _sounds(words: list[str], chinese: bool) -> list[str]:
    return [sound for word in _bare(words) for sound in (_syllable if chinese else _spoken)(word)]


@lru_cache(8192)
def _syllable(character: str) -> tuple[str]:
    """With no tone, which helium speech loses first, and as any common accent has it."""
    return (_rewritten("".join(lazy_pinyin(character)), _ACCENTS),)


@lru_cache(8192)
def _spoken(word: str) -> tuple[str, ...]:
    """Each sound after its class, so that a swap within a class costs half as much as another."""
    sounds = re.findall(f"[{_VOWELS}]+|[tsc]h|.", _rewritten(word, _SPELLINGS))
    classes = ("V" if sound[0] in _VOWELS else _ALIKE.get(sound, sound).upper() for sound in sounds)
    return tuple(part for pair in zip(classes, sounds, strict=True) for part in pair)


def _rewritten(text: str, rules: dict[str, str]) -> str:
    for old, new in rules.items():
        text = re.sub(old, new, text)
    return text
