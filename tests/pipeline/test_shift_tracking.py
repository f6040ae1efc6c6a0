"""The shift, from the voice."""

from copy import replace

import numpy as np
import pytest

from helivox.acoustics import vad
from helivox.acoustics.corrections.envelope import monitor
from helivox.acoustics.gas import Shift
from helivox.acoustics.shift_tracking import Prior, ShiftTracker
from helivox.acoustics.simulation.streaming import simulator
from helivox.audio.decoding import RawFormat, read_audio
from helivox.audio.samples import resample
from helivox.condition import Condition
from helivox.manifest import read_manifest
from helivox.pipeline import conversion
from helivox.pipeline.channel import ChannelPipeline
from helivox.transcript import Options
from tests.support import (
    DIVE,
    RATE,
    cer,
    noise,
    notices,
    sample,
    save,
    segments,
    text_of,
    utterances,
)

FLOATS = Options(raw=RawFormat("f32le", RATE))
AIR, DEEP = sample("dive-air"), sample("dive-200m")


def at(factor):
    return simulator(RATE, Shift(factor, 2.5)).apply(AIR)


def shifts(*arguments, **settings):
    return [one.shift.factor for one in utterances(*arguments, **settings)]


def favouring(factor, frames):
    scores = np.maximum(-((np.log(vad.FACTORS / factor) / 0.1) ** 2) / 2, -9)
    outputs = np.tile(np.append(np.ones(vad.SCORES), scores), (frames, 1))
    outputs[:, vad.WEIGHT] = 0.6
    return vad.Frames(outputs.astype("f4"), np.zeros((frames, len(vad.BANDS_HZ)), "f4"))


@pytest.mark.parametrize(
    ("factor", "rate"), [(1.6, 16_000), (1.8, 22_050), (2.2, 44_100), (2.8, 48_000), (2.8, 96_000)]
)
def test_the_shift_is_found_at_any_rate(factor, rate):
    found = shifts(resample(at(factor), RATE, rate), rate=rate)
    assert found == pytest.approx([factor] * 3, rel=0.15)


@pytest.mark.parametrize("rate", [8_000, 16_000, RATE])
def test_air_and_unscrambled_speech_are_left_alone(rate):
    unscrambled = monitor(RATE, Shift.at(200)).apply(DEEP)
    for audio in AIR, AIR + noise(len(AIR) / RATE, 0.005), unscrambled:
        assert shifts(resample(audio, RATE, rate), rate=rate) == [1, 1, 1]


def test_a_change_of_depth_or_of_speaker_is_followed_at_once():
    found = shifts(np.concatenate([at(1.7), at(2.8), AIR, at(2.8)]))
    assert found == pytest.approx(np.repeat([1.7, 2.8, 1, 2.8], 3), rel=0.15)


def test_voices_with_hardly_a_pause_between_them_are_parted(pipeline):
    def sentence(audio):
        return audio[round(0.55 * RATE) : round(3.6 * RATE)]

    audio = np.concatenate([sentence(DEEP), sentence(AIR), sentence(DEEP)])
    assert len(utterances(audio, Prior(Shift(2), fixed=True))) == 1
    found = segments(pipeline.transcribe(audio.tobytes(), Condition(), FLOATS))
    assert [segment.shift > 2 for segment in found] == [True, False, True]
    assert all(cer(DIVE.partition(".")[0], segment.text) < 10 for segment in found)


def test_weak_evidence_follows_the_history_or_the_depth_and_strong_evidence_does_not():
    def settled(tracker, *heard):
        return [tracker.settle(favouring(*one)).shift.factor for one in heard][-1]

    assert settled(ShiftTracker(Prior()), *[(2.7, 200)] * 3, (1, 1)) == pytest.approx(2.7, rel=0.05)
    assert settled(ShiftTracker(Prior()), *[(1, 200)] * 3, (2.7, 1)) == 1
    assert settled(ShiftTracker(Prior(Shift(2.7))), (2.2, 1)) == pytest.approx(2.7, rel=0.1)
    assert settled(ShiftTracker(Prior(Shift(2.7))), (1.7, 200)) == pytest.approx(1.7, rel=0.05)
    assert settled(ShiftTracker(Prior(Shift())), (2.7, 200)) == pytest.approx(2.7, rel=0.05)


def test_a_voice_in_doubt_is_recognised_both_ways(pipeline, monkeypatch):
    air_but_only_just = np.maximum(favouring(1, 1).scores + 1.5, favouring(2.7, 1).scores)
    torn = property(lambda frames: air_but_only_just.repeat(len(frames), axis=0))
    monkeypatch.setattr(vad.Frames, "scores", torn)
    assert shifts(DEEP)[0] == 1
    for audio, factor in (DEEP, 2.7), (AIR, 1):
        first = segments(pipeline.transcribe(audio.tobytes(), Condition(), FLOATS))[0]
        assert first.shift == pytest.approx(factor, rel=0.05)
        assert "bell" in first.text


