"""The PRL-DAS paper's way to transcribe: Soft-DAS, then faster-whisper with its defaults.

paper_path.py MODEL_FOLDER LANGUAGE plain|batched FILE=SPEED... prints, as JSON, the texts and the
seconds that each took once the model was loaded. It does not import helivox, so it gains nothing
from the settings that helivox makes.
"""

import json
import os
import sys
import time

import av
from faster_whisper import BatchedInferencePipeline, WhisperModel, decode_audio


def main(folder: str, language: str, way: str, *jobs: str) -> None:
    # decode_audio is part of the path that is timed, and passes an option that av 19 lacks.
    av_open = av.open
    av.open = lambda file, mode, metadata_errors: av_open(file, mode)

    model = WhisperModel(folder, "cpu", compute_type="int8", cpu_threads=os.process_cpu_count())
    recogniser = BatchedInferencePipeline(model) if way == "batched" else model

    def slowed(job: str) -> object:
        file, _, speed = job.rpartition("=")
        return decode_audio(file, sampling_rate=round(16_000 * float(speed)))

    def transcribe(audio: object) -> str:
        return " ".join(part.text for part in recogniser.transcribe(audio, language=language)[0])

    transcribe(slowed(jobs[0])[:160_000])
    texts, seconds = [], []
    for job in jobs:
        start = time.perf_counter()
        texts.append(transcribe(slowed(job)))
        seconds.append(time.perf_counter() - start)
    print(json.dumps([texts, seconds]))


if __name__ == "__main__":
    main(*sys.argv[1:])
