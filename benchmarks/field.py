"""CER on hard lines and real shouts, against each clip given whole. The heliox is simulated."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import arguments, join, print_header, print_row, stack, unlabelled
from helivox.condition import Condition
from helivox.live.channel import Channel
from helivox.live.entries import SPEECH, Query
from helivox.live_client import LiveClient
from helivox.manifest import Row, read_manifest
from helivox.pipeline import Pipeline
from helivox.recognition.checkpoints import DEFAULT_MODEL
from helivox.recognition.local import LocalRecogniser
from helivox.scoring.error_rates import score
from helivox.transcript import Segment, transcribe_all
from helivox_trainer.data.scoring import cer
from tests.programs import wait_until

DEPTHS_M = {
    "en-control": 0,
    "en-breathing": 200,
    "en-jetting": 200,
    "en-chamber": 200,
    "en-panel": 0,
    "en-shout": 200,
    "en-shout-air": 0,
    "zh-control": 0,
}
"""The depth that each set sounds like, for the whole clips. A panel has undone its own."""
CHANNELS_AT_ONCE = 4


def figures(rows: list[Row], texts: list[str]) -> tuple[float, int]:
    """The CER, and how many are empty."""
    pairs = zip(rows, texts, strict=True)
    return cer([score(row.text, text, "paper").characters for row, text in pairs]), texts.count("")


def heard(pipeline: Pipeline, rows: list[Row], given: Condition) -> list[list[Segment]]:
    runs = transcribe_all(pipeline, ((row.audio, given) for row in rows))
    return [[event for event in run if isinstance(event, Segment)] for run in runs]


def texts_in(clips: list[list[Segment]]) -> list[str]:
    return [" ".join(segment.text for segment in clip).strip() for clip in clips]


def from_files(model: str, sets: dict[str, list[Row]], with_whole: bool) -> None:
    print_header("", "CER", "empty", "not understood", "in another language", "whole clips")
    with LocalRecogniser.load(model) as recogniser:
        for name, rows in sets.items():
            clips, whole = heard(Pipeline(recogniser), rows, Condition()), ""
            if with_whole:
                given = Condition(DEPTHS_M[name], language=name[:2])
                whole, _ = figures(
                    rows, texts_in(heard(Pipeline(recogniser, whole=True), rows, given))
                )
            every = [segment for clip in clips for segment in clip]
            withheld = sum(not segment.text for segment in every)
            foreign = sum(bool(one.text) and one.language != name[:2] for one in every)
            print_row(name, *figures(rows, texts_in(clips)), withheld, foreign, whole)


def live(model: str, sets: dict[str, list[Row]]) -> None:
    """Each set is a channel, with 1 s between its clips, and is scored as one text."""
    with stack(model) as server, LiveClient(server) as client, TemporaryDirectory() as folder:

        def play(number: int, name: str) -> list[Row]:
            rows = sets[name][5 * number :] + sets[name][: 5 * number]  # sets share their voices
            join(rows, 1, path := Path(folder, f"{name}.wav"))
            client.add_channel(Channel(name, "grpc"))
            client.send(name, path)
            return rows

        with ThreadPoolExecutor(CHANNELS_AT_ONCE) as threads:
            played = list(threads.map(play, range(len(sets)), sets))
        time.sleep(3)
        wait_until(lambda: not any(status.behind_s for status in client.channels()), 3600)
        print_header("live", "CER", "not understood")
        for name, rows in zip(sets, played, strict=True):
            texts = [entry.text for entry in client.search(Query(channels=(name,), kinds=SPEECH))]
            errors = score(" ".join(row.text for row in rows), " ".join(texts), "paper")
            print_row(name, errors.characters.percent, texts.count(""))


def main() -> None:
    parser = arguments(__doc__)
    parser.set_defaults(model=DEFAULT_MODEL)
    parser.add_argument("--sets", nargs="+", choices=DEPTHS_M, default=DEPTHS_M)
    parser.add_argument("--quick", action="store_true", help="without the whole clips")
    parser.add_argument("--live", action="store_true", help="through live channels instead")
    args = parser.parse_args()
    sets = {n: unlabelled(read_manifest(args.corpus / "field" / f"{n}.csv")) for n in args.sets}
    if args.live:
        live(args.model, sets)
    else:
        from_files(args.model, sets, not args.quick)


if __name__ == "__main__":
    main()
