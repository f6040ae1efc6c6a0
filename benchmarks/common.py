"""What the benchmarks share: arguments, the corpus, tables, timing and a stack."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import threading
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from helivox.audio.encoding import write_audio
from helivox.audio.samples import Seconds, silence
from helivox.condition import Condition
from helivox.manifest import Row, read_manifest
from helivox.runtime.settings import Settings
from helivox.scoring.error_rates import Errors, score
from helivox.transcript import Transcriber
from helivox_cli.stack import PORTS, Stack, free_port, prepare
from helivox_trainer.data.corpora import speech_in
from helivox_trainer.data.scoring import texts_of

CONDITIONS = ("shallow", "paper", "deep", "deepest")
LANGUAGES = ("en", "zh")
RATE = 48_000


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", type=Path, help="the folder that holds dev/ and dive/")
    parser.add_argument("--model", default="openai/whisper-base")
    return parser


def dev_rows(corpus: Path, language: str, condition: str) -> list[Row]:
    return read_manifest(corpus / "dev" / f"{language}-{condition}.csv")


def unlabelled(rows: list[Row]) -> list[Row]:
    """With nothing that tells the depth, the gas or the language."""
    return [Row(row.line, row.audio, row.text, row.speaker, kind=row.kind) for row in rows]


def errors(transcriber: Transcriber, rows: list[Row], given: Condition) -> list[Errors]:
    """Of each row, by the paper's normalisation."""
    texts = texts_of(transcriber, rows, given)
    return [score(r.text, text, "paper").characters for r, text in zip(rows, texts, strict=True)]


def join(rows: list[Row], pause: Seconds, path: Path) -> list[Seconds]:
    """Write the clips one after the other, and return where each one ends."""
    clips = [np.append(speech_in(row.audio, RATE), silence(round(pause * RATE))) for row in rows]
    write_audio(path, (clip[None] for clip in clips), RATE, channels=1)
    return list(np.cumsum([len(clip) for clip in clips]) / RATE)


def print_row(*cells: object) -> None:
    shown = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(shown), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|" + "---|" * len(names))


def seconds(work: Callable[[], object], runs: int = 1) -> float:
    """The median wall time."""
    return statistics.median(timeit.repeat(work, "gc.enable()", repeat=runs, number=1))


def command(*words: object) -> list[str]:
    return [sys.executable, "-m", "helivox_cli", *map(str, words)]


def helivox(*words: object) -> str:
    return subprocess.run(command(*words), check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def stack(model: str) -> Iterator[str]:
    """What `helivox up` starts, on free ports. Gives the speech API's address."""
    ports = {name: free_port() for name in PORTS}
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings.load(model=model, data_dir=folder, **ports)
        prepare(settings)
        with Stack(settings, threading.Event()).running():
            yield settings.address(settings.speech_port)
