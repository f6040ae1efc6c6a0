"""What the benchmarks share: their arguments, the corpus and Markdown tables."""

import argparse
from pathlib import Path

from helivox.manifest import Row, read_manifest

CONDITIONS = ("shallow", "paper", "deep", "deepest")
LANGUAGES = ("en", "zh")


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", type=Path, help="the folder that holds dev/ and dive/")
    parser.add_argument("--model", default="openai/whisper-base")
    return parser


def dev_rows(corpus: Path, language: str, condition: str) -> list[Row]:
    return read_manifest(corpus / "dev" / f"{language}-{condition}.csv")


def print_row(*cells: object) -> None:
    shown = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(shown), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|" + "---|" * len(names))
