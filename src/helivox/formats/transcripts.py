"""Segments as text, JSON Lines and subtitles."""

import html
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass

from helivox.audio.samples import Seconds
from helivox.recognition.types import Word
from helivox.transcript import Segment

NOT_UNDERSTOOD = "[not understood]"

_CUE_CHARACTERS = 84  # two lines
_CUE_DURATION: Seconds = 7.0


class Format:
    """Renders the segments of one recording, each with its line ends. This one is plain text."""

    header = ""
    holds_many_files = True

    def __init__(self, file: str, name_file: bool, name_channel: bool) -> None:
        self._file, self._name_file, self._name_channel = file, name_file, name_channel
        self._numbers = itertools.count(1)

    def render(self, segment: Segment) -> str:
        file = f"{self._file}: " if self._name_file else ""
        return f"{file}{self._speaker(segment)}{segment.text or NOT_UNDERSTOOD}\n"

    def _speaker(self, segment: Segment) -> str:
        return f"[channel {segment.channel}] " if self._name_channel else ""


class JsonLines(Format):
    def render(self, segment: Segment) -> str:
        return json.dumps(self.fields(segment), ensure_ascii=False) + "\n"

    def fields(self, segment: Segment) -> dict[str, object]:
        return {
            "file": self._file,
            "channel": segment.channel,
            "start": segment.start,
            "end": segment.end,
            "text": segment.text,
            "confidence": round(segment.confidence, 3),
            "shift": round(segment.shift, 3),
            "language": segment.language,
            "model": segment.model,
            "condition": segment.condition,
            "adapter": segment.adapter,
            "understood": segment.rejection is None,
            "rejection": segment.rejection,
            "words": list(map(word_fields, segment.words)),
        }


def word_fields(word: Word) -> dict[str, object]:
    confidence = round(word.confidence, 3)
    return {"word": word.text, "start": word.start, "end": word.end, "confidence": confidence}


class SubRip(Format):
    holds_many_files = False
    _decimal_mark = ","

    def render(self, segment: Segment) -> str:
        return "".join(
            f"{next(self._numbers)}\n{self._clock(cue.start)} --> {self._clock(cue.end)}\n"
            f"{self._speaker(segment)}{self._escape(cue.text)}\n\n"
            for cue in _cues(segment)
        )

    def _escape(self, text: str) -> str:
        """SubRip has tags, but no way to escape them."""
        return text.translate(str.maketrans("<>{}", "‹›()"))

    def _clock(self, time: Seconds) -> str:
        seconds, millis = divmod(round(time * 1000), 1000)
        minutes, seconds = divmod(seconds, 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{self._decimal_mark}{millis:03}"


class WebVtt(SubRip):
    header = "WEBVTT\n\n"
    _decimal_mark = "."

    def _escape(self, text: str) -> str:
        return html.escape(text, quote=False)


FORMATS: dict[str, type[Format]] = {
    "text": Format,
    "jsonl": JsonLines,
    "srt": SubRip,
    "vtt": WebVtt,
}


@dataclass(frozen=True)
class _Cue:
    start: Seconds
    end: Seconds
    text: str


def _cues(segment: Segment) -> Iterator[_Cue]:
    """The segment in pieces that are short enough to read, split between words."""
    start, first, position = segment.start, 0, 0
    for word in segment.words:
        at = segment.text.index(word.text, position)
        position = at + len(word.text)
        full = position - first > _CUE_CHARACTERS or word.end - start > _CUE_DURATION
        if full and at > first and start < word.start < segment.end:
            yield _Cue(start, word.start, segment.text[first:at].strip())
            start, first = word.start, at
    yield _Cue(start, segment.end, segment.text[first:] or NOT_UNDERSTOOD)
