"""Searching a four-week log and exporting an hour, through each interface."""

import argparse
import itertools
import statistics
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import RATE, arguments, helivox, print_header, print_row, seconds
from benchmarks.console import chromium
from helivox.audio.decoding import read_audio
from helivox.live.entries import Kind, Query
from helivox.live.sources.timeline import Block
from helivox.live_client import LiveClient
from helivox.manifest import read_manifest
from helivox_frontend.channels.recorder import Recorder
from helivox_frontend.records.gaps import Gaps
from helivox_frontend.records.records import Records
from tests.support import Up

WEEKS_S, HOUR_S = 28 * 86_400, 3600
_SEARCH = """(words) => new Promise((done) => {
  const [field, began] = [document.querySelector("[type=search]"), performance.now()];
  const shown = () => requestAnimationFrame(() => done((performance.now() - began) / 1000));
  new MutationObserver(shown).observe(field.closest(".page"), { childList: true, subtree: true });
  field.value = words;
  field.form.requestSubmit();
})"""


def fill(folder: Path, args: argparse.Namespace) -> Query:
    """Returns the hour that has audio."""
    rows = [
        r for name in ("en", "zh") for r in read_manifest(args.corpus / "train" / f"{name}.csv")
    ]
    times = np.linspace(0, WEEKS_S, args.captions)
    with closing(Records(folder)) as records:
        logbook = records.logbook
        with logbook.writing():
            for index, (row, steady) in enumerate(zip(itertools.cycle(rows), times)):
                channel = f"Diver {index % 8}"
                logbook.add(Kind.CAPTION, row.text, steady, duration=3, channel=channel, shift=2.7)
        audio = np.resize(read_audio(args.corpus / "dive" / "watch.flac")[0][0], HOUR_S * RATE)
        with closing(Recorder(records, "Diver 1", lambda: True, Gaps(logbook, ""))) as recorder:
            recorder.push(Block(audio[None], RATE, start := WEEKS_S - HOUR_S))
        return Query("", ("Diver 1",), (), logbook.clock.utc(start), logbook.clock.utc(WEEKS_S))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--captions", type=int, default=500_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        hour = fill(Path(folder, "vessel"), args)
        size = Path(folder, "vessel", "log.sqlite").stat().st_size
        print(f"{args.captions} captions take {size / 1e6:.0f} MB.")
        size = sum(file.stat().st_size for file in Path(folder).glob("vessel/archive/*/*"))
        print(f"An hour of the watch's diver takes {size / 1e6:.0f} MB.")
        with (
            Up(Path(folder), model=args.model) as up,
            LiveClient(server := up.address) as client,
            chromium() as browser,
        ):
            (page := browser.new_page()).goto(f"{up.page}/#log")
            page.locator("ol.entries li").first.wait_for()
            print_header("Search", "Found", "Client", "Command", "Console, last 200")
            for words, last in (
                ("umbilical", 0),
                ("emergency", 0),
                ("起火", 0),
                ("the", 50),
                ("", 50),
            ):
                query = Query(words, last=last)
                command = partial(
                    helivox, "log", "search", words, "--last", last, "--server", server
                )
                taken = seconds(lambda q=query: list(client.search(q)), 3), seconds(command, 3)
                taken += (statistics.median(page.evaluate(_SEARCH, words) for _ in range(3)),)
                found = len(list(client.search(query)))
                print_row(f"{words!r}, last {last}", found, *(f"{one:.2f} s" for one in taken))
            export = seconds(lambda: sum(len(data) for _, data in client.export(hour)))
            print(f"An hour of one channel is exported in {export:.0f} s.")


if __name__ == "__main__":
    main()
