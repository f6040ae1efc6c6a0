"""How well the shift is measured with no depth given, on simulated heliox."""

import itertools
import statistics
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.common import (
    CONDITIONS,
    LANGUAGES,
    RATE,
    arguments,
    dev_rows,
    print_header,
    print_row,
)
from helivox.acoustics.corrections.envelope import monitor
from helivox.acoustics.gas import Shift
from helivox.acoustics.shift_tracking import Prior
from helivox.audio.samples import Samples, silence
from helivox.condition import Condition
from helivox.pipeline.events import Utterance
from helivox.pipeline.recording import RecordingPipeline
from helivox.scoring.evaluation import condition_for
from helivox_trainer.data.corpora import speech_in

ENOUGH_S, WITHIN = 10, 0.15


def utterances(clips: Iterable[Samples]) -> list[Utterance]:
    """Of a new channel that carries these clips."""
    blocks = (np.append(clip, silence(RATE))[None] for clip in clips)
    return [
        cut
        for cut in RecordingPipeline(RATE, {1: Prior()}).run(blocks)
        if isinstance(cut, Utterance)
    ]


def after_enough(clips: list[Samples]) -> list[float]:
    """The shift once a channel has carried ENOUGH_S of them, for each stretch that long."""
    shifts, stretch = [], []
    for clip in clips:
        stretch.append(clip)
        if sum(map(len, stretch)) >= ENOUGH_S * RATE:
            heard = utterances(stretch)
            shifts.append(heard[-1].shift.factor if heard else 1.0)
            stretch = []
    return shifts


def print_unchanged(label: str, clips: Iterable[Samples]) -> None:
    kept = [all(one.shift.is_air for one in utterances([clip])) for clip in clips]
    print_row(label, len(kept), 100 * statistics.mean(kept) * 1.0)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--wideband", type=Path, help="a folder of wideband speech in air")
    args = parser.parse_args()
    print_header("", "stretches", "% within 15%", "median of measured / stated", "% of lone clips")
    corrected = []
    for language, name in itertools.product(LANGUAGES, CONDITIONS):
        rows = sorted(dev_rows(args.corpus, language, name), key=lambda row: row.speaker)
        stated: Shift = condition_for(rows[0], Condition()).gas_shift()
        clips = {row: speech_in(row.audio, RATE) for row in rows}
        voices = (list(own) for _, own in itertools.groupby(rows, lambda row: row.speaker))
        settled = [shift for own in voices for shift in after_enough([clips[row] for row in own])]
        lone = [heard.shift.factor for clip in clips.values() for heard in utterances([clip])]
        right = [
            100 * np.mean(np.abs(np.array(s) / stated.factor - 1) <= WITHIN)
            for s in (settled, lone)
        ]
        ratio = f"{statistics.median(settled) / stated.factor:.2f}"
        print_row(f"{language} {name}", len(settled), right[0], ratio, right[1])
        corrected += [monitor(RATE, stated).apply(clip) for clip in clips.values()]

    print_header("each clip on a new channel", "clips", "% unchanged")
    air = (row.audio for language in LANGUAGES for row in dev_rows(args.corpus, language, "air"))
    print_unchanged("air", (speech_in(file, RATE) for file in air))
    print_unchanged("already corrected", corrected)
    for folder in filter(None, [args.corpus / "train" / "wideband", args.wideband]):
        print_unchanged(str(folder), (speech_in(file, RATE) for file in sorted(folder.iterdir())))


if __name__ == "__main__":
    main()
