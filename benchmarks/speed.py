"""Seconds to transcribe through each interface, beside the paper's faster-whisper path."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.common import arguments, dev_rows, helivox, print_header, print_row, seconds, stack
from helivox.acoustics.physspeed import PAPER_SPEED
from helivox.audio.decoding import estimate_duration
from helivox.client import Client
from helivox.condition import Condition
from helivox.pipeline import Pipeline
from helivox.recognition.checkpoints import converted_model
from helivox.recognition.local import LocalRecogniser
from helivox.transcript import Transcriber, transcribe_all

OUR_SETTINGS = ("CT2_CPU_ALLOCATOR_CACHE_MB", "OPENBLAS_NUM_THREADS")


def paper_path(model: str, files: list[Path], language: str) -> float:
    script = Path(__file__).with_name("paper_path.py")
    words = [sys.executable, script, converted_model(model), str(PAPER_SPEED), language, *files]
    env = {name: value for name, value in os.environ.items() if name not in OUR_SETTINGS}
    return float(subprocess.check_output(words, env=env))


def transcribe(transcriber: Transcriber, files: list[Path], language: str) -> None:
    condition = Condition(100, 21, language=language)
    for events in transcribe_all(transcriber, [(file, condition) for file in files]):
        list(events)


def main() -> None:
    args = arguments(__doc__).parse_args()
    english, mandarin = (dev_rows(args.corpus, language, "paper") for language in ("en", "zh"))
    inputs = {
        "one word": ([next(row.audio for row in english if row.kind == "word")], "en", 5),
        f"{len(english)} English clips": ([row.audio for row in english], "en", 1),
        f"{len(mandarin)} Mandarin clips": ([row.audio for row in mandarin], "zh", 1),
    }
    print(f"`helivox --help`: {seconds(partial(helivox, '--help'), runs=5):.2f} s")
    print_header(
        *("input", "audio", "paper's path", "Python", "times as fast"),
        *("gRPC client", "command", "command with --server"),
    )
    with (
        stack(args.model) as server,
        Client(server) as client,
        LocalRecogniser.load(args.model) as recogniser,
    ):
        pipeline = Pipeline(recogniser)
        for transcriber in pipeline, client:
            transcribe(transcriber, [row.audio for row in english[:4]], "en")
        for name, (files, language, runs) in inputs.items():
            flags = "--depth", 100, "--o2", 21, "--language", language, "--model", args.model
            ways = (
                partial(transcribe, pipeline, files, language),
                partial(transcribe, client, files, language),
                partial(helivox, "transcribe", *files, *flags),
                partial(helivox, "transcribe", *files, *flags, "--server", server),
            )
            paper = paper_path(args.model, files * runs, language) / runs
            python, *others = (seconds(way, runs) for way in ways)
            figures = sum(map(estimate_duration, files)), paper, python, paper / python, *others
            print_row(name, *(f"{figure:.2f}" for figure in figures))


if __name__ == "__main__":
    main()
