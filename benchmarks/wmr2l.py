"""Learning a new line from unlabelled speech: WMR²L and its variants, on unheard speakers."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
from scipy import signal

from benchmarks.common import RATE, arguments, dev_rows, helivox, print_header, print_row
from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation import dives
from helivox.audio.encoding import write_audio
from helivox.audio.samples import Samples
from helivox.condition import Condition
from helivox.corpus.folders import manifest_text
from helivox.manifest import Row, read_manifest
from helivox.pipeline import Pipeline
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.starters import STARTER
from helivox.registry import Registry
from helivox.scoring.error_rates import Errors, difference_interval, score
from helivox_trainer.data.corpora import speech_in
from helivox_trainer.data.scoring import cer, texts_of

VARIANTS = {
    "Self-training": ["--variant", "self-training"],
    "Strong masking": ["--variant", "strong-masking"],
    "WMR²L": [],
}
DEPTH_M, O2_PCT = 200, 2
_TAKES = 2
_ECHOES = (0.031, 0.5), (0.067, -0.4), (0.11, 0.3)
_WHINE_HZ, _WHINE_DB = 470.0, -5


def through_the_line(sound: Samples, random: np.random.Generator) -> Samples:
    """A line that echoes, with a thruster's whine on it. The starter has heard neither."""
    taps = np.zeros(round(_ECHOES[-1][0] * RATE) + 1)
    for delay, gain in (0, 1), *_ECHOES:
        taps[round(delay * RATE)] = gain
    sound = signal.fftconvolve(np.pad(sound, RATE // 4), taps)
    time = np.arange(len(sound)) / RATE
    phase = (
        2
        * np.pi
        * _WHINE_HZ
        * (time + 0.01 * np.sin(time * random.uniform(3, 9) + 6 * random.random()))
    )
    whine = sum(np.sin(n * phase + 6 * random.random()) / n**0.5 for n in range(1, 16))
    sound += whine / whine.std() * sound.std() * 10 ** (_WHINE_DB / 20)
    return (0.5 * sound / np.abs(sound).max()).astype(np.float32)


def record(rows: list[Row], folder: Path, labelled: bool) -> Path:
    """Rows in air are first made into heliox. Gives the manifest."""
    folder.mkdir(parents=True)
    made = []
    for index, row in enumerate(rows):
        random, shift = np.random.default_rng([labelled, index]), Shift.at(DEPTH_M, O2_PCT)
        if row.text and row.domain == "air":
            sound = dives.in_helium(speech_in(row.audio), shift, random, "vocoder")
            sound = dives.comms.Helmet().apply(sound, RATE)
            sound += (
                sound.std()
                * 10 ** (-random.uniform(22, 32) / 20)
                * dives.hiss(len(sound), RATE, random)
            )
        else:
            sound = speech_in(row.audio, RATE)
        write_audio(
            path := folder / f"{index}.flac", [through_the_line(sound, random)[None]], RATE, 1
        )
        made.append(
            Row(0, path, row.text * labelled, language="en", depth_m=DEPTH_M, o2_pct=O2_PCT)
        )
    (manifest := folder / "manifest.csv").write_text(manifest_text(made, folder))
    return manifest


def unlabelled_rows(corpus: Path) -> list[Row]:
    """Short utterances in English. The settings were chosen on the speakers that are left out."""
    rows, random = read_manifest(corpus / "train" / "en.csv"), np.random.default_rng(0)
    left_out = set(random.choice(sorted({str(row.speaker) for row in rows}), 25, replace=False))
    shuffled = (rows[index] for index in random.permutation(len(rows)))
    return [row for row in shuffled if len(row.text) < 110 and row.speaker not in left_out][:600]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--data-dir", type=Path, help="to keep the jobs, and to resume")
    parser.add_argument("--adapters", nargs="+", help="NAME=VERSION there, in place of training")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.data_dir or Path(scratch)
        os.environ["HELIVOX_DATA_DIR"], versions = str(folder), {"The starter": STARTER}
        versions |= dict(pair.split("=") for pair in args.adapters or ())
        if not args.adapters:
            manifest = record(unlabelled_rows(args.corpus), Path(scratch, "dives"), labelled=False)
            for name, flags in VARIANTS.items():
                job = "--recipe", "wmr2l", "--model", args.model, "--local", "--json", *flags
                versions[name] = json.loads(helivox("train", manifest, *job))["adapter"]

        spoken = dev_rows(args.corpus, "en", "air")  # to be made into the same condition
        rows = spoken * _TAKES + read_manifest(args.corpus / "dev" / "nonspeech.csv")
        rows = read_manifest(record(rows, Path(scratch, "test"), labelled=True))
        registry, scores, invented = Registry(folder / "store"), {}, {}
        with LocalRecogniser.load(args.model, adapters=registry.lora) as recogniser:
            for name, version in versions.items():
                texts = texts_of(Pipeline(recogniser, registry), rows, Condition(adapter=version))
                heard = list(zip(rows, texts, strict=True))
                takes = [score(row.text, text).characters for row, text in heard if row.text]
                scores[name] = [
                    sum(takes[at :: len(spoken)], Errors()) for at in range(len(spoken))
                ]
                invented[name] = sum(bool(text) for row, text in heard if not row.text)

    def gain(over: str, name: str) -> str:
        if over == name:
            return ""
        low, high = difference_interval(scores[over], scores[name])
        return f"{1 - cer(scores[name]) / cer(scores[over]):.0%} ({low:.1f} to {high:.1f})"

    print_header("", "CER", "Lower than the starter's by", "Than self-training's by", "Invented")
    for name in versions:
        against = gain("Self-training", name) if name != "The starter" else ""
        print_row(name, cer(scores[name]), gain("The starter", name), against, invented[name])


if __name__ == "__main__":
    main()
