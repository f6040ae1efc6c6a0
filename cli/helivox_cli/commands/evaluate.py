"""`helivox evaluate`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from helivox.errors import BadInput
from helivox_cli import options as opt
from helivox_cli import terminal
from helivox_cli.flags import Flags

if TYPE_CHECKING:
    from helivox.condition import Condition
    from helivox.scoring.semantic import SemanticSimilarity

_HEADINGS = "", "rows", "CER %", "WER %", "sub", "del", "ins", "empty", "invented"
_SIMILARITIES = {"cs": "CS", "jaccard": "Jaccard %", "semantic": "meaning %"}


def evaluate(
    manifest: opt.Manifest,
    given: Annotated[Condition, Flags(opt.condition, *opt.GAS, *opt.CORRECTION, *opt.RECOGNITION)],
    recognition: opt.Recognition,
    as_json: Annotated[
        bool, typer.Option("--json", description="Print every figure and hypothesis as JSON.")
    ] = False,
    normalisation: Annotated[
        str, typer.Option(metavar="NAME", description='numbers ("14" equals "fourteen") or paper.')
    ] = "numbers",
    whole_clips: Annotated[
        bool,
        typer.Option(
            "--whole-clips", description="No speech detector and no guards, as in papers."
        ),
    ] = False,
    similarity: Annotated[
        bool, typer.Option("--similarity", description="Add the AMGAN paper's three scores.")
    ] = False,
    heat_map: Annotated[
        Path | None,
        typer.Option(metavar="FILE", description="Draw each row's keywords against the others'."),
    ] = None,
    encoding: opt.Encoding = None,
) -> None:
    """Measure error rates on labelled recordings."""
    from helivox.manifest import read_manifest
    from helivox.scoring.evaluation import condition_for, report, similarities, transcribe_rows
    from helivox.scoring.normalisation import NORMALISATIONS
    from helivox.transcript import Options

    opt.choice("--normalisation", normalisation, NORMALISATIONS)
    rows = read_manifest(manifest, encoding)
    for row in rows:
        try:
            condition_for(row, given).check()
        except BadInput as error:
            raise BadInput(f"{manifest}: line {row.line}: {error}") from None

    meaning = _meaning() if similarity else None
    if heat_map:
        opt.choice("--heat-map", heat_map.suffix.lower(), dict.fromkeys((".png", ".svg", ".pdf")))
    with (
        recognition.transcriber(given, whole_clips) as transcriber,
        terminal.progress() as bar,
    ):
        heard = transcribe_rows(transcriber, rows, given, Options(model=recognition.pinned_model))
        outcomes = list(bar.track(heard, len(rows), description="Scoring"))
    result = report(
        outcomes, normalisation, similarities(outcomes, meaning) if similarity else None
    )
    lines = defaultdict(list)
    for item in result["items"]:
        for notice in item["notices"] if item["text"] else ():
            lines[notice].append(item["line"])
    for notice, (first, *more) in lines.items():
        others = f" and {len(more)} more" if more else ""
        terminal.notice(f"{manifest}: line {first}{others}: {notice}")
    for failure in result["failures"]:
        terminal.failure("{}: line {line}: {audio}: {error}".format(manifest, **failure))
    if as_json:
        terminal.result(json.dumps(result, ensure_ascii=False, indent=2) + "\n")
    else:
        more = [heading for name, heading in _SIMILARITIES.items() if name in result]
        terminal.table([*_HEADINGS, *more], _rows(result))
    if heat_map:
        from helivox.scoring.heat_map import draw_heat_map

        spoken = [one for one in outcomes if one.row.text and not one.failure]
        draw_heat_map({one.row.line: (one.row.text, one.hypothesis) for one in spoken}, heat_map)
    raise typer.Exit(int(bool(result["failures"])))


def _rows(result: dict[str, Any]) -> Iterator[list[str]]:
    from helivox.scoring.evaluation import GROUPINGS

    lines = {"all": result}
    for grouping in GROUPINGS:
        if len(groups := result[f"by_{grouping}"]) > 1:
            lines |= {f"{grouping} {name}": totals for name, totals in groups.items()}
    for name, totals in lines.items():
        rates = ("-" if totals[rate] is None else f"{totals[rate]:.1f}" for rate in ("cer", "wer"))
        edits = (
            totals["characters"][kind] for kind in ("substitutions", "deletions", "insertions")
        )
        cells = totals["rows"], *rates, *edits, totals["empty"], totals["invented"]
        more = (
            f"{totals[key]:.1f}" if key in totals else "-" for key in _SIMILARITIES if key in result
        )
        yield [name, *map(str, cells), *more]


def _meaning() -> SemanticSimilarity | None:
    from helivox.scoring.semantic import SemanticSimilarity

    try:
        return SemanticSimilarity()
    except BadInput as error:
        terminal.notice(f"The similarity of meaning is left out: {error}.")
        return None
