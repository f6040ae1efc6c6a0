"""Raising alerts from what was said, and keeping the phrases that raise them."""

from collections import deque
from copy import replace

from helivox.errors import BadInput
from helivox.live.entries import Entry, Kind, Phrase
from helivox.messages import Code
from helivox_frontend import metrics
from helivox_frontend.alerts.spotting import DEFAULT_PHRASES, spot
from helivox_frontend.records.records import Records

_MOST_PHRASES, _LONGEST_PHRASE = 500, 100


class Alerts:
    def __init__(self, records: Records) -> None:
        self._logbook, self._holds = records.logbook, records.holds
        self.phrases: tuple[Phrase, ...]
        self.phrases = self._logbook.kept("phrases", tuple[Phrase, ...], DEFAULT_PHRASES)
        self._recent: deque[Entry] = deque(maxlen=256)

    def find(self, speech: Entry) -> list[Phrase]:
        return spot(speech.text, self.phrases)

    def raise_for(self, speech: Entry, phrases: list[Phrase]) -> None:
        """An utterance raises each once, though its interims and its caption all hold it."""
        with self._logbook.writing():
            for phrase in phrases:
                alert = replace(speech, kind=Kind.ALERT, id=0, topic=phrase.text, words=())
                if not any(_is_same_call(alert, other) for other in self._recent):
                    self._recent.append(alert := self._logbook.put(alert))
                    metrics.ALERTS.inc()
                    if phrase.hold:
                        self._holds.around(alert)

    def save(self, phrase: Phrase, who: str) -> None:
        phrase = replace(phrase, text=" ".join(phrase.text.split()))
        if len(phrase.text) > _LONGEST_PHRASE or not spot(phrase.text, [phrase]):
            raise BadInput(Code.PHRASE_FORM(most=_LONGEST_PHRASE), "text")
        with self._logbook.writing():
            if len(others := self._without(phrase.text)) >= _MOST_PHRASES:
                raise BadInput(f"a vessel has at most {_MOST_PHRASES} phrases")
            self._keep((*others, phrase), f"alert phrase saved: {phrase.text}", who)

    def delete(self, text: str, who: str) -> None:
        with self._logbook.writing():
            if (others := self._without(text := " ".join(text.split()))) == self.phrases:
                raise BadInput(f"there is no phrase {text[:_LONGEST_PHRASE]!r}")
            self._keep(others, f"alert phrase removed: {text}", who)

    def _without(self, text: str) -> tuple[Phrase, ...]:
        return tuple(one for one in self.phrases if one.text.casefold() != text.casefold())

    def _keep(self, phrases: tuple[Phrase, ...], change: str, who: str) -> None:
        self.phrases = phrases
        self._logbook.keep("phrases", phrases)
        self._logbook.add(Kind.CHANGED, change, who=who)


def _is_same_call(one: Entry, other: Entry) -> bool:
    shared = min(one.steady + one.duration, other.steady + other.duration)
    shared -= max(one.steady, other.steady)
    return (one.channel, one.topic) == (other.channel, other.topic) and shared > 0.1
