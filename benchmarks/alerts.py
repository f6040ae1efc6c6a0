"""The share of emergency phrases that raise an alert, and false alerts in ordinary speech.

Piper is GPL, so install piper-tts in an environment of its own.
"""

import itertools
import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import replace
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks.common import RATE, arguments, print_header, print_row
from helivox.acoustics.gas import Shift
from helivox.acoustics.shift_tracking import Prior
from helivox.acoustics.simulation import dives
from helivox.acoustics.simulation.streaming import simulator
from helivox.audio.decoding import estimate_duration
from helivox.audio.samples import SPEECH_RATE, Samples, silence
from helivox.condition import Condition
from helivox.manifest import Row, read_manifest
from helivox.pipeline.decoder import Decoder
from helivox.pipeline.events import Interim, Utterance
from helivox.pipeline.recording import RecordingPipeline
from helivox.pipeline.routing import Router
from helivox.recognition.checkpoints import DEFAULT_MODEL
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.types import Priority, Recogniser
from helivox_frontend.alerts.second_pass import calls_in, is_doubtful, with_phrases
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
    """For each utterance on a new channel with no settings: its interims, final and second pass."""
    pipeline = RecordingPipeline(rate, {1: Prior()}, live=True, interims=True)
    router, decoder = Router(Condition(), None, recogniser.model), Decoder(recogniser.submit)
    guesses, utterances, due = [], [], 1.0
    for event in pipeline.run(np.split(audio[None], range(rate // 2, len(audio), rate // 2), 1)):
        if isinstance(event, Interim) and event.utterance.span.end >= due:
            so_far, due = replace(event.utterance, rival=None), due + GUESS_EVERY_S
            guess = decoder.finish(decoder.start("", so_far, router, Priority.INTERIM))
            guesses.append(guess.segment.text)
        elif isinstance(event, Utterance):
            final = decoder.finish(decoder.start("", event, router, Priority.BULK))
            text, again = final.segment.text, ""
            if not spot(text, DEFAULT_PHRASES) and is_doubtful(final.segment, decoder, None):
                again = with_phrases(decoder, final, router, DEFAULT_PHRASES)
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


def listen(corpus: Path, piper: str, recogniser: Recogniser, quick: bool) -> dict:
    calls = [clip for clip in spoken(piper, [text for _, text in EMERGENCIES]) for _ in DEPTHS_M]
    rows = sorted(read_manifest(corpus / "train" / "en.csv"), key=lambda row: row.speaker)
    rows = [row for row in rows if row.text != "help"]  # AN4's command, which is a call
    rows = [] if quick else rows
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
    parser.add_argument("--quick", action="store_true", help="without the ordinary speech")
    parser.set_defaults(model=DEFAULT_MODEL)
    args = parser.parse_args()
    if not args.texts.exists():
        with LocalRecogniser.load(args.model) as recogniser:
            args.texts.write_text(
                json.dumps(listen(args.corpus, args.piper, recogniser, args.quick))
            )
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
