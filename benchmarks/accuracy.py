"""CER, empty answers and invented words with default settings, on simulated heliox.

The detector and the guards are on. Depth, gas and language come from the manifests.
"""

import csv
from pathlib import Path

from benchmarks.common import CONDITIONS, LANGUAGES, arguments, dev_rows, print_header, print_row
from helivox.condition import Condition
from helivox.evaluation import report, transcribe_rows
from helivox.manifest import read_manifest
from helivox.pipeline import Pipeline
from helivox.recognition.local import LocalRecogniser
from helivox.scoring.error_rates import Errors, score
from helivox.transcript import Segment


def speech(pipeline: Pipeline, corpus: Path, language_given: str | None) -> None:
    print_header("language", "condition", "CER", "CER of one-word commands", "empty", "items")
    for language in LANGUAGES:
        for name in ("air", *CONDITIONS):
            rows = dev_rows(corpus, language, name)
            outcomes = transcribe_rows(pipeline, rows, Condition(language=language_given))
            result = report(outcomes, "paper")
            commands = result["by_kind"].get("word", {}).get("cer", "")
            print_row(language, name, result["cer"], commands, result["empty"], result["rows"])


def non_speech(pipeline: Pipeline, corpus: Path, language_given: str | None) -> None:
    rows = read_manifest(corpus / "dev" / "nonspeech.csv")
    print_header("non-speech, corrected for", "clips with words", "clips")
    for depth_m, o2_pct in (0, None), (100, 21), (200, 2), (300, 1.3):
        condition = Condition(depth_m, o2_pct, language=language_given)
        result = report(transcribe_rows(pipeline, rows, condition))
        print_row(f"{depth_m} m", result["invented"], result["rows"])


def watch(pipeline: Pipeline, corpus: Path) -> None:
    events = pipeline.transcribe(corpus / "dive" / "watch.flac", Condition(200, air_channels=(2,)))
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
    parser.add_argument("--language", help="auto, to ignore the manifests' language")
    args = parser.parse_args()
    with LocalRecogniser.load(args.model) as recogniser:
        pipeline = Pipeline(recogniser)
        non_speech(pipeline, args.corpus, args.language)
        watch(pipeline, args.corpus)
        speech(pipeline, args.corpus, args.language)


if __name__ == "__main__":
    main()
