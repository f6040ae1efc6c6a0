"""CER of `envelope` against a sweep of fixed resampling factors, on simulated heliox.

Whole clips, greedy decoding, no guards, the paper's normalisation, the true depth and gas.
"""

from copy import replace

from benchmarks.common import (
    CONDITIONS,
    LANGUAGES,
    arguments,
    dev_rows,
    errors,
    print_header,
    print_row,
)
from helivox.condition import NO_ADAPTER, Condition
from helivox.pipeline import Pipeline
from helivox.recognition.local import LocalRecogniser
from helivox.scoring.error_rates import Errors, difference_interval
from helivox_trainer.data.scoring import cer

STOCK = Condition(adapter=NO_ADAPTER)
SPEEDS = {
    "shallow": (1.4, 1.5, 1.6, 1.7, 1.8),
    "paper": (1.4, 1.5, 1.6, 1.7, 1.8),
    "deep": (1.9, 2.1, 2.3, 2.5, 2.7),
    "deepest": (1.9, 2.1, 2.3, 2.5, 2.7),
}


def capped(rows: list[Errors]) -> float:
    """The CER if no clip can cost more than its own length, which takes the loops out."""
    return 100 * sum(min(row.total, row.length) for row in rows) / sum(row.length for row in rows)


def main() -> None:
    args = arguments(__doc__).parse_args()
    print_header(
        *("language", "condition", "air", "envelope", "best resampling"),
        *("difference (95% interval)", "excess over air, envelope / resampling"),
        *("capped: envelope, best resampling", "sweep"),
    )
    with LocalRecogniser.load(args.model, beam=1, first=None) as recogniser:
        pipeline = Pipeline(recogniser, whole=True)
        for language in LANGUAGES:
            air = cer(errors(pipeline, dev_rows(args.corpus, language, "air"), STOCK))
            for name in CONDITIONS:
                rows = dev_rows(args.corpus, language, name)
                envelope = errors(pipeline, rows, STOCK)
                sweep = {s: errors(pipeline, rows, replace(STOCK, speed=s)) for s in SPEEDS[name]}
                speed, best = min(sweep.items(), key=lambda entry: cer(entry[1]))
                low, high = difference_interval(envelope, best)
                print_row(
                    *(language, name, air, cer(envelope), f"{cer(best):.1f} at {speed}"),
                    f"{cer(envelope) - cer(best):.1f} ({low:.1f} to {high:.1f})",
                    f"{(cer(envelope) - air) / (cer(best) - air):.2f}",
                    f"{capped(envelope):.1f}, {min(map(capped, sweep.values())):.1f}",
                    ", ".join(f"{s}: {cer(result):.1f}" for s, result in sweep.items()),
                )


if __name__ == "__main__":
    main()