@pytest.mark.parametrize(("frames", "rival"), [(30, Shift()), (100, None)])
def test_a_short_phrase_in_helium_after_much_air_is_tried_in_air_too(frames, rival):
    tracker = ShiftTracker(Prior())
    *_, last = [tracker.settle(favouring(*one)) for one in [(1, 100)] * 4 + [(2, frames)]]
    assert (last.shift.factor, last.rival) == (pytest.approx(2, rel=0.05), rival)


def test_noise_changes_no_belief():
    tracker, noise = ShiftTracker(Prior()), favouring(1, 0)
    assert [tracker.settle(noise).shift.factor for _ in range(5)] == [1] * 5
    diver = tracker.settle(favouring(2.7, 200)).shift.factor
    assert [tracker.settle(noise).shift.factor for _ in range(5)] == pytest.approx(
        [diver] * 5, rel=0.05
    )


@pytest.mark.parametrize("fixed", [False, True])
def test_a_small_change_of_depth_does_not_restart_the_listeners_correction(fixed):
    pipeline = ChannelPipeline(RATE, Prior(Shift(2.6, 3.3), fixed))
    assert pipeline.expect(Prior(Shift(2.6, 3.31), fixed), 10) == []
    (change,) = pipeline.expect(Prior(Shift(2.0, 3.3), fixed), 10)
    assert change.shift == pipeline.shift == Shift(2.0, 3.3)


def test_air_and_helium_always_contradict_each_other():
    assert Prior(Shift(1.3)).is_contradicted_by(Shift())
    assert Prior(Shift()).is_contradicted_by(Shift(1.3))
    assert not Prior(Shift(2.75)).is_contradicted_by(Shift(2.5))


def test_unscrambling_says_when_it_had_no_voice_to_go_by(tmp_path):
    source = save(tmp_path / "in.wav", noise(3))
    (notice,) = conversion.unscramble(source, tmp_path / "out.wav", Condition())
    assert notice.reason.code == "no-voice"


def test_air_under_pressure_keeps_the_density_that_was_given():
    assert (
        ShiftTracker(Prior(given := Shift.at(30, 21, 79))).settle(favouring(1, 200)).shift == given
    )


@pytest.mark.parametrize(
    ("audio", "depth_m", "said"), [(AIR, 200, "in air or"), (DEEP, 0, "has a shift of 2.")]
)
def test_the_voice_wins_over_a_wrong_depth_with_one_notice(pipeline, audio, depth_m, said):
    events = list(pipeline.transcribe(audio.tobytes(), Condition(depth_m), FLOATS))
    assert cer(DIVE, text_of(events)) < 5
    assert [said in notice for notice in notices(events)] == [True]


def test_a_given_shift_overrides_the_voice_and_the_depth(pipeline):
    events = list(pipeline.transcribe(AIR.tobytes(), Condition(200, shift=1.5), FLOATS))
    assert {segment.shift for segment in segments(events)} == {1.5}
    assert not notices(events)


def test_a_resampling_front_end_spares_a_voice_in_air(pipeline):
    audio = np.concatenate([at(1.8), AIR]).tobytes()
    found = segments(pipeline.transcribe(audio, Condition(speed=1.7), FLOATS))
    assert [segment.shift for segment in found] == [1.7] * 3 + [1] * 3


def test_how_the_bytes_are_split_changes_no_shift(pipeline):
    data = np.concatenate([AIR, DEEP]).tobytes()
    pieces = (data[at : at + 3001] for at in range(0, len(data), 3001))
    live = segments(pipeline.transcribe(pieces, Condition(), replace(FLOATS, live=True)))
    assert live == segments(pipeline.transcribe(data, Condition(), FLOATS))


def test_unscrambling_corrects_the_diver_and_leaves_the_supervisor(tmp_path):
    source = save(tmp_path / "in.wav", np.concatenate([DEEP, AIR, DEEP]))
    assert conversion.unscramble(source, tmp_path / "out.wav", Condition()) == []
    (before,), (after,) = (read_audio(tmp_path / name)[0] for name in ("in.wav", "out.wav"))
    supervisor = slice(len(DEEP) + RATE, len(DEEP) + len(AIR) - RATE)
    assert len(after) == len(before)
    assert np.array_equal(after[supervisor], before[supervisor])
    assert shifts(after) == [1] * 9


@pytest.mark.parametrize(("name", "factor"), [("air", 1), ("paper", 1.82), ("deepest", 2.8)])
def test_another_simulators_shift_is_found_in_real_voices(shared, name, factor):
    rows = read_manifest(shared / "corpus" / "dev" / f"en-{name}.csv")[:30]
    found = np.array([shift for row in rows for shift in shifts(read_audio(row.audio)[0][0])])
    assert np.mean(np.abs(found / factor - 1) <= 0.15) >= 0.85
