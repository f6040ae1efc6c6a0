"""The short form of benchmarks/faults.py."""

from copy import replace
from datetime import UTC, datetime, timedelta

from benchmarks import faults, watch
from helivox.live.entries import Entry, Kind


def test_everything_recovers_from_each_death_and_nothing_is_lost_or_doubled(tmp_path):
    outcome = faults.run(tmp_path, requests=14, channels=2, examples=16, drained=["the front end"])
    assert outcome.faults == []
    assert outcome.recovery_s.keys() == faults.VICTIMS.keys()
    assert min(outcome.captions["logged"], outcome.calls["right"], outcome.drained["right"]) > 3


def test_the_accounting_sees_what_is_lost_doubled_or_missing():
    def said(number, turn):
        time = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(seconds=watch.PERIOD * turn)
        return Entry(Kind.CAPTION, time, 0, "stop", "Diver", 1.0, number)

    log = [said(1, 0), said(2, 1), said(3, 1), said(4, 3), said(5, 9), said(6, 11)]
    gap = replace(said(7, 4), kind=Kind.GAP, channel=None, duration=4 * watch.PERIOD)
    counts = watch.account([*log, said(8, 12)], [*log, gap])
    assert [counts[k] for k in ("lost", "doubled", "missing", "in a logged gap")] == [1, 1, 2, 5]
