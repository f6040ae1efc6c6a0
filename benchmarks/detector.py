"""What the speech detector makes of a channel with nobody speaking, and what that costs."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import RATE, arguments, print_header, print_row
from helivox.acoustics.shift_tracking import Prior
from helivox.audio.decoding import RawFormat
from helivox.audio.samples import Samples
from helivox.condition import Condition
from helivox.manifest import read_manifest
from helivox.pipeline import Pipeline
from helivox.pipeline.channel import ChannelPipeline
from helivox.recognition.checkpoints import DEFAULT_MODEL
from helivox.recognition.local import LocalRecogniser
from helivox.transcript import Options, Segment
from helivox_trainer.data.corpora import speech_in

PIECES = {"live": 0.096, "in a file": 2.0}
"""The seconds that a channel's pipeline is given at a time."""


def noises(corpus: Path, start: str = "") -> Samples:
    rows = read_manifest(corpus / "dev" / "nonspeech.csv")
    return np.concatenate(
        [speech_in(r.audio, RATE) for r in rows if r.audio.name.startswith(start)]
    )


def at_work(minutes: int, tool: str) -> Samples:
    """Ten seconds each of other valves, bubbles and tools, from seeds that no training used."""
    from helivox.acoustics.simulation import comms, noises, worksite

    def stretch(random: np.random.Generator, length: int = 10 * RATE) -> Samples:
        sound = worksite.breathing(length, random)[0] + 0.05 * noises.hiss(length, RATE, random)
        sound += random.uniform(0.1, 1) * getattr(worksite, tool)(length, random)
        return 0.03 * comms.Helmet.at_random(random).apply(sound, RATE)

    return np.concatenate([stretch(np.random.default_rng([1, n])) for n in range(6 * minutes)])


def cost_ms(audio: Samples, piece_s: float) -> float:
    """Of CPU time for each second, as the least of five runs."""

    def run() -> float:
        pipeline, began = ChannelPipeline(RATE, Prior(), interims=True), time.process_time()
        for piece in pieces:
            pipeline.push(piece)
        return time.process_time() - began

    pieces = np.split(audio, range(size := round(piece_s * RATE), len(audio), size))
    return 1000 * min(run() for _ in range(5)) * RATE / len(audio)


def costs(corpus: Path) -> None:
    hiss = 0.001 * np.random.default_rng(0).standard_normal(120 * RATE, np.float32)
    print_header("CPU ms a second", *PIECES)
    for name, audio in ("hiss", hiss), ("breathing", noises(corpus, "helmet")):
        print_row(name, *(f"{cost_ms(audio, piece_s):.2f}" for piece_s in PIECES.values()))


def false_speech(model: str, sounds: dict[str, Callable[[], Samples]]) -> None:
    print_header("", "minutes", "captions", "not understood")
    with LocalRecogniser.load(model) as recogniser:
        for name, make in sounds.items():
            audio, options = make().astype(np.float32), Options(raw=RawFormat("f32le", RATE))
            events = Pipeline(recogniser).transcribe(audio.tobytes(), Condition(), options)
            texts = [event.text for event in events if isinstance(event, Segment)]
            print_row(name, len(audio) / RATE / 60, len(texts) - texts.count(""), texts.count(""))


def cries(count: int = 150) -> None:
    """On training's hard lines and on plain ones, from seeds that no training used."""
    from helivox.acoustics.simulation import dives, effort, scenes
    from tests.support import utterances

    def is_kept(number: int, is_hard: bool) -> bool:
        random, kind = np.random.default_rng([2, number]), list(effort.CRIES)[number % 3]
        shift = dives.random_shift(random)
        sound = np.pad(scenes.cry(kind, random.uniform(0.7, 4), shift, random), RATE)
        crying = np.pad(np.ones(len(sound) - 2 * RATE, bool), RATE)
        dive = dives.recorded(sound, shift, random)
        if is_hard:
            dive = scenes.on_a_working_line(sound, crying, shift, random).recording
        return any(one.span.certain for one in utterances(dive.samples, rate=dive.rate))

    print_header("cries", "logged", "of")
    for name, is_hard in ("plain line", False), ("working line", True):
        print_row(name, sum(is_kept(number, is_hard) for number in range(count)), count)


def main() -> None:
    parser = arguments(__doc__)
    parser.set_defaults(model=DEFAULT_MODEL)
    parser.add_argument("--costs", action="store_true", help="only those; an older Helivox can too")
    args = parser.parse_args()
    costs(args.corpus)
    if not args.costs:
        sounds = {tool: partial(at_work, 10, tool) for tool in ("hammering", "grinding")}
        sounds["dev"] = partial(noises, args.corpus)
        false_speech(args.model, sounds)
        cries()


if __name__ == "__main__":
    main()
