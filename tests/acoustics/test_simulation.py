import numpy as np
import pytest
from scipy import signal

from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation import comms, dives, effort, scenes, worksite
from helivox.acoustics.simulation.panels import PANELS
from helivox.acoustics.simulation.tract import RATE, Tract
from helivox.acoustics.simulation.vocoder import analyse, resynthesise, track_pitch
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


def test_shouts_are_brighter_and_their_pitch_reaches_500_hz():
    calm = analyse(request().samples)
    shouts = [effort.shouted(calm, 1, rng(seed)) for seed in range(20)]
    assert all(np.median(shout.f0[calm.voiced]) > 250 for shout in shouts)
    assert 500 <= max(shout.f0.max() for shout in shouts) <= effort.HIGHEST_SHOUT_HZ

    def brightness(voice):
        return voice.envelopes[calm.voiced, 32:128].sum() / voice.envelopes[calm.voiced, :32].sum()

    assert all(brightness(shout) > 1.5 * brightness(calm) for shout in shouts)


@pytest.mark.parametrize("kind", PANELS)
def test_a_panel_brings_a_formant_back_and_keeps_the_timing(kind):
    helium = resynthesise(vowel(formant_hz=1_000), Tract(Shift(2.5)), 1, 9_000, rng())
    clear = PANELS[kind][0](helium, RATE, 2.5, rng())
    hz, power = signal.welch(clear, RATE, nperseg=512)
    assert len(clear) == len(helium)
    assert hz[power.argmax()] == pytest.approx(1_000, rel=0.15)


def test_a_chamber_rings_on_after_the_sound():
    burst = np.pad(rng().standard_normal(RATE // 10, "f4"), (0, RATE))
    assert worksite.in_chamber(burst, rng())[RATE // 5 : RATE // 4].std() > 0.01


def test_a_demand_valve_sounds_while_the_diver_inhales():
    sound, inhaling = worksite.breathing(60 * RATE, rng())
    assert 10 <= np.sum(np.diff(inhaling.astype(int)) > 0) <= 40
    assert sound[inhaling].std() > sound[~inhaling].std()


def test_every_working_line_is_finite_with_a_voice_or_without():
    voice = scenes.cry("groan", 0.5, Shift(2), rng())
    for seed in range(30):
        speaking = np.full(len(voice), seed % 2 == 0)
        dive = scenes.on_a_working_line(voice * speaking, speaking, Shift(2), rng(seed)).recording
        assert 0.01 < np.abs(dive.samples).max() < 1.3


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
