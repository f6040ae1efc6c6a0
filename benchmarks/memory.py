"""Peak resident memory of `helivox transcribe` on an 18-minute and a 3-hour recording."""

import itertools
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.common import arguments, command, print_header, print_row
from helivox.audio.decoding import read_audio
from helivox.audio.encoding import write_audio

STOCK = "--depth", 200, "--shift", 2.75, "--adapter", "none"


def main() -> None:
    args = arguments(__doc__).parse_args()
    audio, rate = read_audio(args.corpus / "dive" / "watch.flac")
    print_header("minutes", "segments", "peak MB", "times real time")
    for minutes in 18, 180:
        with tempfile.TemporaryDirectory() as folder:
            path, repeats = Path(folder, "long.flac"), round(minutes * 60 * rate / audio.shape[1])
            write_audio(path, itertools.repeat(audio[:1], repeats), rate, channels=1)
            transcribe = command("transcribe", path, "--model", args.model, *STOCK)
            start = time.perf_counter()
            with subprocess.Popen(transcribe, stdout=subprocess.PIPE) as process:
                segments = sum(1 for _ in process.stdout)
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise SystemExit("helivox transcribe failed")
            pace = minutes * 60 / (time.perf_counter() - start)
            print_row(minutes, segments, usage.ru_maxrss // 1024, pace)


if __name__ == "__main__":
    main()
