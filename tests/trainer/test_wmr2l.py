import json
import math
from contextlib import closing
from copy import replace
from datetime import UTC, datetime

import numpy as np
import pytest
import torch

from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.live.entries import Kind
from helivox.live.sources.timeline import Block
from helivox.manifest import UNLABELLED
from helivox.pipeline.routing import route
from helivox.recognition.starters import starter_for
from helivox.registry import Adapter, Registry, SavedCondition
from helivox.training import JobSpec
from helivox_cli.unlabelled import Archive
from helivox_frontend.records.archive import ArchiveWriter
from helivox_frontend.records.records import Records
from helivox_trainer.models.perturbations import PERTURBATIONS, perturbed
from helivox_trainer.recipes.table import check_corpus
from helivox_trainer.recipes.wmr2l import reliability
from helivox_trainer.recipes.wmr2l.labels import resumed
from tests.support import MODEL, RATE, helivox, noise, sample, sample_path, save, segments
from tests.trainer.support import clips


def test_only_a_token_that_is_unsure_and_has_one_strong_rival_is_turned_down():
    sure, spread, rivalled = [0.97, 0.01, 0.01, 0.01], [0.4, 0.2, 0.2, 0.2], [0.5, 0.48, 0.01, 0.01]
    weights = reliability.token_weights(torch.tensor([sure, sure, spread, rivalled]))
    confidence = np.array([0.97, 0.97, 0.4, 0.5])
    z_c, z_d = (0.5 - confidence.mean()) / confidence.std(), math.sqrt(3)
    np.testing.assert_allclose(weights, [1, 1, 1, math.exp(-(z_c**2 + z_d**2) / 2)], rtol=1e-4)
    assert list(reliability.token_weights(torch.tensor([sure, rivalled]))) == [1, 1]


@pytest.mark.parametrize(("variant", "to"), [(None, 0.2), ("strong-masking", 0)])
def test_masking_turns_down_most_of_the_surest_tokens_and_no_other(variant, to):
    weights = np.tile(np.float32([1, 0.5]), 2000)
    masked = reliability.masked(
        weights, reliability.MASKED_WEIGHTS[variant], np.random.default_rng(0)
    )
    assert (set(masked[::2]), set(masked[1::2])) == ({1, np.float32(to)}, {0.5})
    assert np.mean(masked[::2] < 1) == pytest.approx(0.6, abs=0.04)


def test_inconsistency_is_distinct_hypotheses_times_their_error_rate():
    assert reliability.inconsistency("All stop.", ["all stop", "All, stop!"]) == 0
    assert (
        reliability.inconsistency("all stop", ["all stop", "a stop", "a top", "a top"])
        == 3 * 2.5 / 4
    )


@pytest.mark.parametrize("way", PERTURBATIONS)
def test_a_perturbation_changes_the_sound_and_leaves_the_windows_end_silent(way):
    features = np.full((80, 200), -1, "f4")
    features[:, :150] = np.random.default_rng(0).random((80, 150))
    one, other = (perturbed(features, 150, np.random.default_rng(seed), way) for seed in (1, 2))
    assert (one.shape, (one[:, 176:] == -1).all(), np.array_equal(one, other)) == (
        (80, 200),
        True,
        False,
    )


def test_labelling_carries_on_after_a_crash_in_the_middle_of_a_line(tmp_path):
    (path := tmp_path / "labels").write_text("[1]\n[2]\n[3")
    asked = []
    found = list(
        resumed(path, range(1, 41), lambda n: asked.append(n) or [n], list[int], threads=2)
    )
    assert (found, sorted(asked)) == ([(n, [n]) for n in range(1, 41)], list(range(3, 41)))
    assert list(resumed(path, range(1, 41), None, list[int])) == found


def test_each_recipe_refuses_the_others_rows_and_settings():
    for spec, given, cause in [
        (JobSpec(recipe="wmr2l"), clips(), "every row has a text"),
        (JobSpec(), clips(text="", kind=UNLABELLED), "only wmr2l"),
        (JobSpec(task="translate"), clips(), "only wmr2l"),
        (JobSpec(recipe="wmr2l", variant="other"), clips(), "unknown variant"),
        (JobSpec(recipe="wmr2l", task="sing"), clips(), "unknown task"),
    ]:
        with pytest.raises(BadInput, match=cause):
            check_corpus(spec, given)


