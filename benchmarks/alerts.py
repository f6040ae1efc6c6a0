"""The share of emergency phrases that raise an alert, and false alerts in ordinary speech.

Piper is GPL, so install piper-tts in an environment of its own.
"""

import itertools
import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks.common import RATE, arguments, print_header, print_row
from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation import dives
from helivox.acoustics.simulation.streaming import simulator
from helivox.acoustics.tracking import Prior
from helivox.audio.decoding import estimate_duration
from helivox.audio.samples import SPEECH_RATE, Samples, silence
from helivox.condition import Condition
from helivox.manifest import Row, read_manifest
from helivox.pipeline.decoder import Asker, segment_of
from helivox.pipeline.routing import Router
from helivox.pipeline.segmentation import Cutter, Utterance
from helivox.recognition.checkpoints import DEFAULT_MODEL
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.types import Priority, Recogniser
from helivox_frontend.alerts.second_pass import calls_in, is_worth_it, second_look
from helivox_frontend.alerts.spotting import DEFAULT_PHRASES, spot
from helivox_trainer.data.corpora import speech_in

VOICE = "en/en_GB/cori/high/en_GB-cori-high.onnx"
DEPTHS_M = 40, 100, 200, 300
HERE = Path(__file__).parent
EMERGENCIES = [line.split("|") for line in (HERE / "emergencies.txt").read_text().splitlines()]
DIVING = (HERE.parent / "scripts" / "diving_phrases.txt").read_text().splitlines()
ROUTINE = DIVING[DIVING.index("Take up my slack.") :]
GUESS_EVERY_S = 2


def heard(recogniser: Recogniser, audio: Samples, rate: int) -> list[list[str]]:
    """For each utterance on a new channel with no settings: its interims, final and second look."""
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
            text, again = final.text if final else "", ""
            if final and not spot(text, DEFAULT_PHRASES) and is_worth_it(final, asker, None):
                again = second_look(asker, cut, final, router, DEFAULT_PHRASES)
            utterances.append([*guesses, text, again])
            guesses.clear()
    return utterances


def spoken(piper: str, lines: list[str]) -> list[Samples]:
    model, _ = (hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json"))
    with tempfile.TemporaryDirectory() as folder:
        command = [piper, "-m", model, "-d", folder]
        subprocess.run(command, input="\n".join(lines), text=True, check=True, capture_output=True)
        files = sorted(Path(folder).iterdir(), key=lambda file: int(file.stem))
        return [np.pad(speech_in(file, SPEECH_RATE), SPEECH_RATE // 2) for file in files]


def plain_dive(clip: Samples, depth: int) -> tuple[Samples, int]:
    return simulator(SPEECH_RATE, Shift.at(depth)).apply(clip), RATE


def harsh_dive(random: np.random.Generator, clip: Samples, depth: int) -> tuple[Samples, int]:
    shift = Shift.at(depth)
    dive = dives.recorded(dives.in_helium(clip, shift, random), shift, random)
    return dive.samples, dive.rate


def listen(corpus: Path, piper: str, recogniser: Recogniser) -> dict:
    calls = [clip for clip in spoken(piper, [text for _, text in EMERGENCIES]) for _ in DEPTHS_M]
    rows = sorted(read_manifest(corpus / "train" / "en.csv"), key=lambda row: row.speaker)
    rows = [row for row in rows if row.text != "help"]  # AN4's command, which is a call
    speakers = [list(own) for _, own in itertools.groupby(rows, lambda row: row.speaker)]
    harsh = partial(harsh_dive, np.random.default_rng(8))

    def talk(own: list[Row], depth: int) -> list[list[str]]:
        clips = [np.append(speech_in(row.audio, SPEECH_RATE), silence(SPEECH_RATE)) for row in own]
        return heard(recogniser, *plain_dive(np.concatenate(clips), depth))

    with ThreadPoolExecutor(3) as threads:

        def on(dive: Callable, clips: list[Samples]) -> list:
            recordings = map(dive, clips, itertools.cycle(DEPTHS_M))
            return list(threads.map(lambda recording: heard(recogniser, *recording), recordings))

        return {
            "plain": on(plain_dive, calls),
            "harsh": on(harsh, calls),
            "routine": on(harsh, spoken(piper, ROUTINE)),
            "ordinary": list(
                itertools.chain(*threads.map(talk, speakers, itertools.cycle(DEPTHS_M)))
            ),
            "hours": sum(estimate_duration(row.audio) for row in rows) / 3600,
        }


def alerts(utterances: list[list[str]]) -> set[str]:
    found = []
    for *texts, again in utterances:
        found += [phrase for text in texts for phrase in spot(text, DEFAULT_PHRASES)]
        found += calls_in(again, texts[-1], DEFAULT_PHRASES)
    return {phrase.text for phrase in found}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("piper", help="the path of the piper command")
    parser.add_argument("texts", type=Path, help="keeps what was heard, and is reused if it exists")
    parser.set_defaults(model=DEFAULT_MODEL)
    args = parser.parse_args()
    if not args.texts.exists():
        with LocalRecogniser.load(args.model) as recogniser:
            args.texts.write_text(json.dumps(listen(args.corpus, args.piper, recogniser)))
    texts = json.loads(args.texts.read_text())

    caught: Counter[str] = Counter()
    for name in "plain", "harsh":
        for index, own in enumerate(texts[name]):
            phrase, said = EMERGENCIES[index // len(DEPTHS_M)]
            if any(set(phrase.split()) & set(alert.split()) for alert in alerts(own)):
                caught[name] += 1
            else:
                print(f"missed, {name}: {said} as {own}")
    texts["ordinary"] = [[utterance] for utterance in texts["ordinary"]]
    false = {name: [own for own in texts[name] if alerts(own)] for name in ("routine", "ordinary")}
    for own in itertools.chain(*false.values()):
        print(f"false: {alerts(own)} in {own[-1][-2:]}")
    print_header("", "Raised", "Of")
    for name, count in caught.items():
        print_row(f"Emergency calls, {name}", count, len(texts[name]))
    print_row("Routine calls, harsh", len(false["routine"]), len(texts["routine"]))
    print_row("Ordinary speech", len(false["ordinary"]), f"{texts['hours']:.2f} hours")


if __name__ == "__main__":
    main()
