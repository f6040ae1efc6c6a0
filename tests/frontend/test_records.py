import csv
import hashlib
import itertools
import os
import re
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import soundfile

from helivox.audio.decoding import read_audio
from helivox.condition import Condition
from helivox.errors import BadInput, HelivoxError, Unavailable
from helivox.live.entries import Kind, Query
from helivox.live.export_download import save_export
from helivox.live.sources.timeline import Block
from helivox_frontend.channels.recorder import Recorder
from helivox_frontend.records import retention
from helivox_frontend.records.gaps import Gaps
from helivox_frontend.records.records import Records
from helivox_frontend.records.retention import Retention
from tests.support import DIVE, RATE, cer, sample, text_of

HOUR = 3600
NAME = "../Diver 1"


class Wall:
    offset = 0.0

    def __call__(self):
        return time.time() + self.offset


@pytest.fixture
def wall():
    return Wall()


@pytest.fixture
def records(tmp_path, wall):
    with closing(Records(tmp_path / "vessel", wall)) as records:
        yield records


def record(records, *runs, rate=RATE):
    """Each run is a steady time and its samples."""
    with closing(Recorder(records, NAME, lambda: True, Gaps(records.logbook, NAME))) as recorder:
        for start, samples in runs:
            recorder.push(Block(samples[None], rate, start))


def pcm(seconds, rate=RATE):
    whole = np.random.default_rng(0).integers(-(2**23), 2**23, round(seconds * rate))
    return (whole / 2**23).astype("f4")


def say(records, text, steady=None, **fields):
    return records.logbook.add(Kind.CAPTION, text, steady, **{"channel": NAME} | fields)


def texts(records, *words, **limits):
    return [entry.text for entry in records.search(Query(*words, **limits))]


def later(records, seconds):
    """Steady time passes."""
    records.logbook.clock._base += seconds
    records.logbook.clock._wall.offset += seconds


def test_the_archive_is_short_ordinary_files_that_lose_no_bit(records):
    record(records, (100, audio := pcm(130, 8000)), rate=8000)
    files = records.archive.files(NAME)
    assert [file.start for file in files] == [100, 160, 220]
    assert all(file.path.resolve().is_relative_to(records.archive.folder) for file in files)
    parts = [soundfile.read(file.path, dtype="float32")[0] for file in files]
    np.testing.assert_array_equal(np.concatenate(parts), audio)
    np.testing.assert_array_equal(records.archive.clip(NAME, 159, 161)[0], audio[472_000:488_000])


