import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from helivox.acoustics.corrections.envelope import Envelope, EnvelopeCorrector
from helivox.acoustics.gas import Shift
from helivox.acoustics.simulation.streaming import simulator
from helivox.audio.samples import SPEECH_RATE, resample
from tests.support import RATE, noise, sample

RATES = [8_000, 11_025, 16_000, 22_050, 44_100, 48_000, 96_000]
FORMANTS = np.array([500.0, 1500.0, 2500.0])
DEEP = Shift.at(200)


def vowel(formants_hz, width_hz=80.0, pitch_hz=100):
    """A second of pulses through resonators: a voice that shares no code with the product."""
    pulses = np.zeros(RATE)
    pulses[:: RATE // pitch_hz] = 1
    voice = sum(signal.lfilter(*signal.iirpeak(f, f / width_hz, RATE), pulses) for f in formants_hz)
    return (0.2 * voice / np.abs(voice).max()).astype("f4")


def formants(samples, near_hz):
    hz, power = signal.welch(samples, RATE, nperseg=4800)
    return [hz[np.argmax(power * (np.abs(hz - f) < 0.3 * near_hz[0] + 250))] for f in near_hz]


def pitch(samples):
    correlation = signal.correlate(samples, samples)[len(samples) - 1 :]
    return RATE / (240 + correlation[240:800].argmax())


@pytest.mark.parametrize("depth_m", [10, 100, 300])
def test_formants_go_back_and_pitch_and_length_stay(depth_m):
    shift = Shift.at(depth_m)
    helium = vowel(shift.to_heliox(FORMANTS), width_hz=80 * shift.factor)
    corrected = EnvelopeCorrector(RATE, shift).apply(helium)
    assert formants(corrected, FORMANTS) == pytest.approx(FORMANTS, abs=101)
    assert pitch(corrected) == pytest.approx(100, abs=1)
    assert len(corrected) == len(helium)


@pytest.mark.parametrize("pitch_hz", [320, 400, 500])
def test_a_listener_hears_a_shouts_own_harmonics_and_nothing_between_them(pitch_hz):
    helium = vowel(DEEP.to_heliox(FORMANTS), 600, pitch_hz) + noise(1, 1e-4)
    corrected = Envelope(DEEP).for_listening(RATE, 1).apply(helium)
    hz, power = signal.welch(corrected, RATE, nperseg=4800)
    is_harmonic = np.abs((hz / pitch_hz + 0.5) % 1 - 0.5) < 0.15
    assert power[is_harmonic].sum() > 50 * power[~is_harmonic].sum()


def test_adapters_still_get_what_envelope_1_has_always_computed():
    shout = vowel(DEEP.to_heliox(FORMANTS), 600, 400)
    plain = resample(EnvelopeCorrector(RATE, DEEP).apply(shout), RATE, SPEECH_RATE)
    assert Envelope.version == "envelope/1"
    assert np.array_equal(Envelope(DEEP).correct(shout, RATE).samples, plain)


def test_the_simulator_raises_formants_and_keeps_pitch():
    helium = simulator(RATE, DEEP).apply(vowel(FORMANTS))
    expected = DEEP.to_heliox(FORMANTS)
    assert formants(helium, expected) == pytest.approx(expected, abs=150)
    assert pitch(helium) == pytest.approx(100, abs=1)


@pytest.mark.parametrize("rate", RATES)
def test_no_sample_waits_more_than_40_ms_or_depends_on_what_comes_later(rate):
    audio, limit = noise(0.5, rate=rate), round(0.040 * rate)
    corrector, early = EnvelopeCorrector(rate, DEEP), []
    for start in range(0, len(audio), 7):
        early.extend(corrector.push(audio[start : start + 7]))
        assert len(early) >= min(start + 7, len(audio)) - limit
    whole = EnvelopeCorrector(rate, DEEP).apply(np.concatenate([audio, 9 * audio]))
    np.testing.assert_allclose(early, whole[: len(early)], atol=1e-5)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.sampled_from(RATES), st.lists(st.integers(0, 150_000), max_size=8))
def test_chunked_input_gives_the_whole_inputs_output(rate, cuts):
    audio = sample("mayday-100m")
    corrector = EnvelopeCorrector(rate, DEEP)
    pieces = [*map(corrector.push, np.split(audio, sorted(cuts))), corrector.flush()]
    whole = EnvelopeCorrector(rate, DEEP).apply(audio)
    np.testing.assert_allclose(np.concatenate(pieces), whole, atol=1e-4)


@pytest.mark.parametrize("length", [0, 1, 500, RATE])
def test_silence_stays_silence(length):
    corrected = EnvelopeCorrector(RATE, DEEP).apply(np.zeros(length, "f4"))
    assert len(corrected) == length
    assert not corrected.any()


def test_a_breath_stays_audible():
    breath = signal.sosfilt(signal.butter(2, [1500, 9000], "bp", fs=RATE, output="sos"), noise(1))
    audio = noise(4, level=0.001)
    audio[2 * RATE : 3 * RATE] += breath
    corrected = EnvelopeCorrector(RATE, DEEP).apply(audio)
    during = corrected[2 * RATE : 3 * RATE].std()
    assert during > 0.3 * breath.std()
    assert during > 10 * corrected[RATE : 2 * RATE - 2000].std()


def test_a_recording_at_full_scale_does_not_clip():
    loud = sample("dive-200m")
    corrected = EnvelopeCorrector(RATE, DEEP).apply(loud / np.abs(loud).max())
    assert 0.2 < np.abs(corrected).max() <= 1
