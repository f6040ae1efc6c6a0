"""What must stay quick and small as the log, the holds and the backlog grow, and the limits."""

import sqlite3
import time
import tracemalloc
from contextlib import closing

import numpy as np
import pytest

from helivox.acoustics.gas import Shift
from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.live.channel import Channel
from helivox.live.entries import SPEECH, WARNINGS, Kind, Phrase, Query
from helivox.live.sources.timeline import Block
from helivox.pipeline.segmenter import Span
from helivox.registry import Registry
from helivox_frontend.alerts import spotting
from helivox_frontend.alerts.phrase_alerts import Alerts
from helivox_frontend.alerts.webhook import Webhook
from helivox_frontend.captions import backlog
from helivox_frontend.captions.backlog import Backlog, Job, PendingSpeech
from helivox_frontend.channels.registry import ChannelRegistry
from helivox_frontend.records.archive import ArchiveWriter
from helivox_frontend.records.records import LOG, Records
from tests.programs import wait_until
from tests.support import free_port

ENTRIES = 50_000


@pytest.fixture
def records(tmp_path):
    with closing(Records(tmp_path)) as records:
        yield records


@pytest.fixture(scope="module")
def long_log(tmp_path_factory):
    """An entry a second, on four channels, with one alert. The first minute has audio."""
    with closing(Records(folder := tmp_path_factory.mktemp("vessel"))) as records:
        first = records.logbook.add(Kind.ALERT, "mayday", 100, channel="0")
        block = Block(np.zeros((1, 800), "f4"), 8000, 110)
        with closing(ArchiveWriter(records.archive, "0", block, first.time)) as file:
            file.write(block.samples)
    with closing(sqlite3.connect(folder / LOG)) as database, database:
        database.execute(f"""
            WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ENTRIES})
            INSERT INTO entries
            SELECT i + 1, 'caption', i % 4, steady + i, start + i, end + i, 1, entry FROM n, entries
        """)
    return folder, first.time.timestamp()


@pytest.fixture
def steps(monkeypatch):
    """One for each 100 of SQLite's instructions. A pass over the long log takes over 1,000."""
    steps, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_progress_handler(lambda: steps.append(1), 100)
        return database

    monkeypatch.setattr(sqlite3, "connect", counting)
    return steps


def test_no_start_search_or_export_reads_the_whole_log(long_log, steps):
    folder, began = long_log
    with closing(Records(folder, lambda: began + ENTRIES + 10)) as records:
        utc = records.logbook.clock.utc
        for query in (
            Query(last=5),
            Query(until=utc(200), last=5),
            Query(since=utc(200), last=5),
            Query(since=utc(ENTRIES), last=500),
            Query(since=utc(20_000), until=utc(20_010)),
            Query("", ("0", "1"), SPEECH, last=5),
            Query("", ("0",), WARNINGS, only_open=True),
            Query("mayday", ("0",), since=utc(0)),
        ):
            assert list(records.search(query)), query
        assert len(dict(records.export(Query(until=utc(200))))) == 5
    assert len(steps) < 500


def test_listing_the_whole_log_takes_no_more_memory_than_a_page(long_log):
    with closing(Records(long_log[0])) as records:
        tracemalloc.start()
        next(records.search(Query()))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 10 * ENTRIES


def test_a_log_with_no_index_of_long_entries_opens_and_gets_one(tmp_path):
    Records(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / LOG)) as database:
        database.execute("DROP INDEX long_ones")
        Records(tmp_path).close()
        database.execute("DROP INDEX long_ones")


def test_thousands_of_holds_are_looked_up_and_not_gone_through(records):
    logbook, spans = records.logbook, {}
    for number in range(5_000):
        spans[number] = {"start": 1000 * number, "end": 1000 * number + 10, "by_alert": True}
    logbook.keep("holds", spans | {-1: {"start": 500, "end": 3500, "by_alert": False}})
    holds, began = type(records.holds)(logbook), time.thread_time()
    held = [at for at in range(0, 5_000_000, 250) if holds.cover(at - 30)]
    assert time.thread_time() - began < 1
    assert held == sorted({*range(0, 5_000_000, 1000), *range(500, 3750, 250)})