@pytest.mark.parametrize("tear", [b"", bytes(5000), -777], ids=["whole", "zeros", "cut"])
def test_a_power_cut_costs_only_what_was_not_synced(tmp_path, tear):
    np.save(tmp_path / "audio.npy", audio := pcm(5))
    script = f"""
import datetime, os, pathlib, numpy
from helivox.live.sources.timeline import Block
from helivox_frontend.records.archive import Archive, ArchiveWriter
block = Block(numpy.load("audio.npy")[None], {RATE}, 100)
file = ArchiveWriter(Archive(pathlib.Path("vessel/archive")), "A", block, datetime.datetime.now())
file.write(block.samples); file.sync(); os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    (path,) = tmp_path.glob("vessel/archive/*/*")
    path.write_bytes(path.read_bytes()[:tear] if tear == -777 else path.read_bytes() + tear)
    with closing(Records(tmp_path / "vessel")) as records:
        assert records.logbook.clock.now() > 105
    kept, _ = soundfile.read(path, dtype="float32")
    assert len(kept) > 4.7 * RATE
    np.testing.assert_array_equal(kept, audio[: len(kept)])


def test_search_in_english_and_chinese(records):
    lines = (
        "Bolt 14 is tight.",
        "Close the valves.",
        "我的脐带缠住了",
        "带上工具，下降十四米",
        "ROV在左边",
    )
    for line in lines:
        say(records, line)
    for words, expected in {
        "VALVE": [1],
        "fourteen": [0, 3],
        "tight bolt": [0],
        '"tight bolt"': [],
        "脐带": [2],
        "臍帶": [2],
        "带": [2, 3],
        "14米": [3],
        "工具 下降": [3],
        "rov": [4],
        'bolt" OR "valves': [],
        "bolt* NEAR(": [],
        "'; DROP TABLE entries": [],
    }.items():
        assert texts(records, words) == [lines[index] for index in expected], words
    with pytest.raises(BadInput, match="no word"):
        texts(records, "*")


def test_late_captions_stand_where_they_were_spoken_and_filters_combine(records):
    utc = records.logbook.clock.utc
    for text, steady in ("third", 300), ("first", 100), ("second", 200):
        say(records, text, steady, duration=5, channel="Bell" if text == "first" else NAME)
    assert texts(records) == ["first", "second", "third"]
    assert texts(records, since=utc(202), until=utc(300)) == ["second"]
    assert texts(records, channels=("Bell",)) == ["first"]
    assert texts(records, last=2) == ["second", "third"]
    with pytest.raises(BadInput, match=r"no channel 'bell'; it has .*Bell"):
        texts(records, channels=("bell",))


def test_a_range_finds_all_that_reaches_into_it_whatever_the_clock_did(records, wall):
    random, clock, written = np.random.default_rng(0), records.logbook.clock, []
    with records.logbook.writing():
        for jump in 0, -3 * HOUR, 30 * HOUR, -90, -40 * HOUR:
            wall.offset += jump
            clock.jump()
            for duration in [0, 5, 59, 61, 2 * HOUR] * 3:
                later(records, random.uniform(0, 600))
                written.append(say(records, "word", clock.now() + 0.5, duration=duration))
    ends = [entry.time + timedelta(seconds=entry.duration - 0.1) for entry in written]
    for since, hours, text in itertools.product(ends, (0.001, 1, 1000), ("", "word")):
        until = since + timedelta(hours=hours)
        expected = [
            entry
            for entry in written
            if entry.time < until and entry.time + timedelta(seconds=entry.duration) >= since
        ]
        assert list(records.search(Query(text, since=since, until=until))) == expected
    for entry in written:
        assert entry in records.search(Query(until=entry.time + timedelta(seconds=0.1)))


def test_a_correction_keeps_the_original_and_its_clip_after_the_audio_has_gone(records):
    record(records, (100, audio := pcm(4)))
    caption = say(records, "bolt 40", 101, duration=2)
    records.correct(caption.id, "bolt 4", "day shift")
    entry = records.correct(caption.id, "bolt 14", "night shift")
    Retention(records.archive, records.logbook, records.holds, 48 * HOUR, 0).tend(50 * HOUR)
    assert records.archive.files() == []
    assert (entry.text, entry.original, entry.who) == ("bolt 14", "bolt 40", "night shift")
    for words in "40", "14":
        assert list(records.search(Query(words, kinds=(Kind.CAPTION,)))) == [entry]
    assert texts(records, kinds=(Kind.CORRECTED,)) == ["bolt 4", "bolt 14"]
    np.testing.assert_array_equal(read_audio(records.clip(caption.id))[0][0], audio[33_600:158_400])


def test_audio_goes_after_48_hours_unless_it_is_held(records):
    clock = records.logbook.clock
    record(records, *((hour * HOUR, pcm(0.1)) for hour in range(1, 6)))
    hold = records.holds.set("lift", clock.utc(2 * HOUR), clock.utc(2 * HOUR + 1), "me")
    everything = records.holds.set("all", None, None, "me")
    records.holds.around(records.logbook.add(Kind.ALERT, "mayday", 3.1 * HOUR))
    records.holds.release(everything.id, "me")
    keeper = Retention(records.archive, records.logbook, records.holds, 48 * HOUR, 0)
    keeper.tend(52.9 * HOUR)
    assert [file.start / HOUR for file in records.archive.files()] == [2, 3, 5]
    assert records.holds.release(hold.id, "you").closed_by == "you"
    keeper.tend(53 * HOUR)
    assert [file.start / HOUR for file in records.archive.files()] == [3, 5]


def test_a_short_disk_costs_only_old_audio_that_is_not_held(records, monkeypatch):
    record(records, *((hour * HOUR, pcm(0.1)) for hour in range(1, 5)))
    records.holds.set("lift", None, records.logbook.clock.utc(1.5 * HOUR), "me")
    monkeypatch.setattr(retention, "free_bytes", lambda _: 1000)
    keeper = Retention(records.archive, records.logbook, records.holds, 48 * HOUR, 2**30)
    keeper.tend(4.5 * HOUR)
    assert [file.start / HOUR for file in records.archive.files()] == [1, 4]
    assert "deleted early" in texts(records, kinds=(Kind.NOTICE,))[0]


def test_what_a_full_disk_refuses_reaches_subscribers_and_is_stored_later(records):
    logbook = records.logbook
    logbook._database.execute("PRAGMA max_page_count = 1")
    said = [say(records, f"line {number} " * 100).text for number in range(30)]
    assert "full" in logbook.failure
    assert [entry.text for entry in next(logbook.follow(0, 1))] == said
    assert (texts(records), texts(records, "line 29", last=3)) == (said, said[-1:])
    logbook._database.execute("PRAGMA max_page_count = 100000")
    logbook._retry_at = 0
    say(records, "more")
    assert (logbook.failure, texts(records)) == (None, [*said, "more"])


def test_ids_are_not_given_twice_after_a_crash_on_a_full_disk(tmp_path):
    crashed = Records(tmp_path)
    crashed.logbook._database.execute("PRAGMA max_page_count = 1")
    seen = say(crashed, "lost " * 9000).id
    with pytest.raises(Unavailable, match="another process"):
        Records(tmp_path)
    crashed._lock.release()
    Records(tmp_path).close()
    with closing(Records(tmp_path)) as records:
        assert say(records, "next").id > seen


@pytest.mark.parametrize("jump", [-100 * HOUR, 100 * HOUR])
@pytest.mark.parametrize("restart", [False, True])
def test_a_jump_of_the_clock_deletes_and_reorders_nothing(tmp_path, wall, jump, restart):
    records = Records(tmp_path, wall)
    record(records, (records.logbook.clock.now(), pcm(0.1)))
    before = say(records, "before")
    wall.offset = jump
    if restart:
        records.close()
        records = Records(tmp_path, wall)
    else:
        time.sleep(0.01)
        assert records.logbook.clock.jump() == pytest.approx(jump, abs=1)
        time.sleep(0.01)
    with closing(records):
        after = say(records, "after")
        keeper = Retention(records.archive, records.logbook, records.holds, 48 * HOUR, 0)
        keeper.tend(records.logbook.clock.now())
        assert (len(records.archive.files()), texts(records)) == (1, ["before", "after"])
        assert (after.time - before.time).total_seconds() == pytest.approx(jump, abs=30)
        assert records.logbook.clock.utc(before.steady) == before.time


def test_an_export_holds_all_that_an_inquiry_needs(records, pipeline, tmp_path):
    dive = (np.round(sample("dive-200m") * 2**14) / 2**15).astype("f4")
    record(records, (100, pcm(10)), (112, dive), (400, dive))
    say(records, "=1+1 <b>", 112.5, duration=3, shift=2.7, density=3)
    say(records, "too early", 101, duration=1)
    later(records, 1000)
    query = Query(since=records.logbook.clock.utc(108))
    names = save_export(records.export(query), folder := tmp_path / "out")

    sums = (f"{hashlib.sha256((folder / n).read_bytes()).hexdigest()}  {n}" for n in names[:-1])
    assert (folder / "SHA256SUMS").read_text().splitlines() == list(sums)
    assert sorted(names) == sorted(os.listdir(folder))  # noqa: PTH208
    (row,) = csv.DictReader((folder / "log.csv").read_text("utf-8-sig").splitlines())
    assert (row["text"], row["channel"], row["shift"]) == ("'=1+1 <b>", NAME, "2.7")
    first, second = sorted(folder.glob("*_raw.flac"))
    expected = np.concatenate([pcm(10)[8 * RATE + 50 :], np.zeros(2 * RATE), dive])
    (raw,), _ = read_audio(first)
    assert len(raw) - len(expected) < 100  # times are given to a millisecond
    np.testing.assert_array_equal(raw[-len(expected) :], expected)
    np.testing.assert_array_equal(read_audio(second)[0][0], dive)
    subtitles = sorted(folder.glob("*.srt"))[0].read_text()
    assert re.fullmatch(r"1\n00:00:04,(499|50.) --> 00:00:07,(499|50.)\n=1\+1 ‹b›\n\n", subtitles)
    for corrected in folder.glob("*_corrected.flac"):  # with captions, and with none
        assert cer(DIVE, text_of(pipeline.transcribe(corrected, Condition(shift=1)))) < 25


def test_an_export_replaces_nothing_and_never_looks_whole_when_it_is_not(records, tmp_path):
    pieces = list(records.export(Query()))
    for broken in pieces[:-1], [(pieces[0][0], b"x"), *pieces]:
        with pytest.raises(HelivoxError, match="damaged"):
            save_export(broken, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.raises(BadInput, match="not empty"):
        save_export(pieces, tmp_path)
    with pytest.raises(BadInput, match="start before it ends"):
        records.export(Query(since=(now := datetime.now(UTC)), until=now - timedelta(1)))
