import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helivox.acoustics import vad
from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation import dives, effort, scenes, worksite
from helivox.acoustics.simulation.panels import PANELS
from helivox.audio.decoding import read_audio
from helivox.audio.samples import SPEECH_RATE, resample
from helivox.manifest import read_manifest
from tests.support import RATE, noise, sample, utterances

DEEP = Shift.at(200)


def rng(seed=0):
    return np.random.default_rng([7, seed])


def spans(audio, rate=RATE, size=10**9):
    return [one.span for one in utterances(audio, rate=rate, size=size)]


def spoken(levels, rate=RATE):
    """One word at each level, 40 s apart, over a hiss of 0.001."""
    word, audio = resample(sample("stop-300m"), RATE, rate), noise(40 * len(levels), 0.001, rate)
    for number, level in enumerate(levels):
        audio[(20 + 40 * number) * rate :][: len(word)] += level * word / word.std()
    return audio


def share_kept(audio):
    """Of the speech that is found in the plain dive."""
    found, wanted = spans(audio), spans(sample("dive-200m"))
    times = [t for span in wanted for t in np.arange(span.speech_start, span.speech_end, 0.05)]
    return np.mean([any(span.start <= t <= span.end for span in found) for t in times])


@pytest.mark.parametrize("level", [0.001, 0.03])
def test_an_open_microphone_gives_whisper_nothing_to_do(level):
    assert spans(noise(120, level)) == []


def test_a_word_as_faint_as_the_hiss_is_found_after_a_shout():
    shout, faint = spans(spoken([0.1, 0.001]))
    assert faint.speech_start - shout.speech_start == pytest.approx(40, abs=0.3)


@settings(derandomize=True, deadline=None, max_examples=6)
@given(st.sampled_from([11_025, 22_050, 44_100, 47_999]), st.integers(500, 200_000))
def test_times_hold_across_silence_at_any_rate_and_in_any_pieces(rate, size):
    first, second = found = spans(audio := spoken([0.03, 0.03], rate), rate, size)
    assert second.speech_start - first.speech_start == pytest.approx(40, abs=0.1)
    assert found == spans(audio, rate)


@pytest.mark.parametrize("shift", [Shift(), DEEP])
def test_a_shout_is_found_whole_and_its_pitch_is_not_taken_for_helium(shift):
    shout = scenes.shout(resample(sample("dive-air"), RATE, SPEECH_RATE), rng())
    audio = dives.in_helium(shout, shift, rng(), "vocoder")
    audio += noise(len(audio) / RATE, 0.03 * audio.std())
    assert share_kept(audio) > 0.98
    assert [u.shift.factor for u in utterances(audio)] == pytest.approx(
        [shift.factor] * 3, rel=0.15
    )


@pytest.mark.parametrize("kind", PANELS)
def test_what_a_panel_has_unscrambled_is_found_and_not_corrected_twice(kind):
    audio = scenes.through_panel(dives.Recording(sample("dive-200m"), RATE, DEEP), rng(), kind)
    assert share_kept(audio.samples) > 0.98
    assert all(one.shift.is_air for one in utterances(audio.samples))


@pytest.mark.parametrize("seed", range(3))
def test_speech_is_found_under_jetting_that_is_as_loud(seed):
    audio = sample("dive-200m")
    assert share_kept(audio + audio.std() * worksite.jetting(len(audio), rng(seed))) > 0.95


@pytest.mark.parametrize("kind", effort.CRIES)
@pytest.mark.parametrize("shift", [Shift(), DEEP])
def test_a_cry_is_kept_from_start_to_end(kind, shift):
    cry, audio = scenes.cry(kind, 5, shift, rng()), noise(20, 0.002)
    audio[12 * RATE :][: len(cry)] += 0.05 * cry / cry.std()
    (span,) = spans(audio)
    assert (span.speech_start, span.speech_end) == pytest.approx((12, 17), abs=0.3)
    assert span.certain


@pytest.mark.parametrize("seed", range(3))
def test_inhalations_are_marked_and_are_no_speech(seed):
    breaths, inhaling = worksite.breathing(30 * RATE, rng(seed))
    audio = 0.05 * breaths + noise(30, 0.002)
    marked, hop = vad.listen(audio, RATE).inhalation > 0.5, round(vad.STEP * RATE)
    assert np.mean(marked[:900] == inhaling[hop // 2 :: hop][:900]) > 0.85
    assert not any(span.certain for span in spans(audio))


@pytest.mark.parametrize(("name", "factor"), [("shout", 2.74), ("shout-air", 1), ("panel", 1)])
def test_real_shouts_and_another_panel_are_found_with_their_shift(shared, name, factor):
    rows = read_manifest(shared / "corpus" / "field" / f"en-{name}.csv")
    found = [utterances(read_audio(row.audio)[0][0]) for row in rows]
    assert all(any(one.span.certain for one in clip) for clip in found)
    shifts = np.array([one.shift.factor for clip in found for one in clip])
    assert np.mean(np.abs(shifts / factor - 1) <= 0.2) >= 0.9
