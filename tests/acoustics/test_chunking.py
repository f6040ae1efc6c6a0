"""However audio is split as it arrives, the result is that of the whole."""

from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file

from helivox.acoustics.corrections.table import CORRECTIONS
from helivox.acoustics.gas import Shift
from helivox.acoustics.shift_tracking import Prior
from helivox.audio.samples import SPEECH_RATE, Resampler, resample
from helivox.pipeline.events import Utterance
from helivox.pipeline.recording import RecordingPipeline
from helivox_trainer.models.amgan import CausalGenerator, PaperGenerator
from tests.support import RATE, sample

RATES = st.sampled_from([8_000, 11_025, 16_000, 22_050, 44_100, 48_000, 96_000])
CUTS = st.lists(st.floats(0, 1), min_size=1, max_size=8)
seeded = settings(derandomize=True, deadline=None)


@cache
def voice(rate):
    return resample(sample("dive-200m")[: 7 * RATE], RATE, rate)


def split(audio, cuts):
    return np.split(audio, sorted(round(cut * len(audio)) for cut in cuts))


def in_pieces(stream, audio, cuts):
    return np.concatenate([*map(stream.push, split(audio, cuts)), stream.flush()])


@pytest.fixture(
    scope="module",
    params=[
        *((name, None) for name in CORRECTIONS if name != "amgan"),
        ("amgan", CausalGenerator),
        ("amgan", PaperGenerator),
    ],
    ids=lambda param: getattr(param[1], "__name__", param[0]),
)
def front_end_at(request, tmp_path_factory):
    (name, kind), weights = request.param, None
    if kind:
        torch.manual_seed(0)
        layers = {key: w + 0.02 * torch.randn_like(w) for key, w in kind().state_dict().items()}
        save_file(layers, weights := tmp_path_factory.mktemp("generator") / "weights")
    return lambda depth_m: CORRECTIONS[name](Shift.at(depth_m), None, None, weights)


@settings(seeded, max_examples=30)
@given(RATES, st.integers(0, 700), st.integers(0, 300) | st.integers(0, 20_000), CUTS)
def test_a_front_end_in_pieces_gives_the_whole(front_end_at, rate, depth_m, length, cuts):
    front_end, audio = front_end_at(depth_m), voice(rate)[rate // 2 :][:length]
    whole = front_end.for_listening(rate, length / rate).apply(audio)
    pieces = in_pieces(front_end.for_listening(rate, length / rate), audio, cuts)
    np.testing.assert_allclose(pieces, whole, atol=1e-4, equal_nan=False)

    corrected = front_end.correct(audio, rate)
    assert corrected.stretch <= front_end.max_stretch
    assert np.isfinite(corrected.samples).all()
    for output, own_rate in (whole, rate), (corrected.samples, SPEECH_RATE):
        assert len(output) / own_rate == pytest.approx(corrected.stretch * length / rate, abs=3e-4)


@seeded
@given(RATES, RATES, st.floats(1, 4), st.integers(0, 20_000), CUTS)
def test_resampling_in_pieces_gives_the_whole(rate, new_rate, speed, length, cuts):
    audio = voice(rate)[rate // 2 :][:length]
    whole = resample(audio, rate / speed, new_rate)
    assert len(whole) == pytest.approx(length * speed * new_rate / rate, abs=1)
    pieces = in_pieces(Resampler(rate / speed, new_rate), audio, cuts)
    np.testing.assert_allclose(pieces, whole, atol=1e-5, equal_nan=False)


@settings(seeded, max_examples=20)
@given(RATES, st.sampled_from([None, Shift.at(200)]), st.booleans(), st.floats(0, 7), CUTS)
def test_the_pipeline_finds_the_same_utterances_in_pieces(rate, shift, live, duration, cuts):
    audio = voice(rate)[: round((7 - duration) * rate)]

    def utterances(pieces):
        pipeline = RecordingPipeline(rate, {1: Prior(shift)}, live)
        return [
            u for u in pipeline.run(piece[None] for piece in pieces) if isinstance(u, Utterance)
        ]

    for one, whole in zip(utterances(split(audio, cuts)), utterances([audio]), strict=True):
        assert (one.span, one.first_sample) == (whole.span, whole.first_sample)
        assert one.shift.factor == pytest.approx(whole.shift.factor, abs=1e-3)
        np.testing.assert_array_equal(one.raw, audio[one.first_sample :][: len(whole.raw)])
