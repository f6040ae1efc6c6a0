"""Examples a second of each recipe as it stands, through `helivox train --local`."""

import json
import os
import tempfile
from pathlib import Path

from benchmarks.common import arguments, helivox, print_header, print_row
from helivox.corpus.folders import manifest_text
from helivox.manifest import read_manifest

RUNS = {
    "prl-das": ("--max-examples", 96, "--learning-rate", 1e-4),
    "tuned": ("--max-examples", 480, "--from-stock"),
}


def main() -> None:
    args = arguments(__doc__).parse_args()
    rows = read_manifest(args.corpus / "paired-zh" / "manifest.csv")
    pairs = sorted({row.pair for row in rows})[::12]  # or scoring would take most of the time
    paces = {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HELIVOX_DATA_DIR"], manifest = folder, Path(folder, "manifest.csv")
        text = manifest_text([row for row in rows if row.pair in pairs], manifest.parent)
        manifest.write_text(text, encoding="utf-8")
        for recipe, flags in RUNS.items():
            words = "--local", "--json", "--recipe", recipe, "--model", args.model, *flags
            (run,) = json.loads(helivox("train", manifest, *words))["tasks"]["final"]["runs"]
            paces[recipe] = run["examples_per_second"]
    print_header(*paces, "times as many")
    ratio = paces["tuned"] / paces["prl-das"]
    print_row(*(f"{figure:.2f}" for figure in (*paces.values(), ratio)))


if __name__ == "__main__":
    main()
