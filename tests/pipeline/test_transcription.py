import csv
import itertools
import re
import tracemalloc
from concurrent.futures import Future
from copy import replace

import numpy as np
import pytest

from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation.streaming import simulator
from helivox.audio.decoding import RawFormat
from helivox.audio.samples import resample
from helivox.condition import Condition
from helivox.errors import BadInput, Cancelled, DamagedAudio, DeadlineExceeded, Overloaded
from helivox.manifest import read_manifest
from helivox.pipeline import Pipeline, segmenter
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.types import Hypothesis
from helivox.scoring.evaluation import report, transcribe_rows
from helivox.transcript import Options
from tests.programs import wait_until
from tests.support import (
    DIVE,
    RATE,
    TEXTS,
    cer,
    noise,
    notices,
    sample,
    sample_path,
    save,
    segments,
    text_of,
)

DEEP = Condition(depth_m=200)
DIVE_200M = sample_path("dive-200m")
FLOATS = Options(raw=RawFormat("f32le", RATE))
HEARD = Hypothesis("go", (), 0.9, "en", 1.0, "scripted")


class Scripted:
    """A recogniser for tests of scheduling, whose answers the test chooses. None never answers."""

    model = None

    def __init__(self, answer):
        self._answer, self.requests, self.futures = answer, [], []

    def submit(self, request, deadline=None):
        self.requests.append(replace(request, samples=None))
        hypothesis, future = self._answer(len(self.requests)), Future()
        self.futures.append(future)
        if hypothesis:
            future.set_result(hypothesis)
        return future


@pytest.fixture(scope="module")
def dive(pipeline):
    return list(pipeline.transcribe(DIVE_200M, DEEP))


