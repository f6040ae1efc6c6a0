"""Transcribing a manifest and scoring the result."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import replace
from dataclasses import asdict, dataclass
from typing import Any

from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.manifest import Row
from helivox.scoring.error_rates import Score, score
from helivox.transcript import (
    DEFAULT_OPTIONS,
    Notice,
    Options,
    Segment,
    Transcriber,
    transcribe_all,
)

GROUPINGS = ("language", "domain", "kind", "speaker")


@dataclass(frozen=True)
class Outcome:
    row: Row
    hypothesis: str = ""
    failure: str | None = None
    """Why the row could not be transcribed. It is then left out of the scores."""
    notices: tuple[str, ...] = ()


type Similarities = dict[Outcome, dict[str, float]]


def condition_for(row: Row, given: Condition) -> Condition:
    """What the user gave, completed from the row. A row in air keeps no depth but its own."""
    language = given.language or row.language
    if row.domain == "air" and not row.depth_m:
        return replace(given, depth_m=0, o2_pct=None, n2_pct=None, shift=None, language=language)
    o2_pct, n2_pct = (21.0, 79.0) if row.domain == "air" else (row.o2_pct, row.n2_pct)
    dive = Condition(row.depth_m, o2_pct, n2_pct, row.shift)
    return replace(given.with_dive_of(dive), language=language)


def completed(row: Row, given: Condition) -> Row:
    """`row` with the dive and language that `condition_for` settles on."""
    own = condition_for(row, given)
    row = replace(row, depth_m=own.depth_m, o2_pct=own.o2_pct, n2_pct=own.n2_pct)
    return replace(row, shift=own.shift, language=own.language_code())


def transcribe_rows(
    transcriber: Transcriber,
    rows: Sequence[Row],
    given: Condition,
    options: Options = DEFAULT_OPTIONS,
) -> Iterator[Outcome]:
    recordings = ((row.audio, condition_for(row, given)) for row in rows)
    for row, events in zip(rows, transcribe_all(transcriber, recordings, options), strict=True):
        try:
            heard = list(events)
        except BadInput as error:
            yield Outcome(row, failure=str(error))
        else:
            texts = (event.text for event in heard if isinstance(event, Segment) and event.text)
            notices = tuple(event.message for event in heard if isinstance(event, Notice))
            yield Outcome(row, " ".join(texts), notices=notices)


def similarities(
    outcomes: Sequence[Outcome],
    meaning: Callable[[list[str], list[str]], list[float]] | None = None,
) -> Similarities:
    """The AMGAN paper's scores, for the rows with speech."""
    from helivox.scoring.similarity import comprehensive, jaccard

    spoken = [outcome for outcome in outcomes if outcome.row.text and not outcome.failure]
    said, heard = [one.row.text for one in spoken], [one.hypothesis for one in spoken]
    if not spoken:
        return {}
    scores = {
        "cs": comprehensive(said, heard),
        "jaccard": list(map(jaccard, said, heard, strict=True)),
    }
    scores |= {"semantic": meaning(said, heard)} if meaning else {}
    return {one: {name: scores[name][at] for name in scores} for at, one in enumerate(spoken)}


def report(
    outcomes: Iterable[Outcome], normalisation: str = "numbers", similar: Similarities | None = None
) -> dict[str, Any]:
    """Totals, totals by group and every row, ready for JSON."""
    scored: list[tuple[Outcome, Score]] = []
    failures, similar = [], similar or {}
    for outcome in outcomes:
        if outcome.failure:
            failures.append({**_place(outcome.row), "error": outcome.failure})
        else:
            scored.append((outcome, score(outcome.row.text, outcome.hypothesis, normalisation)))

    groups: dict[str, dict[str, Any]] = {}
    for grouping in GROUPINGS:
        members = defaultdict(list)
        for outcome, result in scored:
            if value := getattr(outcome.row, grouping):
                members[value].append((outcome, result))
        groups[f"by_{grouping}"] = {
            value: _totals(members[value], similar) for value in sorted(members)
        }
    items = [
        {
            **_place(o.row),
            "text": o.row.text,
            "hypothesis": o.hypothesis,
            "cer": s.characters.percent,
            "notices": o.notices,
            **similar.get(o, {}),
        }
        for o, s in scored
    ]
    totals = {"normalisation": normalisation, **_totals(scored, similar)}
    return {**totals, **groups, "failures": failures, "items": items}


def _place(row: Row) -> dict[str, Any]:
    return {"line": row.line, "audio": str(row.audio)}


def _totals(scored: Sequence[tuple[Outcome, Score]], similar: Similarities) -> dict[str, Any]:
    total = sum((result for _, result in scored), Score())
    own = [similar[outcome] for outcome, _ in scored if outcome in similar]
    return {
        "rows": len(scored),
        "cer": total.characters.percent,
        "wer": total.words.percent,
        "characters": asdict(total.characters),
        "words": asdict(total.words),
        "empty": sum(bool(o.row.text) and not o.hypothesis for o, _ in scored),
        "invented": sum(bool(o.hypothesis) and not o.row.text for o, _ in scored),
        **{name: statistics.mean(row[name] for row in own) for name in (own[0] if own else ())},
    }
