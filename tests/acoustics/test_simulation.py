import numpy as np
import pytest
from scipy import signal

from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation import comms, dives
from helivox.acoustics.simulation.tract import RATE, Tract
from helivox.acoustics.simulation.vocoder import resynthesise, track_pitch
from helivox.audio.samples import SPEECH_RATE, resample
from tests.support import request


def rng(seed=0):
    return np.random.default_rng(seed)


def vowel(pitch_hz=125, formant_hz=1_500):
    pulses = np.zeros(SPEECH_RATE)
    pulses[:: SPEECH_RATE // pitch_hz] = 1
    return signal.lfilter(*signal.iirpeak(formant_hz, 8, SPEECH_RATE), pulses).astype("f4")


def pitch_of(samples):
    f0, voiced = track_pitch(resample(samples, RATE, SPEECH_RATE), 160)
    return np.median(f0[voiced])


@pytest.mark.parametrize("method", dives.METHODS)
@pytest.mark.parametrize("factor", [1.5, 2.8])
def test_each_method_raises_a_formant_and_keeps_the_timing(method, factor):
    helium = dives.in_helium(vowel(), Shift(factor), rng(), method)
    hz, power = signal.welch(helium, RATE, nperseg=256)
    assert len(helium) == RATE
    assert hz[power.argmax()] == pytest.approx(1_500 * factor, rel=0.08)


@pytest.mark.parametrize("pitch", [1.0, 1.3])
def test_the_vocoder_sets_the_pitch_apart_from_the_shift(pitch):
    helium = resynthesise(vowel(formant_hz=500), Tract(Shift(2.5)), pitch, 6_000, rng())
    assert pitch_of(helium) == pytest.approx(125 * pitch, rel=0.03)


def test_fricatives_lose_what_vowels_keep():
    def loss_db(sound):
        kept, lost = (
            resynthesise(sound, Tract(Shift(2), fricative_loss_db=db), 1, 6_000, rng())
            for db in (0, 12)
        )
        return 20 * np.log10(kept.std() / lost.std())

    hiss = np.diff(rng().standard_normal(SPEECH_RATE), 3).astype("f4")
    assert loss_db(vowel(formant_hz=500)) < 1 < 11 < loss_db(hiss)


@pytest.mark.parametrize("codec", comms.CODECS)
def test_a_codec_changes_the_samples_but_not_their_timing(codec):
    speech = request().samples
    coded, rate = comms.through_codec(speech, SPEECH_RATE, codec, rng())
    coded = resample(coded, rate, SPEECH_RATE)
    assert abs(signal.correlate(coded, speech).argmax() - len(speech)) < 32
    assert not np.allclose(coded, speech, atol=1e-4)


def test_random_dives_follow_their_seed_and_cover_the_ranges():
    def dive(seed, speech=request(start=0.6, end=1.4).samples):  # noqa: B008
        shift = dives.random_shift(random := rng(seed))
        return dives.recorded(dives.in_helium(speech, shift, random), shift, random)

    made = [dive(seed) for seed in range(60)]
    assert np.array_equal(made[7].samples, dive(7).samples)
    assert all(len(one.samples) / one.rate == pytest.approx(0.8, abs=0.01) for one in made)
    assert all(0.01 < np.abs(one.samples).max() < 1.3 for one in made)
    assert {16_000, 48_000} < {one.rate for one in made}
    factors = sorted(one.shift.factor for one in made)
    assert 1 <= factors[0] < 1.4 < 2.8 < factors[-1] <= 3


@pytest.mark.parametrize("method", dives.METHODS)
def test_silence_gives_a_finite_recording(method):
    helium = dives.in_helium(np.zeros(1_600, "f4"), Shift(2), rng(), method)
    assert np.isfinite(dives.recorded(helium, Shift(2), rng()).samples).all()
