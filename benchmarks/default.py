"""The default beside whisper-small, with no settings: errors, language and CPU time.

The heliox is simulated.
"""

import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import (
    CONDITIONS,
    LANGUAGES,
    arguments,
    dev_rows,
    join,
    print_header,
    print_row,
    unlabelled,
)
from benchmarks.field import heard, texts_in
from helivox.condition import Condition
from helivox.manifest import Row, read_manifest
from helivox.pipeline import Pipeline
from helivox.recognition.checkpoints import DEFAULT_MODEL, SMALL
from helivox.recognition.local import LocalRecogniser
from helivox.scoring.error_rates import difference_interval, score
from helivox_trainer.data.scoring import cer

DEV = [f"dev/{language}-{name}" for language in LANGUAGES for name in ("air", *CONDITIONS)]


def compare(pipelines: dict[str, Pipeline], name: str, rows: list[Row]) -> None:
    """English goes by the paper's normalisation, and Mandarin by `numbers`."""
    language, before = Path(name).name[:2], None
    normalisation = "numbers" if language == "zh" else "paper"
    for model, pipeline in pipelines.items():
        heard(pipeline, rows[:1], Condition())  # which loads the model
        began = time.process_time()
        clips = heard(pipeline, rows, Condition())
        cost = (time.process_time() - began) / len(rows)
        pairs = zip(rows, texts := texts_in(clips), strict=True)
        errors = [score(row.text, text, normalisation).characters for row, text in pairs]
        words = [own for own, row in zip(errors, rows, strict=True) if row.kind == "word"]
        right = sum({one.language for one in clip if one.text} == {language} for clip in clips)
        gain = "{:.1f} to {:.1f}".format(*difference_interval(errors, before)) if before else ""
        rates = f"{cer(errors):.2f}", gain, cer(words) if words else ""
        print_row(name, model, *rates, texts.count(""), f"{right} of {len(rows)}", f"{cost:.2f}")
        before = errors


def lone_words(pipeline: Pipeline, corpus: Path) -> None:
    """On one channel, after a sentence. The Mandarin words' voice was trained on."""
    print_header("lone words, after a sentence", "in the right language", "words")
    paired = [row for row in read_manifest(corpus / "paired-zh/manifest.csv") if row.depth_m]
    for language in LANGUAGES:
        deep = dev_rows(corpus, language, "deep")
        among = paired[::2] if language == "zh" else deep + dev_rows(corpus, language, "deepest")
        words = [row for row in among if row.kind == "word"]
        with TemporaryDirectory() as folder:
            ends = join([deep[0], *words], 1.5, path := Path(folder, "words.wav"))
            (segments,) = heard(pipeline, [Row(0, path, "")], Condition())
        later = [one for one in segments if one.start > ends[0] - 0.5 and one.text]
        print_row(language, sum(one.language == language for one in later), len(later))


def main() -> None:
    parser = arguments(__doc__)
    parser.set_defaults(model=DEFAULT_MODEL)
    parser.add_argument("--sets", nargs="*", default=DEV, help="such as field/en-jetting")
    parser.add_argument("--alone", action="store_true", help="without whisper-small")
    parser.add_argument("--words", action="store_true", help="with the lone words' languages")
    args = parser.parse_args()
    with ExitStack() as held:
        models = [SMALL] * (not args.alone) + [args.model]
        pipelines = {m: Pipeline(held.enter_context(LocalRecogniser.load(m))) for m in models}
        costs = "empty", "in the right language", "CPU seconds a clip"
        print_header("set", "model", "CER", "difference", "one-word commands", *costs)
        for name in args.sets:
            compare(pipelines, name, unlabelled(read_manifest(args.corpus / f"{name}.csv")))
        if args.words:
            lone_words(pipelines[args.model], args.corpus)


if __name__ == "__main__":
    main()
