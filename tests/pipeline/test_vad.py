import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helivox.acoustics.shift_tracking import Prior
from helivox.audio.samples import resample
from helivox.audio.segmenter import Segmenter
from helivox.pipeline.vad import HeliumVad
from tests.support import RATE, noise, sample


def spans(audio, rate=RATE, size=10**9):
    vad, segmenter = HeliumVad(rate, Prior()), Segmenter(20)
    pieces = np.split(audio, range(size, len(audio), size))
    found = [span for piece in pieces for span in segmenter.push(vad.push(piece))]
    return found + segmenter.push(vad.flush()) + segmenter.flush()


def spoken(levels, rate=RATE):
    """One word at each level, 40 s apart, over a hiss of 0.001."""
    word, audio = resample(sample("stop-300m"), RATE, rate), noise(40 * len(levels), 0.001, rate)
    for number, level in enumerate(levels):
        audio[(20 + 40 * number) * rate :][: len(word)] += level * word / word.std()
    return audio


@pytest.mark.parametrize("level", [0.001, 0.03])
def test_an_open_microphone_gives_whisper_nothing_to_do(level):
    assert spans(noise(120, level)) == []


def test_a_word_as_faint_as_the_hiss_is_found_after_a_shout():
    shout, faint = spans(spoken([0.1, 0.001]))
    assert faint.speech_start - shout.speech_start == pytest.approx(40, abs=0.3)


@settings(derandomize=True, deadline=None, max_examples=6)
@given(st.sampled_from([11_025, 22_050, 44_100, 47_999]), st.integers(500, 200_000))
def test_times_hold_across_lulls_at_any_rate_and_in_any_pieces(rate, size):
    first, second = found = spans(audio := spoken([0.03, 0.03], rate), rate, size)
    assert second.speech_start - first.speech_start == pytest.approx(40, abs=0.1)
    assert found == spans(audio, rate)
