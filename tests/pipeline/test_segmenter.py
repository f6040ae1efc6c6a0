import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helivox.acoustics import vad
from helivox.acoustics.vad import STEP, Frames
from helivox.pipeline.segmenter import Segmenter, Span


def frames(voice, power):
    outputs = np.zeros((len(voice), Frames().outputs.shape[1]), "f4")
    outputs[:, vad.VOICE] = voice
    levels = np.zeros((len(voice), len(vad.BANDS_HZ)), "f4")
    return Frames(outputs, levels + 10 * np.log10(power / Frames(outputs, levels).power)[:, None])


def talk(seconds, power=1e-2, voice=0.99):
    return frames([voice] * round(seconds / STEP), power)


def pause(seconds, power=1e-7):
    return talk(seconds, power, 0)


def spans(moments, longest=10):
    segmenter = Segmenter(longest)
    return [span for span, _ in segmenter.push(moments) + segmenter.flush()]


def test_a_long_pause_splits_and_a_short_one_does_not():
    found = spans(pause(1) + talk(1) + pause(0.4) + talk(1) + pause(2) + talk(0.2))
    times = [(span.speech_start, span.speech_end) for span in found]
    np.testing.assert_allclose(times, [(1, 3.4), (5.4, 5.6)], atol=0.1)
    np.testing.assert_allclose(found[0].voiced, [(1, 2), (2.4, 3.4)], atol=0.1)


def test_a_click_is_not_speech():
    assert spans(pause(1) + talk(0.06) + pause(1)) == []


def test_unbroken_speech_is_cut_at_its_quietest_point_with_nothing_lost():
    first, second = spans(talk(7) + talk(0.16, power=1e-4) + talk(7))
    assert first.end == second.start == pytest.approx(7.08, abs=0.05)


def test_loud_sound_that_was_left_out_is_counted_and_room_noise_is_not():
    segmenter = Segmenter(10)
    segmenter.push(pause(9, 1e-5) + talk(1) + pause(1) + pause(3, 1e-2))
    segmenter.flush()
    assert segmenter.skipped == pytest.approx(3, abs=0.05)


def test_a_pause_at_a_cut_becomes_margin():
    span = Span(0, 5, 0.3, 4.7, True, ((0.4, 2), (2.6, 4.6)))
    assert span.between(0, 2.3) == Span(0, 2.3, 0.3, 2, True, ((0.4, 2),))
    assert span.between(2.3, 5) == Span(2.3, 5, 2.6, 4.7, True, ((2.6, 4.6),))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.tuples(st.integers(1, 200), st.integers(1, 30)), max_size=30), st.integers(0, 99)
)
def test_spans_hold_all_speech_within_the_limit_and_never_overlap(runs, seed):
    speech = np.array([flag for on, off in runs for flag in [on] * on + [0] * off])
    power = np.random.default_rng(seed).random(len(speech)) * np.maximum(speech, 1e-3)
    found = spans(frames(speech > 0, power), 7)
    assert all(s.start <= s.speech_start < s.speech_end <= s.end <= s.start + 7 for s in found)
    assert all(a.end <= b.start for a, b in itertools.pairwise(found))
    for index, run in enumerate(speech):
        assert run < 3 or any(s.start < (index + 0.5) * STEP < s.end for s in found)