def test_a_long_backlog_is_quick_and_gives_back_the_room_of_what_is_taken(monkeypatch):
    monkeypatch.setattr(backlog, "_MEMORY_BYTES", {True: 399})
    speech = PendingSpeech(
        "A", 0, Span(0, 1, 0, 1, True), Shift(), None, Condition(), recorded=True
    )
    jobs = [Job(end, "", speech, (np.zeros(50, "f4"), 8000)) for end in range(20_000)]
    waiting, began = Backlog([]), time.thread_time()
    for job in jobs[:-1]:
        waiting.put(job)
    assert time.thread_time() - began < 1
    assert waiting.take() is jobs[0]
    waiting.put(jobs[-1])
    assert [job.end for job in jobs if job.audio] == [0, 1, 19_999]


def test_the_webhook_keeps_its_place_through_talk_with_no_alert(records):
    logbook = records.logbook
    with closing(Webhook(logbook, f"http://127.0.0.1:{free_port()}")):
        with logbook.writing():
            for _ in range(1_000):
                logbook.add(Kind.CAPTION, "")
        wait_until(lambda: logbook.kept("posted", int, 0) == 1_000)


def test_a_captions_sounds_are_worked_out_once_for_all_the_phrases(monkeypatch):
    calls, sounds = [], spotting._sounds
    monkeypatch.setattr(spotting, "_sounds", lambda *both: calls.append(1) or sounds(*both))
    spotting.spot("turn the valve " * 10, [Phrase(f"code {number}") for number in range(500)])
    assert len(calls) < 1_000


def test_a_vessel_has_64_channels_and_one_with_more_can_shed_them(records, tmp_path):
    def registry():
        return ChannelRegistry(records.logbook, Registry(tmp_path), lambda *_: None)

    channels = [Channel(str(number), "grpc") for number in range(66)]
    registry().declare(channels[:64])
    with pytest.raises(BadInput, match="at most 64 channels"):
        registry().add(channels[64], "me")
    records.logbook.keep("channels", {channel.name: channel for channel in channels})
    registry().remove("65", "me")


@pytest.mark.parametrize(
    ("key", "longest"),
    [("name", 64), ("vocabulary", 10_000), ("telemetry_match", 500), ("depth_field", 500)],
)
def test_a_channels_texts_have_limits_and_its_entry_stays_short(records, tmp_path, key, longest):
    def channel(length):
        value = ("x" * length,) if key == "vocabulary" else "x" * length
        return Channel(**{"name": "A", "source": "grpc", key: value})

    channels = ChannelRegistry(records.logbook, Registry(tmp_path), lambda *_: None)
    with pytest.raises(BadInput, match=f"{longest:,} "):
        channels.add(channel(longest + 1), "me")
    channels.add(channel(longest), "me")
    assert len(next(records.search(Query())).text) < 300


def test_a_vessel_has_500_phrases_of_100_characters(records):
    records.logbook.keep("phrases", [Phrase(f"code {number}") for number in range(499)])
    alerts = Alerts(records)
    with pytest.raises(BadInput, match="up to 100 characters"):
        alerts.save(Phrase("x" * 101), "me")
    alerts.save(Phrase("x" * 100), "me")
    alerts.save(Phrase("code 7", hold=False), "me")
    with pytest.raises(BadInput, match="at most 500 phrases"):
        alerts.save(Phrase("one more"), "me")


def test_a_search_a_correction_and_a_reason_have_2000_characters(records):
    caption = records.logbook.add(Kind.CAPTION, "")
    longest = "".join(f"{chr(0x4E00 + number)} " for number in range(1_000))
    for what, use in {
        "correction": lambda text: records.correct(caption.id, text, "me"),
        "search": lambda text: next(records.search(Query(text))),
        "reason": lambda text: records.hold(text, None, None, "me"),
    }.items():
        assert use(longest).text.startswith(longest.strip())
        with pytest.raises(BadInput, match=f"a {what} has at most 2,000 characters"):
            use(longest + "x")
    with pytest.raises(BadInput, match="no entry"):
        records.clip(10**30)
    with pytest.raises(BadInput, match="start before it ends"):
        records.hold("lift", caption.time, caption.time, "me")
