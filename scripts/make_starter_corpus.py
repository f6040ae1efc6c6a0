"""Gather what the shipped weights train on: make_starter_corpus.py CORPUS PATH_TO_PIPER FOLDER.

FOLDER gets the synthesised diving phrases, and a manifest of those and of CORPUS/train. Its texts
are spelt by whisper-base here, once, so that every size of model learns the same ones. Piper is
GPL, so install piper-tts in an environment of its own.
"""

import csv
import subprocess
import sys
from copy import replace
from pathlib import Path

from huggingface_hub import hf_hub_download

from helivox.manifest import Row, read_manifest
from helivox.recognition.local import LocalRecogniser
from helivox_trainer.data.spelling import respelt_rows

PHRASES = Path(__file__).with_name("diving_phrases.txt").read_text("utf-8")
# en_GB-cori-high must stay out, so that alerts can be tested in a voice that was never trained on.
VOICES = "ljspeech", "john"


def spoken(piper: str, voice: str, folder: Path) -> list[Row]:
    name = f"en/en_US/{voice}/medium/en_US-{voice}-medium.onnx"
    model, _ = (hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json"))
    folder.mkdir(parents=True)
    subprocess.run([piper, "-m", model, "-d", folder], input=PHRASES, text=True, check=True)
    files = sorted(folder.iterdir(), key=lambda file: int(file.stem))  # named by the time
    pairs = zip(files, PHRASES.splitlines(), strict=True)
    return [Row(0, file, text, voice, "en") for file, text in pairs]


def write_manifest(path: Path, rows: list[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        manifest = csv.writer(file)
        manifest.writerow(["audio", "text", "speaker", "language", "domain"])
        manifest.writerows([r.audio.resolve(), r.text, r.speaker, r.language, "air"] for r in rows)


def main(corpus: str, piper: str, folder: str) -> None:
    rows = [row for voice in VOICES for row in spoken(piper, voice, Path(folder, voice))]
    for name in "en", "zh", "nonspeech":
        rows += read_manifest(Path(corpus, "train", f"{name}.csv"))
    rows = [replace(row, line=line) for line, row in enumerate(rows)]
    with LocalRecogniser.load("base", beam=1) as recogniser:
        write_manifest(Path(folder, "manifest.csv"), respelt_rows(recogniser, rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
