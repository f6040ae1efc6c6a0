"""CER when two voices take turns on one channel, against the same clips one by one. Simulated."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import arguments, dev_rows, errors, join, print_header, print_row, unlabelled
from helivox.condition import Condition
from helivox.manifest import Row
from helivox.pipeline import Pipeline
from helivox.recognition.local import LocalRecogniser
from helivox.scoring.error_rates import Errors, score
from helivox.transcript import Segment
from helivox_trainer.data.scoring import cer

PAIRS = (("en", "deep"), ("en", "air")), (("en", "deep"), ("zh", "deep"))
PAUSES = 1.0, 0.0
TURNS = 40


def in_turns(pipeline: Pipeline, rows: list[Row], pause: float) -> list[Errors]:
    """Each word counts for the clip in which it lies."""
    with tempfile.TemporaryDirectory() as folder:
        ends = join(rows, pause, path := Path(folder, "turns.wav"))
        events = list(pipeline.transcribe(path, Condition()))
    texts = [""] * len(rows)
    for word in (word for event in events if isinstance(event, Segment) for word in event.words):
        texts[np.searchsorted(ends, (word.start + word.end) / 2)] += f" {word.text}"
    return [score(r.text, text, "paper").characters for r, text in zip(rows, texts, strict=True)]


def main() -> None:
    args = arguments(__doc__).parse_args()
    print_header("voice", "beside", "one by one", *(f"{pause:g} s between" for pause in PAUSES))
    with LocalRecogniser.load(args.model) as recogniser:
        pipeline = Pipeline(recogniser)
        for pair in PAIRS:
            first, second = (unlabelled(dev_rows(args.corpus, *voice))[:TURNS] for voice in pair)
            rows = [row for turn in zip(first, reversed(second), strict=True) for row in turn]
            ways = (
                errors(pipeline, rows, Condition()),
                *(in_turns(pipeline, rows, p) for p in PAUSES),
            )
            for side, (voice, other) in enumerate((pair, pair[::-1])):
                print_row(" ".join(voice), " ".join(other), *(cer(way[side::2]) for way in ways))


if __name__ == "__main__":
    main()
