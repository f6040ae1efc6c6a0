"""`tuned` against `prl-das`, leaving out one speaker at a time, on simulated heliox.

Both start from the stock model, with one learning rate and 100 steps of 16 examples a fold. The
jobs live in HELIVOX_DATA_DIR, so a run that is broken off carries on where it was.
"""

import json
from pathlib import Path

from benchmarks.common import arguments, helivox, print_header, print_row

RECIPES = {"tuned": (), "prl-das": ("--learning-rate", 1e-4)}
KINDS = ("character", "word", "sentence")


def run(recipe: str, corpus: Path, model: str) -> dict:
    manifest = corpus / "paired-zh" / "manifest.csv"
    flags = "--loso", "--local", "--json", "--max-examples", 1600, "--model", model
    return json.loads(helivox("train", manifest, "--recipe", recipe, *flags, *RECIPES[recipe]))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--recipe", action="append", choices=RECIPES, help="both by default")
    args = parser.parse_args()
    for recipe in args.recipe or RECIPES:
        report = run(recipe, args.corpus, args.model)
        print_header(recipe, "protocol", "CER", *KINDS)
        for protocol, stages in report["protocols"].items():
            for stage in stages:
                by_kind = (stage["by_kind"][kind]["cer"] for kind in KINDS)
                print_row(stage["label"], protocol, stage["cer"], *by_kind)
        runs = [run for task in report["tasks"].values() for run in task["runs"]]
        pace = sum(run["examples"] for run in runs) / sum(run["seconds"] for run in runs)
        print("", f"{pace:.2f} examples a second", *report["findings"], sep="\n")


if __name__ == "__main__":
    main()
