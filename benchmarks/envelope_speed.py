"""How many times faster than real time `envelope` runs on one core, at 48 kHz."""

import os
from functools import partial

from benchmarks.common import arguments, print_header, print_row, seconds
from helivox.acoustics.corrections.envelope import EnvelopeCorrector
from helivox.acoustics.gas import Shift
from helivox.audio.decoding import read_audio
from helivox.audio.samples import Samples, resample

RATE = 48_000


def correct(samples: Samples, shift: Shift, block: int) -> None:
    corrector = EnvelopeCorrector(RATE, shift)
    for start in range(0, len(samples), block):
        corrector.push(samples[start : start + block])


def main() -> None:
    audio, rate = read_audio(arguments(__doc__).parse_args().corpus / "dive" / "watch.flac")
    diver = resample(audio[0], rate, RATE)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    blocks = {"a file (2 s blocks)": 2 * RATE, "live (50 ms blocks)": RATE // 20}
    print_header("corrected for", *blocks)
    for depth_m in 10, 200:
        times = (
            seconds(partial(correct, diver, Shift.at(depth_m), block), runs=5)
            for block in blocks.values()
        )
        print_row(f"{depth_m} m", *(round(len(diver) / RATE / time) for time in times))


if __name__ == "__main__":
    main()
