import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy import signal

from helivox.acoustics.corrections.amgan import paper
from helivox.acoustics.corrections.amgan.causal import CausalCorrector
from helivox.acoustics.corrections.amgan.correction import Amgan
from helivox.acoustics.corrections.amgan.features import formants
from helivox.acoustics.corrections.amgan.segmentation import (
    LONGEST,
    SHORTEST,
    cuts,
    without_long_pauses,
)
from helivox.acoustics.corrections.amgan.weights import read_generator
from helivox.acoustics.corrections.envelope import EnvelopeCorrector
from helivox.acoustics.gas import Shift
from helivox.acoustics.transfer import power
from helivox.audio.samples import SPEECH_RATE, levelled, resample
from helivox.recognition.whisper.features import log_mel
from helivox_trainer.models import amgan
from helivox_trainer.recipes.amgan import pairs
from helivox_trainer.recipes.amgan.warping import warping_path
from tests.support import RATE, noise, sample

DEEP, VOICE = Shift.at(200), 0.1 * sample("dive-200m")[: 3 * RATE]


def saved(kind, folder):
    torch.manual_seed(0)
    generator = kind()
    for weight in generator.last.weight, generator.slope:
        weight.data += 0.02 * torch.randn_like(weight)
    save_file(generator.state_dict(), path := folder / "weights")
    return generator, path


@pytest.mark.parametrize(
    ("kind", "show"),
    [
        (amgan.CausalGenerator, pairs.causal_input),
        (amgan.PaperGenerator, pairs.paper_input),
    ],
)
def test_what_is_served_is_what_was_trained(kind, show, tmp_path):
    generator, path = saved(kind, tmp_path)
    shown = show(pairs.Pair(VOICE, DEEP, VOICE))
    with torch.no_grad():
        gains = generator(torch.from_numpy(shown.inputs))
        trained = amgan.waveform(torch.from_numpy(shown.spectra) * gains.exp(), generator.transform)
    assert gains.std() > 0.002
    served = Amgan(DEEP, path).correct(VOICE, RATE).samples
    served, trained = served[: 3 * SPEECH_RATE], trained.numpy()[: 3 * SPEECH_RATE]
    assert np.corrcoef(served, trained)[0, 1] > 0.995


@pytest.mark.parametrize("rate", [8_000, 44_100, 48_000])
def test_ours_is_causal_with_the_delay_of_envelope_however_it_is_chunked(rate, tmp_path):
    generator, voice = (
        read_generator(saved(amgan.CausalGenerator, tmp_path)[1]),
        resample(VOICE, RATE, rate),
    )
    whole = CausalCorrector(rate, DEEP, generator).apply(np.append(voice, 9 * voice))
    live, plain = CausalCorrector(rate, DEEP, generator), EnvelopeCorrector(rate, DEEP)
    pieces = [(live.push(part), plain.push(part)) for part in np.array_split(voice, 171)]
    assert [len(own) for own, _ in pieces] == [len(other) for _, other in pieces]
    early = np.concatenate([own for own, _ in pieces])
    np.testing.assert_allclose(early, whole[: len(early)], atol=2e-5)


@pytest.mark.parametrize("kind", [amgan.CausalGenerator, amgan.PaperGenerator])
def test_silence_a_moment_and_a_long_recording_keep_their_length(kind, tmp_path):
    front_end = Amgan(DEEP, saved(kind, tmp_path)[1])
    for audio in np.zeros(RATE, "f4"), VOICE[:30], sample("dive-200m"):
        corrected = front_end.for_listening(RATE, 0).apply(audio)
        assert (
            len(corrected) == pytest.approx(len(audio), abs=3),
            np.isfinite(corrected).all(),
        ) == (True, True)


def test_segments_end_in_pauses_and_long_pauses_shrink():
    parts = [(1.5, 0.1), (0.3, 1e-4), (0.3, 0.1), (0.3, 1e-4), (1.2, 0.1), (2, 1e-4), (12, 0.1)]
    audio = np.concatenate([noise(*part) for part in parts])
    first, second, *rest = ends = np.array(cuts(audio, RATE)) / RATE
    assert (1.5 <= first <= 1.8, 3.6 <= second <= 5.6, len(rest) >= 2) == (True, True, True)
    lengths = np.diff([0, *ends, len(audio) / RATE])
    assert (lengths.min() >= SHORTEST - 0.02, lengths.max() <= LONGEST + 0.02) == (True, True)
    assert (len(audio) - len(without_long_pauses(audio, RATE))) / RATE == pytest.approx(
        1.6, abs=0.05
    )


def test_formants_are_found_with_their_bandwidths():
    hz, widths = np.array([500, 1500, 2500, 3500]), np.array([150, 150, 200, 300])
    poles = np.exp((2j * hz - widths) * np.pi / SPEECH_RATE)
    vowel = signal.lfilter([1], np.poly([*poles, *poles.conj()]).real, noise(3, rate=SPEECH_RATE))
    vowel += 0.002 * vowel.std() * np.random.default_rng(1).standard_normal(len(vowel))
    found, broad = formants(power(paper.TRANSFORM.spectra(vowel.astype("f4"))).mean(axis=0)[None])
    np.testing.assert_allclose(found[0], hz, rtol=0.04)
    np.testing.assert_allclose(broad[0, :2], widths[:2], rtol=0.4)


def test_warping_finds_a_reading_that_is_faster_and_then_slower():
    air = levelled(resample(sample("dive-air")[: 4 * RATE], RATE, SPEECH_RATE))
    features = log_mel(air, 80, 4)
    np.testing.assert_allclose(
        amgan.fbank(torch.from_numpy(air), 80)[:, :-2], features[:, :-2], atol=1e-3
    )
    true = np.concatenate([np.arange(0, 200, 1.4), np.arange(200, 399.5, 0.7)]).astype(int)
    path = warping_path(features[:, true] + np.linspace(0, 1, 80)[:, None], features)
    assert (np.median(abs(path - true)), path[0], path[-1]) == (0, 0, 399)
    assert list(warping_path(features[:, :3], features)[[0, -1]]) == [0, 399]
