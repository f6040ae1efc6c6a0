"""CER, empty answers and invented words with no settings at all, on simulated heliox."""

import csv
import statistics
from copy import replace
from pathlib import Path

from benchmarks.common import (
    CONDITIONS,
    LANGUAGES,
    arguments,
    dev_rows,
    errors,
    print_header,
    print_row,
    unlabelled,
)
from helivox.condition import NO_ADAPTER, Condition
from helivox.manifest import read_manifest
from helivox.pipeline import Pipeline
from helivox.recognition.local import LocalRecogniser
from helivox.scoring.error_rates import Errors, difference_interval, score
from helivox.scoring.evaluation import report, transcribe_rows
from helivox.transcript import Segment
from helivox_trainer.data.scoring import cer


def speech(pipeline: Pipeline, corpus: Path, language: str) -> dict[str, list[Errors]]:
    print_header(language, "CER", "one-word commands", "empty", "written as sentences", "items")
    found = {}
    for name in ("air", *CONDITIONS):
        rows = unlabelled(dev_rows(corpus, language, name))
        outcomes = list(transcribe_rows(pipeline, rows, Condition()))
        found[name] = [score(o.row.text, o.hypothesis, "paper").characters for o in outcomes]
        result, texts = report(outcomes, "paper"), [o.hypothesis for o in outcomes if o.hypothesis]
        commands = result["by_kind"].get("word", {}).get("cer", "")
        written = sum(not text[0].islower() and text[-1] in ".?!。？" for text in texts)
        print_row(name, result["cer"], commands, result["empty"], written, result["rows"])
    print_row("heliox", f"{statistics.mean(cer(found[name]) for name in CONDITIONS):.2f}")
    return found


def comparisons(
    pipeline: Pipeline, corpus: Path, language: str, plain: dict[str, list[Errors]]
) -> None:
    def compare(label: str, names: tuple[str, ...], given: Condition) -> None:
        rows = [row for name in names for row in dev_rows(corpus, language, name)]
        before = [row for name in names for row in plain[name]]
        other = errors(pipeline, [replace(row, language=None) for row in rows], given)
        low, high = difference_interval(other, before)
        print_row(label, f"{cer(other):.2f}", f"{cer(before):.2f}", f"{low:.1f} to {high:.1f}")

    print_header(language, "CER", "with no settings", "difference, 95% interval")
    compare("air, stock model", ("air",), Condition(adapter=NO_ADAPTER))
    compare("heliox, true depth and gas", CONDITIONS, Condition())


def non_speech(pipeline: Pipeline, corpus: Path) -> None:
    rows = unlabelled(read_manifest(corpus / "dev" / "nonspeech.csv"))
    print_header("non-speech, with depth", "clips with words", "clips")
    for depth_m in None, 0, 200:
        result = report(transcribe_rows(pipeline, rows, Condition(depth_m)))
        print_row(depth_m, result["invented"], result["rows"])


def watch(pipeline: Pipeline, corpus: Path) -> None:
    events = pipeline.transcribe(corpus / "dive" / "watch.flac", Condition())
    segments = [event for event in events if isinstance(event, Segment)]
    with (corpus / "dive" / "watch.csv").open(encoding="utf-8") as file:
        lines = list(csv.DictReader(file))
    found, total, matched = 0, Errors(), set()
    for line in lines:
        own = [
            segment
            for segment in segments
            if segment.channel == int(line["channel"])
            and float(line["start_s"]) < (segment.start + segment.end) / 2 < float(line["end_s"])
        ]
        errors = score(line["text"], " ".join(segment.text for segment in own)).characters
        found += errors.total < errors.length / 4
        total += errors
        matched.update(own)
    print_header("watch.flac: lines", "right channel and time", "other segments", "CER")
    print_row(len(lines), found, len(set(segments) - matched), total.percent)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--quick", action="store_true", help="without the comparisons")
    args = parser.parse_args()
    with LocalRecogniser.load(args.model) as recogniser:
        pipeline = Pipeline(recogniser)
        non_speech(pipeline, args.corpus)
        watch(pipeline, args.corpus)
        for language in LANGUAGES:
            plain = speech(pipeline, args.corpus, language)
            if not args.quick:
                comparisons(pipeline, args.corpus, language, plain)


if __name__ == "__main__":
    main()