def unbroken(seconds):
    """The dive's sentences over and over, with no pause between them."""
    audio = sample("dive-200m")
    blocks = audio[: len(audio) // 4800 * 4800].reshape(-1, 4800)
    voice = blocks[blocks.std(axis=1) > 0.003].ravel()
    repeats = round(seconds * RATE / len(voice))
    return np.tile(voice, repeats), repeats


def test_a_200_m_dive_gives_its_words_and_is_lost_without_correction(pipeline, dive):
    assert cer(DIVE, text_of(dive)) < 5
    assert [segment.shift for segment in segments(dive)] == pytest.approx([2.75] * 3, rel=0.1)
    assert not notices(dive)
    assert cer(DIVE, text_of(pipeline.transcribe(DIVE_200M, Condition(front_end="none")))) > 40


def test_a_10_m_dive(pipeline):
    audio = simulator(RATE, Shift.at(10)).apply(sample("dive-air"))
    assert cer(DIVE, text_of(pipeline.transcribe(audio.tobytes(), Condition(10), FLOATS))) < 5


def test_a_triple_mayday_stays_triple():
    """With whisper-base, since tiny's starter adapter cannot be relied on to count."""
    with LocalRecogniser.load("base") as recogniser:
        heard = text_of(Pipeline(recogniser).transcribe(sample_path("mayday-100m"), Condition()))
    assert cer(TEXTS["mayday-100m"], heard) == 0


@pytest.mark.parametrize(("name", "depth_m"), [("stop-300m", 300), ("digits-100m", 100)])
def test_one_word_and_digits_come_out_as_said(pipeline, name, depth_m):
    assert (
        cer(TEXTS[name], text_of(pipeline.transcribe(sample_path(name), Condition(depth_m)))) == 0
    )


@pytest.mark.parametrize(("gain", "offset"), [(0.01, 0), (1, 0.3), (30_000, 0)])
def test_level_and_offset_do_not_matter(pipeline, gain, offset):
    audio = sample("dive-200m") * gain + offset
    assert cer(DIVE, text_of(pipeline.transcribe(audio.tobytes(), DEEP, FLOATS))) < 5


@pytest.mark.parametrize(
    "stretched", [Condition(100, 21, speed=1.6), Condition(front_end="soft-das")]
)
def test_times_refer_to_the_original_audio_after_resampling(pipeline, stretched):
    audio = simulator(RATE, Shift.at(100, 21)).apply(sample("dive-air"))
    expected = segments(pipeline.transcribe(sample_path("dive-air"), Condition(0)))
    found = segments(pipeline.transcribe(audio.tobytes(), stretched, FLOATS))
    for said, heard in zip(expected, found, strict=True):
        assert (heard.start, heard.end) == pytest.approx((said.start, said.end), abs=0.2)
        assert heard.words[3].start == pytest.approx(said.words[3].start, abs=0.3)


def test_any_chunking_gives_the_same_result(pipeline, dive):
    data = sample("dive-200m").tobytes()
    pieces = (data[at : at + 1001] for at in range(0, len(data), 1001))
    assert list(pipeline.transcribe(pieces, DEEP, replace(FLOATS, live=True))) == dive


def test_five_minutes_of_unbroken_speech(pipeline):
    audio, repeats = unbroken(300)
    found = segments(pipeline.transcribe(audio.tobytes(), DEEP, FLOATS))
    assert cer(" ".join([DIVE] * repeats), text_of(found)) < 10
    assert all(0 <= b.start - a.end < 0.5 for a, b in itertools.pairwise(found))
    assert found[-1].end == pytest.approx(len(audio) / RATE, abs=0.3)


@pytest.mark.parametrize(
    ("condition", "live", "longest"),
    [(DEEP, True, 10), (Condition(200, speed=2.7), False, 30 / 2.7)],
)
def test_unbroken_speech_is_cut_sooner_when_live_or_stretched(condition, live, longest):
    pipeline, audio = Pipeline(Scripted(lambda _: HEARD)), unbroken(60)[0].tobytes()
    found = segments(pipeline.transcribe(audio, condition, replace(FLOATS, live=live)))
    assert longest / 2 < max(segment.end - segment.start for segment in found) <= longest


def test_memory_does_not_grow_with_the_recording():
    def peak(repeats):
        source = itertools.repeat(sample("dive-200m").tobytes(), repeats)
        tracemalloc.start()
        events = Pipeline(Scripted(lambda _: HEARD)).transcribe(source, DEEP, FLOATS)
        assert len(segments(events)) == 3 * repeats
        _, highest = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return highest

    assert peak(40) < 1.2 * peak(4)


@pytest.mark.parametrize(
    ("audio", "said"),
    [
        (np.zeros(5 * RATE, "f4"), "it is silent"),
        (noise(5), "skipped 5.0 s of sound"),
        (
            noise(5, 0.003) + 0.2 * np.sign(np.sin(np.arange(5 * RATE, dtype="f4") / 76.4)),
            "skipped",
        ),
        (noise(0.001), "no speech"),
    ],
    ids=["silence", "hiss", "hum", "a millisecond"],
)
def test_no_speech_gives_no_text_and_says_what_was_skipped(pipeline, audio, said):
    events = list(pipeline.transcribe(audio.tobytes(), DEEP, FLOATS))
    assert not segments(events)
    assert said in notices(events)[-1]


def test_speech_that_a_guard_rejects_is_marked_not_dropped(dive):
    rejected = replace(HEARD, text="", rejection="probably not speech")
    found = segments(Pipeline(Scripted(lambda _: rejected)).transcribe(DIVE_200M, DEEP))
    assert [(s.start, s.rejection) for s in found] == [
        (s.start, "probably not speech") for s in segments(dive)
    ]


@pytest.mark.parametrize(
    "answer",
    [replace(HEARD, text="", rejection="probably not speech"), replace(HEARD, confidence=0.1)],
)
def test_a_doubtful_sound_with_no_sure_words_is_reported_with_its_time(monkeypatch, answer):
    monkeypatch.setattr(segmenter, "_CERTAIN", 2)  # so that it doubts even a word
    audio = np.pad(sample("stop-300m"), 2 * RATE)
    events = list(Pipeline(Scripted(lambda _: answer)).transcribe(audio.tobytes(), DEEP, FLOATS))
    assert not segments(events)
    assert re.search(r"at 2\.\d s: a sound was not understood", notices(events)[0])


def test_channels_are_transcribed_apart_and_come_in_order(pipeline, tmp_path):
    diver, supervisor = sample("dive-200m"), np.roll(sample("dive-air"), RATE // 4)
    path = save(tmp_path / "a.wav", supervisor, diver)
    condition = replace(DEEP, air_channels=(1,))
    found = segments(pipeline.transcribe(path, condition))
    assert [(s.channel, s.shift == 1) for s in found] == [(2, False), (1, True)] * 3
    assert cer(DIVE, text_of(found[::2])) < 5 > cer(DIVE, text_of(found[1::2]))
    assert segments(pipeline.transcribe(path, DEEP, Options(channels=(2,)))) == found[::2]
    with pytest.raises(BadInput, match="no channel 3"):
        list(pipeline.transcribe(path, DEEP, Options(channels=(3,))))


@pytest.mark.parametrize(("left", "right", "channel"), [(1, 1, 1), (1, -1, 1), (0.1, 1, 2)])
def test_a_copied_or_inverted_channel_counts_once(pipeline, tmp_path, left, right, channel):
    audio = sample("dive-200m")
    events = list(pipeline.transcribe(save(tmp_path / "a.wav", left * audio, right * audio), DEEP))
    assert [segment.channel for segment in segments(events)] == [channel] * 3
    assert cer(DIVE, text_of(events)) < 5
    assert [f"repeats channel {channel}" in notice for notice in notices(events)] == [True]


@pytest.mark.parametrize("saved_at", [16_000, RATE])
def test_audio_too_narrow_for_the_depth_gets_a_notice(pipeline, tmp_path, saved_at):
    narrow = resample(resample(sample("dive-200m"), RATE, 16_000), 16_000, saved_at)
    path = save(tmp_path / "a.wav", narrow, rate=saved_at)
    assert "too narrow" in notices(pipeline.transcribe(path, DEEP))[0]
    assert "narrow" not in str(notices(pipeline.transcribe(path, Condition(shift=1.8))))


def test_a_gas_without_its_depth_is_refused(pipeline):
    with pytest.raises(BadInput, match="what depth"):
        list(pipeline.transcribe(DIVE_200M, Condition(o2_pct=2)))


def test_a_truncated_recording_gives_its_words_before_the_error(pipeline, tmp_path):
    data, events = save(tmp_path / "a.wav", sample("dive-200m")).read_bytes(), []
    with pytest.raises(DamagedAudio, match="truncated"):
        events.extend(pipeline.transcribe(data[: 2 * RATE * 8], DEEP))
    assert "hot water" in text_of(events)


def test_a_doubtful_language_follows_the_channel_and_a_sure_one_does_not():
    languages = {1: ("zh", 1.0), 2: ("en", 0.6), 3: ("en", 0.99), 4: ("zh", 1.0)}
    recogniser = Scripted(
        lambda n: replace(HEARD, language=languages[n][0], language_confidence=languages[n][1])
    )
    events = Pipeline(recogniser).transcribe(DIVE_200M, DEEP)
    wait_until(lambda: len(recogniser.futures) == 3)
    assert [segment.language for segment in segments(events)] == ["zh", "zh", "en"]
    assert (recogniser.requests[3].id, recogniser.requests[3].language) == (
        recogniser.requests[1].id,
        "zh",
    )


def test_a_full_queue_refuses_a_new_caller_but_only_delays_an_admitted_one():
    def full_at(attempts):
        def answer(attempt):
            if attempt in attempts:
                raise Overloaded("full")
            return HEARD

        return Pipeline(Scripted(answer)).transcribe(DIVE_200M, DEEP)

    assert len(segments(full_at({2, 3}))) == 3
    with pytest.raises(Overloaded):
        list(full_at({1}))


def test_cancelling_or_timing_out_withdraws_the_work():
    events = Pipeline(recogniser := Scripted(lambda _: None)).transcribe(DIVE_200M, DEEP)
    wait_until(lambda: len(recogniser.futures) == 3)
    events.cancel()
    with pytest.raises(Cancelled):
        list(events)
    with pytest.raises(DeadlineExceeded):
        list(Pipeline(recogniser).transcribe(DIVE_200M, DEEP, Options(timeout=1)))
    wait_until(lambda: all(future.cancelled() for future in recogniser.futures))


def test_every_line_of_a_real_watch_is_on_its_channel(pipeline, shared):
    folder = shared / "corpus" / "dive"
    found = segments(pipeline.transcribe(folder / "watch.flac", Condition()))
    lines = csv.DictReader((folder / "watch.csv").read_text().splitlines())
    for line, segment in zip(lines, found, strict=True):
        assert segment.channel == int(line["channel"])
        assert (
            float(line["start_s"]) - 0.3 < segment.start < segment.end < float(line["end_s"]) + 0.5
        )
        assert cer(line["text"], segment.text) < 30


@pytest.mark.parametrize("depth_m", [0, 200])
def test_breathing_and_noise_give_no_words(pipeline, shared, depth_m):
    rows = read_manifest(shared / "corpus" / "dev" / "nonspeech.csv")
    result = report(transcribe_rows(pipeline, rows, Condition(depth_m)))
    assert result["rows"] == 50
    assert result["invented"] <= 1


def test_hints_are_not_heard_in_noise(pipeline, shared):
    rows = read_manifest(shared / "corpus" / "train" / "nonspeech.csv")
    hinted = replace(DEEP, language="en", vocabulary=("mayday", "no gas", "all stop", "bailout"))
    assert report(transcribe_rows(pipeline, rows, hinted))["invented"] == 0


def test_real_mandarin_is_detected_and_written_in_simplified_characters(pipeline, shared):
    rows = read_manifest(shared / "corpus" / "dev" / "zh-air.csv")[:8]
    found = [event for row in rows for event in pipeline.transcribe(row.audio, Condition(0))]
    assert {segment.language for segment in segments(found)} == {"zh"}
    assert not set(text_of(found)) & set("們這個經現為業國會對發說時")
    assert cer("".join(row.text for row in rows), text_of(found)) < 60
