"""Transcribing and scoring stored clips, through the pipeline that serves callers."""

from collections.abc import Iterator, Sequence
from copy import replace

from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.manifest import Row
from helivox.scoring.error_rates import Errors, score
from helivox.scoring.evaluation import transcribe_rows
from helivox.transcript import Transcriber
from helivox_trainer.data.corpora import Clip, Corpora


def transcribe_clips(
    transcriber: Transcriber, corpora: Corpora, clips: Sequence[Clip], given: Condition
) -> Iterator[str]:
    return texts_of(transcriber, [replace(c.row, audio=corpora.audio(c)) for c in clips], given)


def texts_of(transcriber: Transcriber, rows: Sequence[Row], given: Condition) -> Iterator[str]:
    """No row is left out of a score, so a failure is raised."""
    for outcome in transcribe_rows(transcriber, rows, given):
        if outcome.failure:
            raise BadInput(f"line {outcome.row.line}: {outcome.failure}")
        yield outcome.hypothesis


def errors(
    clips: Sequence[Clip], texts: Sequence[str], normalisation: str = "numbers"
) -> list[Errors]:
    pairs = zip(clips, texts, strict=True)
    return [score(clip.row.text, text, normalisation).characters for clip, text in pairs]


def cer(rows: Sequence[Errors]) -> float:
    return sum(rows, Errors()).percent or 0.0
