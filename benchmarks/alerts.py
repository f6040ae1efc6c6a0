"""The share of emergency phrases that raise an alert, and false alerts in ordinary speech.

Piper is GPL, so install piper-tts in an environment of its own.
"""

import itertools
import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks.common import RATE, arguments, print_header, print_row
from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation import dives
from helivox.acoustics.simulation.streaming import simulator
from helivox.acoustics.tracking import Prior
from helivox.asking import Asker, segment_of
from helivox.audio.samples import SPEECH_RATE, Samples, silence
from helivox.condition import Condition
from helivox.cutting import Cutter, Utterance
from helivox.manifest import read_manifest
from helivox.recognition.contract import Priority, Recogniser
from helivox.recognition.local import LocalRecogniser
from helivox.routing import Router
from helivox_frontend.live.spotting import DEFAULT_PHRASES, spot
from helivox_trainer.corpora import speech_in

VOICE = "en/en_GB/cori/high/en_GB-cori-high.onnx"
DEPTHS_M = 40, 100, 200, 300
HERE = Path(__file__).parent
EMERGENCIES = [line.split("|") for line in (HERE / "emergencies.txt").read_text().splitlines()]
DIVING = (HERE.parent / "scripts" / "diving_phrases.txt").read_text().splitlines()
ROUTINE = DIVING[DIVING.index("Take up my slack.") :]
GUESS_EVERY_S = 2


def heard(recogniser: Recogniser, audio: Samples, rate: int) -> list[list[str]]:
    """For each utterance on a new channel with no settings: its interims, then its final."""
    cutter, router = Cutter(rate, {1: Prior()}, True), Router(Condition(), None, recogniser.model)
    asker, guesses, utterances = Asker(recogniser.submit, lambda: None), [], []

    def blocks() -> Iterator[Samples]:
        for start in range(0, len(audio), step := rate // 2):
            yield audio[None, start : start + step]
            if start // step % (2 * GUESS_EVERY_S) == 2 and (so_far := cutter.unfinished(1)):
                asked = asker.ask("", so_far, router, Priority.BULK)
                guesses.append(segment_of(asked, asked.answer.result()).text)

    for cut in cutter.cut(blocks()):
        if isinstance(cut, Utterance):
            final = asker.settle(asker.ask("", cut, router, Priority.BULK))
            utterances.append([*guesses, final.text if final else ""])
            guesses.clear()
    return utterances


def spoken(piper: str, lines: list[str]) -> list[Samples]:
    model, _ = (hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json"))
    with tempfile.TemporaryDirectory() as folder:
        command = [piper, "-m", model, "-d", folder]
        subprocess.run(command, input="\n".join(lines), text=True, check=True, capture_output=True)
        files = sorted(Path(folder).iterdir(), key=lambda file: int(file.stem))
        return [np.pad(speech_in(file, SPEECH_RATE), SPEECH_RATE // 2) for file in files]


def on_dives(recogniser: Recogniser, clips: list[Samples], depths: list[int]) -> Iterator[list]:
    random = np.random.default_rng(5)
    for clip, depth in zip(clips, depths, strict=False):
        shift = Shift.at(depth)
        dive = dives.recorded(dives.in_helium(clip, shift, random), shift, random)
        yield list(itertools.chain(*heard(recogniser, dive.samples, dive.rate)))


def listen(corpus: Path, piper: str, recogniser: Recogniser) -> dict:
    calls = [clip for clip in spoken(piper, [text for _, text in EMERGENCIES]) for _ in range(8)]
    texts = {
        "emergencies": list(on_dives(recogniser, calls, DEPTHS_M * len(calls))),
        "routine": list(on_dives(recogniser, spoken(piper, ROUTINE), DEPTHS_M * len(ROUTINE))),
        "ordinary": [],
        "hours": 0,
    }
    rows = sorted(read_manifest(corpus / "train" / "en.csv"), key=lambda row: row.speaker)
    rows = [row for row in rows if row.text != "help"]  # AN4's command, which is a call
    speakers = itertools.groupby(rows, lambda row: row.speaker)
    for (_, own), depth in zip(speakers, itertools.cycle(DEPTHS_M)):
        clips = [speech_in(row.audio, SPEECH_RATE) for row in own]
        texts["hours"] += sum(map(len, clips)) / SPEECH_RATE / 3600
        air = np.concatenate([np.append(clip, silence(SPEECH_RATE)) for clip in clips])
        texts["ordinary"] += heard(
            recogniser, simulator(SPEECH_RATE, Shift.at(depth)).apply(air), RATE
        )
    return texts


def alerts(texts: list[str]) -> set[str]:
    return {phrase.text for text in texts for phrase in spot(text, DEFAULT_PHRASES)}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("piper", help="the path of the piper command")
    parser.add_argument("texts", type=Path, help="keeps what was heard, and is reused if it exists")
    args = parser.parse_args()
    if not args.texts.exists():
        with LocalRecogniser.load(args.model) as recogniser:
            args.texts.write_text(json.dumps(listen(args.corpus, args.piper, recogniser)))
    texts = json.loads(args.texts.read_text())

    caught: Counter[str] = Counter()
    tries = len(texts["emergencies"]) // len(EMERGENCIES)
    for index, own in enumerate(texts["emergencies"]):
        phrase, said = EMERGENCIES[index // tries]
        if any(set(phrase.split()) & set(alert.split()) for alert in alerts(own)):
            caught[phrase] += 1
        else:
            print(f"missed: {said} as {own}")
    false = {name: [own for own in texts[name] if alerts(own)] for name in ("routine", "ordinary")}
    for own in itertools.chain(*false.values()):
        print(f"false: {alerts(own)} in {own}")
    print_header("Calls", "Caught, %", "Routine calls", "False", "Ordinary hours", "False an hour")
    print_row(
        len(texts["emergencies"]),
        100 * caught.total() / len(texts["emergencies"]),
        len(texts["routine"]),
        len(false["routine"]),
        texts["hours"],
        f"{len(false['ordinary']) / texts['hours']:.2f}",
    )


if __name__ == "__main__":
    main()
