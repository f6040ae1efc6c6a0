import math

import numpy as np
import pytest

from helivox.acoustics.corrections.physspeed import SHAPES, Schedule, slow_down
from helivox.condition import Condition
from helivox.errors import BadInput
from tests.support import RATE, noise


@pytest.mark.parametrize("duration", [0, 1, 2, 2.5, 3, 3.7, 4, 10])
def test_the_default_schedule_is_the_papers_equation_8(duration):
    kappa = 2 * math.log(0.99 / 0.01) / (4 - 2)
    expected = 1.5 + (1.8 - 1.5) / (1 + math.exp(kappa * (duration - 3)))
    assert Schedule().speed(duration) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("shape", "speeds"),
    [
        ("binary", [1.8, 1.8, 1.5, 1.5]),
        ("linear", [1.8, 1.725, 1.65, 1.5]),
        ("smoothstep", [1.8, 1.753125, 1.65, 1.5]),
        ("sigmoid", [1.797, 1.7726, 1.65, 1.503]),
    ],
)
def test_each_shape_across_the_window(shape, speeds):
    assert [Schedule(shape).speed(d) for d in (2, 2.5, 3, 4)] == pytest.approx(speeds, abs=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_hours_of_audio_get_the_long_speed(shape):
    assert Schedule(shape).speed(10_000) == pytest.approx(1.5)


def test_physspeed_lowers_a_tone_that_16_khz_could_not_hold():
    tone = np.sin(2 * np.pi * 11_900 * np.arange(RATE) / RATE).astype("f4")
    slow = slow_down(tone, RATE, 1.7)
    assert len(slow) == pytest.approx(1.7 * 16_000, abs=1)
    assert np.abs(np.fft.rfft(slow)).argmax() * 16_000 / len(slow) == pytest.approx(7000, abs=1)


def test_soft_das_picks_each_utterances_speed_from_its_duration():
    front_end = Condition(front_end="soft-das").correction()
    stretches = [front_end.correct(noise(seconds), RATE).stretch for seconds in (0.5, 3, 8)]
    assert stretches == pytest.approx([1.8, 1.65, 1.5], abs=1e-3)


def test_resampling_leaves_air_untouched():
    front_end = Condition(depth_m=0, front_end="physspeed").correction()
    assert front_end.correct(noise(1), RATE).stretch == 1


@pytest.mark.parametrize(
    "condition",
    [Condition(speed=0), Condition(speed=math.nan), Condition(200, front_end="envelope", speed=2)],
)
def test_a_speed_that_cannot_apply_is_refused(condition):
    with pytest.raises(BadInput, match="speed"):
        condition.check()
