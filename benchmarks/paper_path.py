"""The PRL-DAS paper's way to transcribe: resample, then faster-whisper with its defaults.

paper_path.py MODEL_FOLDER SPEED LANGUAGE FILE... prints the seconds taken once the model is loaded.
It does not import helivox, so it gains nothing from the settings that helivox makes.
"""

import os
import sys
import time

from faster_whisper import WhisperModel, decode_audio


def main(folder: str, speed: str, language: str, *files: str) -> None:
    model = WhisperModel(
        folder, "cpu", compute_type="int8", cpu_threads=len(os.sched_getaffinity(0))
    )

    def transcribe(file: str) -> None:
        slowed = decode_audio(file, sampling_rate=round(16_000 * float(speed)))
        list(model.transcribe(slowed, language=language)[0])

    transcribe(files[0])
    start = time.perf_counter()
    for file in files:
        transcribe(file)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
