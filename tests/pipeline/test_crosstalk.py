"""A voice that leaks into another channel."""

import numpy as np
import pytest
from scipy import signal

from helivox.acoustics.gas import Shift
from helivox.acoustics.shift_tracking import Prior
from helivox.acoustics.simulation import comms, dives, worksite
from helivox.audio.samples import SPEECH_RATE, resample
from helivox.condition import Condition
from helivox.pipeline.events import Utterance
from helivox.pipeline.recording import RecordingPipeline, distinct_rows
from tests.support import RATE, leaked, noise, notices, sample, segments

DIVER = sample("dive-200m")


def rng():
    return np.random.default_rng(5)


def channels_heard(*rows, block=2 * RATE):
    blocks = np.split(np.stack(rows), range(block, len(rows[0]), block), axis=1)
    pipeline = RecordingPipeline(RATE, {number + 1: Prior() for number in range(len(rows))})
    return [one.channel for one in pipeline.run(blocks) if isinstance(one, Utterance)]


@pytest.mark.parametrize("lag_s", [0, 0.003, 0.06, 0.35])
@pytest.mark.parametrize("gain_db", [-3, -20])
def test_a_later_quieter_and_filtered_voice_is_kept_on_its_own_channel(lag_s, gain_db):
    leak = leaked(DIVER, lag_s, gain_db)
    assert channels_heard(leak, DIVER) == [2] * 3
    assert channels_heard(DIVER, leak, block=RATE // 20) == [1] * 3


def test_a_leak_is_known_through_a_codec_or_beside_breathing():
    coded, _ = comms.through_codec(leaked(DIVER), RATE, "libopus", rng())
    breathing = 0.5 * coded.std() * worksite.breathing(len(coded), rng())[0]
    assert channels_heard(DIVER, coded) == [1] * 3
    assert channels_heard(DIVER, leaked(DIVER) + breathing) == [1] * 3


def test_a_leak_into_two_channels_leaves_one_caption():
    assert channels_heard(leaked(DIVER, 0.1, -20), leaked(DIVER, 0.02, -6), DIVER) == [3] * 3


@pytest.mark.parametrize("lag_s", [0, 0.2])
def test_another_voice_with_the_same_words_is_kept(lag_s):
    air = resample(sample("dive-air"), RATE, SPEECH_RATE)
    other = dives.in_helium(air, Shift.at(200), rng(), "vocoder")
    other = leaked(np.resize(other, len(DIVER)) * DIVER.std() / other.std(), lag_s)
    assert sorted(channels_heard(DIVER, other)) == [1] * 3 + [2] * 3


@pytest.mark.parametrize("at_s", [1.5, 2.3, 3.3])
def test_a_word_said_over_a_leak_is_kept(at_s):
    leak, word = leaked(DIVER), sample("stop-300m")
    leak[round(at_s * RATE) :][: len(word)] += word * leak.std() / word.std()
    assert channels_heard(DIVER, leak).count(2) == 1


@pytest.mark.parametrize("lag_s", [0.03, 0.2])
def test_a_copy_that_is_later_but_louder_leaves_doubt_and_both_are_kept(lag_s):
    late = np.roll(DIVER, round(lag_s * RATE))
    assert sorted(channels_heard(0.3 * DIVER, late)) == [1] * 3 + [2] * 3


def test_a_hum_on_the_leaks_line_does_not_make_it_the_original():
    hum = 4 * DIVER.std() * np.sin(np.arange(len(DIVER), dtype="f4") * (2 * np.pi * 50 / RATE))
    assert channels_heard(DIVER, 0.5 * DIVER + hum).count(1) == 3


def test_a_shared_hum_makes_no_copy():
    hum = 0.01 * signal.square(np.arange(len(DIVER)) * 2 * np.pi * 50 / RATE).astype("f4")
    hum += noise(len(DIVER) / RATE, 0.01)
    assert channels_heard(4 * hum, DIVER + hum).count(2) == 3


def test_a_clip_with_a_late_copy_has_one_channel():
    assert distinct_rows(np.stack([np.roll(DIVER, 1), DIVER]), RATE) == [1]


def test_the_late_copy_is_captioned_once(pipeline, shared):
    events = list(pipeline.transcribe(shared / "cases" / "late-copy.flac", Condition()))
    assert [segment.channel for segment in segments(events)] == [1]
    assert "channel 2: it repeats channel 1" in notices(events)[0]