def test_the_archive_gives_its_utterances_and_corrections_as_their_labels(tmp_path, monkeypatch):
    monkeypatch.setenv("HELIVOX_DATA_DIR", str(tmp_path))
    with closing(Records(tmp_path / "vessel")) as records:
        block = Block(sample("dive-200m")[None], RATE, now := records.logbook.clock.now() - 9)
        with closing(ArchiveWriter(records.archive, "Diver", block, datetime.now(UTC))) as file:
            file.write(block.samples)
        for start, channel in (0.5, "Diver"), (4.5, "Diver"), (1, "Unrecorded"):
            own = {"duration": 3, "depth_m": 200, "shift": 2.7, "language": "en"}
            records.logbook.add(Kind.CAPTION, "wrong", now + start, channel=channel, **own)
        records.correct(1, "I am leaving the bell.", "anna")
    rows = Archive("1h", None, (), None, True, False).rows(Condition(), tmp_path)
    assert [(row.text, row.kind, row.depth_m) for row in rows] == [
        ("I am leaving the bell.", None, 200),
        ("", UNLABELLED, 200),
    ]


def test_a_folder_teaches_an_adapter_that_needs_force_and_is_gone_on_from(tmp_path):
    def train(*words):
        done = helivox("train", *words, "--recipe", "wmr2l", "--local", "--json", data_dir=tmp_path)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), done.stderr

    (folder := tmp_path / "dives").mkdir()
    save(
        folder / "watch.flac",
        np.concatenate([sample("dive-200m"), noise(30, 0.001), sample("stop-300m")]),
    )
    (folder / "broken.wav").write_text("not audio")
    report, said = train(folder)
    assert ("broken.wav" in said, report["spec"]["start"]) == (True, "starter")
    assert "labelled 4 utterances" in report["findings"][0]
    assert "--force" in report["findings"][1]
    assert report["condition"]["shift"] == pytest.approx(2.7, abs=0.25)
    promote = "adapters", "promote", report["adapter"], "--condition", "bell", "--local"
    assert "--force" in helivox(*promote, data_dir=tmp_path).stderr
    assert "is live in bell" in helivox(*promote, "--force", data_dir=tmp_path).stdout

    (tmp_path / "none.csv").write_text(
        f"audio\n{sample_path('dive-200m')}\n{sample_path('stop-300m')}\n"
    )
    save(tmp_path / "hiss.wav", noise(2))
    (tmp_path / "test.csv").write_text(f"audio,text\n{sample_path('stop-300m')},Stop\nhiss.wav,\n")
    flags = (
        "--test",
        tmp_path / "test.csv",
        "--depth",
        200,
        "--language",
        "en",
        "--condition",
        "bell",
    )
    later, _ = train(tmp_path / "none.csv", *flags, "--variant", "self-training")
    assert (later["spec"]["start"], later["tasks"]["final"]["rows"]["train"]) == (
        report["adapter"],
        3,
    )
    assert (
        "--condition"
        in helivox("train", folder, "--recipe", "wmr2l", "--local", data_dir=tmp_path).stderr
    )
    assert [(s["stage"], s["rows"], s["invented"]) for s in later["protocols"]["served"]] == [
        ("before", 2, 0),
        ("adapted", 2, 0),
    ]


def test_translation_gives_english_and_keeps_to_its_own_adapters(pipeline, shared, tmp_path):
    clip = min((shared / "corpus" / "dev" / "air").glob("ai-*"))
    said, english = (
        segments(pipeline.transcribe(clip, Condition(0, language="zh", task=task)))[0]
        for task in (None, "translate")
    )
    assert (said.text.isascii(), english.text.isascii(), english.language) == (False, True, "zh")
    assert (said.adapter, english.adapter) == (starter_for(MODEL).version, None)

    registry, dive = Registry(tmp_path), Condition(200, language="zh")
    card = Adapter(MODEL, replace(dive, task="translate"), "envelope/1")
    own = registry.add_adapter(starter_for(MODEL).folder, card).version
    registry.update("to-english", lambda _: SavedCondition("to-english", card.condition, (own,)))
    for given, adapter, translates in [
        (dive, "starter", False),
        (replace(dive, task="translate"), own, True),
        (Condition(name="to-english"), own, True),
        (Condition(name="to-english", task="transcribe"), "starter", False),
    ]:
        routed = route(given, registry, MODEL).default
        assert (routed.adapter, routed.translates) == (adapter, translates)
    with pytest.raises(BadInput, match="not trained to translate"):
        route(Condition(adapter="starter", task="translate"), registry, MODEL)


def test_the_recipe_learns_to_translate(shared, tmp_path):
    files = sorted((shared / "corpus" / "paired-zh" / "paper").glob("ai-*S0150*"))[:2]
    (tmp_path / "a.csv").write_text("".join(f"{line}\n" for line in ("audio", *files)))
    flags = (
        "--recipe",
        "wmr2l",
        "--task",
        "translate",
        "--language",
        "zh",
        "--max-examples",
        2,
        "--local",
    )
    done = helivox("train", tmp_path / "a.csv", *flags, data_dir=tmp_path)
    (card,) = Registry(tmp_path / "store").adapters()
    assert (done.returncode, card.condition.task, card.windows) == (0, "translate", (30,))
