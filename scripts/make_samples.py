"""Make the bundled recordings: make_samples.py PATH_TO_PIPER.

Piper is GPL, so install piper-tts in an environment of its own. The voice is
en_US-ljspeech-medium, trained on the public-domain LJ Speech data set (Keith Ito, Linda Johnson).
"""

import csv
import subprocess
import sys
import tempfile

import numpy as np
from huggingface_hub import hf_hub_download

from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation.streaming import simulator
from helivox.audio.decoding import read_audio
from helivox.audio.encoding import write_audio
from helivox.audio.samples import Samples, resample, silence
from helivox.samples import FOLDER, MANIFEST

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
RATE = 48_000
DIVE = (
    "I am leaving the bell and moving to the work site.",
    "The water is very cold, please send more hot water.",
    "I can see the pipe about fourteen meters in front of me.",
)
# name, depth, kind, sentences
RECORDINGS = (
    ("dive-air", 0, "sentence", DIVE),
    ("dive-200m", 200, "sentence", DIVE),
    ("mayday-100m", 100, "sentence", ("Mayday, mayday, mayday.",)),
    ("digits-100m", 100, "sentence", ("The reading is four, seven, seven, two, nine.",)),
    ("stop-300m", 300, "word", ("Stop!",)),
)


def speak(piper: str, sentence: str) -> Samples:
    voice, _ = (hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json"))
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        steady = ["--noise-scale", "0", "--noise-w-scale", "0"]
        subprocess.run([piper, "-m", voice, "-f", file.name, *steady, "--", sentence], check=True)
        (samples,), rate = read_audio(file.name)
    return resample(samples, rate, RATE) * np.float32(0.5)


def main(piper: str) -> None:
    with MANIFEST.open("w", encoding="utf-8", newline="") as file:
        manifest = csv.writer(file, lineterminator="\n")
        manifest.writerow(["audio", "text", "speaker", "language", "kind", "domain", "depth_m"])
        for name, depth_m, kind, sentences in RECORDINGS:
            pause = silence(RATE * 6 // 10)
            parts = [part for text in sentences for part in (pause, speak(piper, text), pause)]
            samples = np.concatenate(parts)
            if depth_m:
                samples = simulator(RATE, Shift.at(depth_m)).apply(samples)
            write_audio(FOLDER / f"{name}.opus", [samples[None]], RATE, channels=1)
            domain = "heliox" if depth_m else "air"
            text = " ".join(sentences)
            manifest.writerow([f"{name}.opus", text, "ljspeech", "en", kind, domain, depth_m])


if __name__ == "__main__":
    main(sys.argv[1])
