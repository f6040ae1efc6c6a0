"""Both AMGAN forms beside the other corrections, by the stock model, on unheard speakers."""

import json
import os
import statistics
import tempfile
from copy import replace
from pathlib import Path

import numpy as np
from pystoi import stoi

from benchmarks.common import (
    CONDITIONS,
    LANGUAGES,
    arguments,
    dev_rows,
    helivox,
    print_header,
    print_row,
)
from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation import dives
from helivox.audio.samples import SPEECH_RATE
from helivox.condition import NO_ADAPTER, Condition
from helivox.corpus.folders import manifest_text
from helivox.manifest import Row, read_manifest
from helivox.pipeline import Pipeline
from helivox.pipeline.routing import route
from helivox.recognition.local import LocalRecogniser
from helivox.registry import Registry
from helivox.scoring.error_rates import Errors, difference_interval, score
from helivox.scoring.evaluation import Outcome, similarities, transcribe_rows
from helivox.scoring.semantic import SemanticSimilarity
from helivox_trainer.data.corpora import speech_in
from helivox_trainer.data.scoring import cer
from helivox_trainer.models.amgan import HOP
from helivox_trainer.recipes.amgan.warping import warped
from helivox_trainer.recipes.caching import CachingRecogniser

LEFT_OUT = "ai-S0913"  # the speaker of dev/zh
OURS, ENVELOPE = "AMGAN, ours", "envelope"


def train(corpus: Path, recipe: str, model: str, folder: Path) -> str:
    """The paper's form learns from the pairs alone. Ours also simulates, from speech in air."""
    rows = [
        r for r in read_manifest(corpus / "paired-zh" / "manifest.csv") if r.speaker != LEFT_OUT
    ]
    for name in ("en", "zh", "nonspeech") if recipe == "amgan" else ():
        rows += [replace(r, depth_m=0) for r in read_manifest(corpus / "train" / f"{name}.csv")]
    (manifest := folder / f"{recipe}.csv").write_text(manifest_text(rows, folder), "utf-8")
    printed = helivox("train", manifest, "--recipe", recipe, "--model", model, "--local", "--json")
    return str(json.loads(printed)["adapter"])


def intelligibility(condition: Condition, rows: list[Row]) -> float:
    """Mean STOI, for sentences in air that are made into heliox with their timing kept."""
    scores, shift = [], Shift.at(100, 21)
    for index, row in enumerate(row for row in rows if row.kind == "sentence"):
        random, air = np.random.default_rng(index), speech_in(row.audio)
        dive = dives.recorded(dives.in_helium(air, shift, random), shift, random)
        heard = condition.correction(shift).correct(dive.samples, dive.rate)
        if heard.stretch != 1:
            air = warped(
                air, (np.arange(len(heard.samples) // HOP) / heard.stretch).astype(int), HOP
            )
        length = min(len(air), len(heard.samples))
        scores.append(stoi(air[:length], heard.samples[:length], SPEECH_RATE))
    return statistics.mean(scores)


def errors(outcomes: list[Outcome]) -> list[Errors]:
    return [score(one.row.text, one.hypothesis, "paper").characters for one in outcomes]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--data-dir", type=Path, help="to keep the generators, and to resume")
    parser.add_argument("--ours", help="a version in that folder, in place of training one")
    parser.add_argument("--paper", help="likewise")
    parser.add_argument("--parts", nargs="+", default=["forms", "depths"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.data_dir or Path(scratch)
        os.environ["HELIVOX_DATA_DIR"], registry = str(folder), Registry(folder / "store")
        systems = {ENVELOPE: Condition(adapter=NO_ADAPTER)}
        if "forms" in args.parts:
            paper = args.paper or train(args.corpus, "amgan-paper", args.model, Path(scratch))
            others = {"raw": "none", "physspeed": "physspeed"}
            systems = {
                name: Condition(front_end=own, adapter=NO_ADAPTER) for name, own in others.items()
            } | systems
            systems["AMGAN, the paper's"] = Condition(adapter=paper)
        systems[OURS] = Condition(
            adapter=args.ours or train(args.corpus, "amgan", args.model, Path(scratch))
        )
        stock = CachingRecogniser(LocalRecogniser.load(args.model, first=None), folder / "answers")
        pipeline, known = Pipeline(stock, registry), {}

        def heard(system: str, language: str, condition: str) -> list[Outcome]:
            if (key := (system, language, condition)) not in known:
                rows = dev_rows(args.corpus, language, condition)
                known[key] = list(transcribe_rows(pipeline, rows, systems[system]))
            return known[key]

        if "forms" in args.parts:
            print_header("", "CER, English", "Mandarin", "CS", "Jaccard", "Meaning", "STOI")
            meaning, air = (
                SemanticSimilarity(),
                [r for code in LANGUAGES for r in dev_rows(args.corpus, code, "air")],
            )
            for system, setting in systems.items():
                both = [heard(system, language, "paper") for language in LANGUAGES]
                alike = [row for one in both for row in similarities(one, meaning).values()]
                means = (statistics.mean(row[name] for row in alike) for name in alike[0])
                clear = intelligibility(route(setting, registry, None).default, air)
                print_row(system, *(cer(errors(one)) for one in both), *means, f"{clear:.3f}")
        if "depths" in args.parts:
            print_header("CER", *CONDITIONS, "All", "Lower by", "95% interval of the gain")
            for language in LANGUAGES:
                totals = []
                for system in ENVELOPE, OURS:
                    cells = [errors(heard(system, language, name)) for name in CONDITIONS]
                    totals.append([row for cell in cells for row in cell])
                    # A sentence is read in every condition, so it is drawn with all four.
                    whole = [
                        [sum(t[at :: len(cells[0])], Errors()) for at in range(len(cells[0]))]
                        for t in totals
                    ]
                    gain = ["", ""]
                    if system == OURS:
                        gain = [
                            f"{1 - cer(totals[1]) / cer(totals[0]):.0%}",
                            "{:.1f} to {:.1f}".format(*difference_interval(*whole)),
                        ]
                    print_row(f"{language}, {system}", *map(cer, cells), cer(totals[-1]), *gain)


if __name__ == "__main__":
    main()
