"""Seconds to transcribe through each interface, beside the paper's faster-whisper path.

Helivox gets no settings. The paper's path is told the language, which spares it the detection.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.common import (
    arguments,
    dev_rows,
    helivox,
    join,
    print_header,
    print_row,
    seconds,
    stack,
)
from helivox.acoustics.corrections.physspeed import Schedule
from helivox.audio.decoding import estimate_duration
from helivox.client import Client
from helivox.condition import Condition
from helivox.manifest import Row
from helivox.pipeline import Pipeline
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.whisper.converted import converted_model
from helivox.scoring.error_rates import Errors, score
from helivox.transcript import Segment, Transcriber, transcribe_all

OUR_SETTINGS = ("CT2_CPU_ALLOCATOR_CACHE_MB", "OPENBLAS_NUM_THREADS")
LONG_S, PAUSE_S = 30 * 60, 1.0


def run_paper_path(model: str, *words: str) -> tuple[list[str], list[float]]:
    script = sys.executable, Path(__file__).with_name("paper_path.py"), converted_model(model)
    env = {name: value for name, value in os.environ.items() if name not in OUR_SETTINGS}
    return json.loads(subprocess.check_output([*script, *words], env=env))


def paper_path(model: str, rows: list[Row], way: str) -> tuple[list[str], float]:
    # The long recording gets the factor that does best on its clips, and not a sentence's 1.5.
    speeds = [
        1.8 if way == "batched" else Schedule().speed(estimate_duration(r.audio)) for r in rows
    ]
    jobs = [f"{row.audio}={speed}" for row, speed in zip(rows, speeds, strict=True)]
    texts, taken = run_paper_path(model, rows[0].language, way, *jobs)
    return texts, sum(taken)


def transcribe(transcriber: Transcriber, rows: list[Row], at_once: bool, texts: list[str]) -> None:
    recordings = [(row.audio, Condition()) for row in rows]
    runs = (
        transcribe_all(transcriber, recordings)
        if at_once
        else itertools.starmap(transcriber.transcribe, recordings)
    )
    texts[:] = (" ".join(e.text for e in run if isinstance(e, Segment)) for run in runs)


def cer(rows: list[Row], texts: list[str]) -> float:
    pairs = zip(rows, texts, strict=True)
    return sum((score(row.text, text, "paper").characters for row, text in pairs), Errors()).percent


def long_recording(rows: list[Row], path: Path) -> Row:
    """The clips over and over."""
    ends = itertools.accumulate(estimate_duration(r.audio) + PAUSE_S for r in itertools.cycle(rows))
    count = sum(1 for _ in itertools.takewhile(lambda end: end < LONG_S, ends))
    join(parts := list(itertools.islice(itertools.cycle(rows), count)), PAUSE_S, path)
    return Row(0, path, " ".join(row.text for row in parts), language=rows[0].language)


def compare(name: str, rows: list[Row], way: str, ours: dict[str, partial], model: str) -> None:
    texts, paper = paper_path(model, rows, way)
    print_header(
        f"{name}, {sum(estimate_duration(row.audio) for row in rows):.0f} s",
        "seconds",
        "times as fast",
        "CER",
    )
    print_row(f"the paper's path, {way}", f"{paper:.2f}", "", cer(rows, texts))
    for label, work in ours.items():
        taken = seconds(partial(work, rows, texts=(texts := [])))
        print_row(label, f"{taken:.2f}", paper / taken, cer(rows, texts) if texts else "")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--inputs", nargs="+", default=["words", "clips", "long"])
    args = parser.parse_args()
    english = dev_rows(args.corpus, "en", "paper")
    print(f"`helivox --help`: {seconds(partial(helivox, '--help'), runs=5):.2f} s")

    def command(*flags: str, rows: list[Row]) -> None:
        helivox("transcribe", *(row.audio for row in rows), "--model", args.model, *flags)

    with (
        stack(args.model) as server,
        Client(server) as client,
        LocalRecogniser.load(args.model) as recogniser,
        tempfile.TemporaryDirectory() as folder,
    ):
        interfaces = {"Python": Pipeline(recogniser), "gRPC client": client}
        for transcriber in interfaces.values():
            transcribe(transcriber, english[:8], True, [])
        together = {
            name: partial(transcribe, one, at_once=True) for name, one in interfaces.items()
        }
        singly = {
            f"{name}, one at a time": partial(work, at_once=False)
            for name, work in together.items()
        }
        commands = {
            "command": lambda rows, texts: command(rows=rows),
            "command with --server": lambda rows, texts: command("--server", server, rows=rows),
        }
        if "words" in args.inputs:
            words = [row for row in english if row.kind == "word"]
            compare("one word", words[:1], "plain", commands, args.model)
            compare(f"{len(words)} words", words, "plain", together | singly, args.model)
        if "clips" in args.inputs:
            compare(
                f"{len(english)} clips", english, "plain", together | singly | commands, args.model
            )
        if "long" in args.inputs:
            long = long_recording(english, Path(folder, "long.flac"))
            compare("one recording", [long], "batched", together, args.model)


if __name__ == "__main__":
    main()
