"""The clock is the test's own, so hours pass in a moment."""

import numpy as np
import pytest

from helivox.live.sources.timeline import Piece, Timeline

RATE = 1000


def play(arrivals, size=20, timed=True, slack=0.01):
    """`arrivals` has the number of each piece, and when it came."""
    timeline, blocks = Timeline(99.0), []
    for number, now in arrivals:
        position = number * size / RATE if timed else None
        piece = Piece(np.full((1, size), number + 1, "f4"), RATE, position, slack)
        blocks += timeline.push(piece, now)
    return blocks + timeline.flush()


def time_of(blocks, number):
    block = next(block for block in blocks if number + 1 in block.samples)
    return block.start + np.argmax(block.samples[0] == number + 1) / RATE


def on_time(numbers, start=100.0):
    return [(number, start + (number + 1) * 0.02) for number in numbers]


def test_jitter_and_a_stall_do_not_move_the_audio():
    delays = np.random.default_rng(0).exponential(0.03, 1500)
    delays[700:850] += np.linspace(3, 0, 150)
    times = np.maximum.accumulate([now for _, now in on_time(range(1500))] + delays)
    blocks = play(enumerate(times), slack=0.15)
    assert all(block.follows and not block.lost for block in blocks[1:])
    for number in 0, 699, 700, 1499:
        assert time_of(blocks, number) == pytest.approx(100 + number * 0.02, abs=0.02)


@pytest.mark.parametrize("lost", [1, 30, 3000])
def test_a_loss_leaves_what_follows_in_its_place(lost):
    blocks = play(on_time([*range(50), *range(50 + lost, 100 + lost)]))
    assert time_of(blocks, 50 + lost) == pytest.approx(101 + lost * 0.02, abs=0.002)
    is_gap = lost == 3000
    assert sum(not block.follows for block in blocks[1:]) == is_gap
    assert sum(block.lost for block in blocks) == pytest.approx(0 if is_gap else lost * 0.02)


@pytest.mark.parametrize("ppm", [-300, 300])
def test_a_sound_cards_drift_does_not_add_up_and_no_sample_is_touched(ppm):
    count, pace = 60_000, 0.2 * (1 + ppm / 1e6)  # three hours, and 3.6 s of drift
    blocks = play(((n, 100 + (n + 1) * pace) for n in range(count)), size=200, timed=False)
    assert blocks[-1].end == pytest.approx(100 + count * pace, abs=0.01)
    assert all(block.follows for block in blocks[1:])
    samples = np.concatenate([block.samples[0] for block in blocks])
    np.testing.assert_array_equal(samples, np.arange(1, count + 1).repeat(200))


def test_a_first_burst_is_audio_from_before():
    blocks = play([(n, max(100.0, 99.5 + (n + 1) * 0.02)) for n in range(100)])
    assert time_of(blocks, 99) == pytest.approx(99.5 + 99 * 0.02, abs=0.002)


def test_a_sender_with_no_clock_may_stall_and_catch_up_or_pause():
    stalled = [(n, max(now, 104) if n > 50 else now) for n, now in on_time(range(300))]
    blocks = play([*stalled, *on_time(range(300, 350), 130)], timed=False)
    assert time_of(blocks, 51) == pytest.approx(101.02, abs=0.002)
    assert time_of(blocks, 300) == pytest.approx(136, abs=0.002)


def test_a_sender_whose_clock_stands_still_between_its_calls_is_timed_by_ours():
    blocks = play([*on_time(range(100)), *on_time(range(100, 200), 160)])
    assert time_of(blocks, 100) == pytest.approx(162, abs=0.002)


def test_audio_that_a_card_dropped_without_a_word_becomes_a_gap():
    blocks = play([*on_time(range(100)), *on_time(range(100, 1000), 100.8)], timed=False)
    assert time_of(blocks, 999) == pytest.approx(100.8 + 999 * 0.02, abs=0.01)


def test_a_wild_timestamp_moves_nothing():
    numbers = [*range(50), 10**6, *range(51, 100)]
    blocks = play(zip(numbers, (now for _, now in on_time(range(100))), strict=True))
    assert time_of(blocks, 99) == pytest.approx(100 + 99 * 0.02, abs=0.002)
