from copy import replace

import pytest

from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.recognition.whisper.windows import WINDOWS
from helivox.training import BadRows, JobSpec
from helivox_trainer.data import corpora
from helivox_trainer.data.examples import count, plan, trained_windows
from helivox_trainer.data.splits import split
from helivox_trainer.recipes.table import RECIPES, check_corpus, recipe_for
from tests.trainer.support import clips

PAPER = JobSpec(recipe="prl-das")


def pairs(part):
    return {(clip.row.speaker, clip.row.pair) for clip in part}


def steps(train, recipe, most):
    return recipe.steps_for(count(train, recipe, most))


def test_loso_tests_one_speaker_and_splits_the_others_nine_to_one_by_pair():
    parts = split(clips("abc"), "b")
    assert [len(part) for part in (parts.train, parts.dev, parts.test)] == [72, 8, 40]
    assert {clip.row.speaker for clip in parts.test} == {"b"}
    assert "b" not in {clip.row.speaker for clip in parts.train + parts.dev}
    assert not pairs(parts.train) & pairs(parts.dev)


def test_without_loso_a_tenth_is_held_back_and_row_order_changes_nothing():
    parts, backwards = split(clips(), None), split(clips()[::-1], None)
    assert [len(part) for part in (parts.train, parts.dev, parts.test)] == [64, 8, 8]
    assert not pairs(parts.test) & pairs(parts.train + parts.dev)
    assert pairs(parts.test) == pairs(backwards.test)


def test_a_copy_of_a_test_recording_is_never_trained_on():
    originals = clips(pair=None)
    copies = [replace(c, row=replace(c.row, line=c.row.line + 999, speaker="z")) for c in originals]
    for speaker in None, "a":
        parts = split(originals + copies, speaker)
        assert not {c.digest for c in parts.test} & {c.digest for c in parts.train + parts.dev}


def test_what_would_stop_a_job_is_reported_by_row():
    long = [replace(clip, duration=20) if clip.row.line in (2, 3) else clip for clip in clips()]
    check_corpus(JobSpec(), long)
    for spec, corpus, problem in [
        (PAPER, long, r"^line 3: .*20.0 s is too long.* slowed down$"),
        (JobSpec(loso=True), clips("a"), "line 0: a is the only diver"),
        (JobSpec(loso=True), clips(speaker=None), "line 0: LOSO needs its speaker"),
        (JobSpec(loso=True), clips("ab")[:42], "without a"),
        (JobSpec(), clips("a", 2), "at least 3"),
    ]:
        with pytest.raises(BadRows, match=problem):
            check_corpus(spec, corpus)


@pytest.mark.parametrize(
    "spec",
    [
        JobSpec(recipe="magic"),
        JobSpec(max_examples=0),
        JobSpec(learning_rates=(float("nan"),)),
        JobSpec(speed=9),
        JobSpec(speed=1.5, sweep_speed=True),
    ],
)
def test_an_impossible_spec_is_refused(spec):
    with pytest.raises(BadInput):
        recipe_for(spec)


def test_the_papers_recipe_repeats_sentences_and_resamples_only_heliox():
    corpus, recipe = clips("a", 8) + clips("b", 8, kind="word"), recipe_for(PAPER)
    planned = steps(corpus, recipe, None)
    assert planned == 3 * (16 * 5 + 16) / 16
    examples = plan(corpus, recipe.front_end, recipe, 16 * planned, seed=1)
    for clip in corpus:
        own = [example for example in examples if example.clips == (clip,)]
        assert len(own) == (15 if clip.row.kind == "sentence" else 3)
        assert own[0].duration == pytest.approx(clip.duration * (1.7 if clip.is_heliox else 1))
    assert (recipe.short_windows, trained_windows(examples, (30,))) == (False, (30,))

    ablated = recipe_for(replace(PAPER, no_air=True, no_oversampling=True))
    assert steps(corpus, ablated, None) == 3
    assert all(one.clips[0].is_heliox for one in plan(corpus, recipe.front_end, ablated, 48, 1))


def test_tuned_adds_noises_simulated_heliox_and_long_utterances_and_knows_its_windows():
    recipe = RECIPES["tuned"]
    examples = plan(clips(), Condition(), recipe, 1000, seed=1)
    assert examples == plan(clips(), Condition(), recipe, 1000, seed=1)
    assert 25 < sum(not example.text for example in examples) < 75
    assert 150 < sum(example.simulated for example in examples) < 350
    assert 15 < max(example.duration for example in examples) <= 30
    assert trained_windows(examples, WINDOWS)[:2] == (3, 4)
    slow = plan([replace(clip, duration=9) for clip in clips()], Condition(), recipe, 200, seed=1)
    assert trained_windows(slow, WINDOWS)[0] == 10


def test_planning_looks_at_each_clip_a_fixed_number_of_times(monkeypatch):
    looks, condition_for = [], corpora.condition_for
    monkeypatch.setattr(corpora, "condition_for", lambda *a: looks.append(1) or condition_for(*a))
    plan(train := clips(pairs=100), Condition(), RECIPES["tuned"], len(train), seed=1)
    assert len(looks) < 5 * len(train)
