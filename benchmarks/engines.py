"""Each engine's error rates on dev, with no settings."""

from benchmarks.common import (
    CONDITIONS,
    LANGUAGES,
    arguments,
    dev_rows,
    errors,
    print_header,
    print_row,
    unlabelled,
)
from helivox.condition import Condition
from helivox.pipeline import Pipeline
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.whisper.family import ENGINES
from helivox.scoring.error_rates import Errors


def main() -> None:
    args = arguments(__doc__).parse_args()
    print_header("Engine", "Language", "air", *CONDITIONS, "All")
    for engine in ENGINES:
        with LocalRecogniser.load(args.model, engine) as recogniser:
            for language in LANGUAGES:
                sets = (dev_rows(args.corpus, language, name) for name in ("air", *CONDITIONS))
                each = (
                    errors(Pipeline(recogniser), unlabelled(rows), Condition()) for rows in sets
                )
                sums = [sum(one, Errors()) for one in each]
                print_row(engine, language, *(s.percent for s in [*sums, sum(sums, Errors())]))


if __name__ == "__main__":
    main()
