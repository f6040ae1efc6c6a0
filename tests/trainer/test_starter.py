import json
from collections import Counter
from copy import replace
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from helivox.audio.samples import levelled
from helivox.manifest import read_manifest
from helivox.recognition.lora import WEIGHTS, window_for
from helivox.recognition.starters import STARTER, starter_for
from helivox.recognition.whisper.features import log_mel
from helivox.recognition.whisper.windows import WINDOWS
from helivox_trainer.data.air_examples import AirCorpus
from helivox_trainer.data.spelling import respelt, respelt_rows
from helivox_trainer.models.family import TrainingExample
from helivox_trainer.models.whisper.network import Inputs, summed_losses
from helivox_trainer.recipes.table import RECIPES
from tests.support import MODEL, helivox, noise, request, sample_path, save
from tests.trainer.support import make_corpus, train, whisper_with_lora

RECIPE = RECIPES[STARTER]


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    """One with heliox too, and one of speech in air with bare texts."""
    folder = make_corpus(tmp_path_factory.mktemp("corpus"), takes=1)
    helivox("corpus", folder, "-o", folder / "all.csv", "--depth", 100, "--language", "en")
    save(folder / "hiss.wav", noise(2))
    rows = [row for row in read_manifest(folder / "all.csv") if row.domain == "air"]
    bare = (f"{r.audio},{r.text.lower().replace(',', '').replace('.', '')},en\n" for r in rows)
    (folder / "air.csv").write_text("audio,text,language\nhiss.wav,,\n" + "".join(bare))
    return folder / "all.csv", folder / "air.csv"


@pytest.mark.parametrize(
    ("text", "reading", "language", "expected"),
    [
        ("go to fourteen meters now", "Go to 14 meters, now", "en", "Go to 14 meters, now."),
        ("go to fourteen meters", "Go to 40 meters.", "en", "Go to fourteen meters."),
        ("is mister holmes there", "Is Mr. Homes there?", "en", "Is Mr. Holmes there?"),
        ("DO NOT LIFT", "Do lift. Thank you.", "en", "Do not lift."),
        ("at five o'clock", "", "en", "At five o'clock."),
        ("agua y aire", "", "es", "Agua y aire."),
        ("i think it's valve b", "", "en", "I think it's valve B."),
        ("下潜三十米然后停止", "夏潜30米,然后停止", "zh", "下潜30米，然后停止。"),
    ],
)
def test_the_spelling_is_whispers_and_the_words_stay_the_labels(text, reading, language, expected):
    assert respelt(text, reading, language) == expected


def test_only_bare_texts_are_respelt(recogniser, manifests):
    rows = read_manifest(manifests[1])
    rows[1] = replace(rows[1], text="leaving, as typed")
    texts = [row.text for row in respelt_rows(recogniser, rows)]
    assert texts[:2] == ["", "leaving, as typed"]
    assert texts[2].startswith("The water is very cold")
    assert texts[3].startswith("I am leaving the bell")


def test_the_plan_covers_languages_lengths_and_noise_and_follows_its_seed(manifests):
    rows = read_manifest(manifests[1])
    corpus = AirCorpus([*rows, replace(rows[1], language="zh")])
    planned = corpus.plan(RECIPE, WINDOWS, 1_000, seed=1)
    assert planned == corpus.plan(RECIPE, WINDOWS, 1_000, seed=1)
    assert Counter(example.language for example in planned) == {"en": 800, "zh": 200}
    assert 20 < sum(not example.text for example in planned) < 70
    assert 30 in {window_for(corpus.duration(example), WINDOWS) for example in planned}
    for example in planned[:12]:
        clean = corpus.clean(example)
        assert len(corpus.heard(example, clean)) == pytest.approx(len(clean), abs=80)
        assert len(clean) / 16_000 <= corpus.duration(example) + 0.001


def test_the_distance_is_that_from_the_clean_speech(whisper):
    clean = log_mel(levelled(request(end=2).samples), 80, 3)
    inputs, network = (
        Inputs.of(clean, "I am", whisper.tokenizer("en")),
        whisper_with_lora(RECIPE),
    )
    with torch.no_grad():
        unpaired, same, other = (
            summed_losses(network, [replace(inputs, clean=features)])[1]
            for features in (None, clean, np.flip(clean, 0).copy())
        )
    assert unpaired == 0 <= same < 0.01 < 0.1 < other


def test_tuning_goes_on_from_the_starter(whisper, tmp_path):
    example = TrainingExample(request(end=2).samples, "I", "en")
    start = starter_for(MODEL).folder
    train(whisper, RECIPES["tuned"], 1e-3, 1, lambda _: [example], tmp_path, start)
    before, after = load_file(start / WEIGHTS), load_file(tmp_path / WEIGHTS)
    assert before.keys() == after.keys()
    assert all(0 < np.abs(after[name] - before[name]).max() < 2e-3 for name in before)


def test_a_starter_of_ones_own_serves_every_depth_once_promoted(manifests, tmp_path):
    run = partial(helivox, data_dir=tmp_path)
    flags = "--local", "--recipe", STARTER, "--max-examples", 24, "--json"
    assert "starter trains on speech in air" in run("train", manifests[0], *flags).stderr
    assert "starter takes only" in run("train", manifests[1], *flags, "--loso").stderr

    done = run("train", manifests[1], *flags)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    stages = [stage["stage"] for stage in report["protocols"]["served"]]
    assert stages == ["corrected", "adapted", "air before", "air after"]
    assert "simulated" in report["findings"][-1]

    promoted = run("adapters", "promote", report["adapter"], "--force", "--local")
    assert promoted.stdout == f"{report['adapter']} is live in any-depth\n"
    files = map(sample_path, ("mayday-100m", "stop-300m"))
    lines = run("transcribe", *files, "--format", "jsonl").stdout.splitlines()
    assert [json.loads(line)["adapter"] for line in lines] == [report["adapter"]] * 2
