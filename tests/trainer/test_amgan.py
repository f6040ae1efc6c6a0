import json
from copy import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

from helivox.audio.decoding import read_audio
from helivox.condition import Condition
from helivox.corpus.folders import collect, manifest_text
from helivox.errors import BadInput
from helivox.pipeline.routing import route, voice_for
from helivox.recognition.lora import WEIGHTS
from helivox.recognition.starters import starter_for
from helivox.registry import Adapter, Registry, SavedCondition
from helivox.training import JobSpec
from helivox_trainer import loop
from helivox_trainer.data.corpora import Corpora
from helivox_trainer.models.whisper.network import StockEncoder
from helivox_trainer.promotion import PromotionGate
from helivox_trainer.recipes.amgan.gan import GanTrainer
from helivox_trainer.recipes.amgan.pairs import Pairs
from helivox_trainer.recipes.table import RECIPES, check_corpus
from tests.support import MODEL, helivox, sample_path
from tests.trainer.support import clips, make_corpus, same

DIVE = Condition(100, 21, language="en")


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return collect([make_corpus(tmp_path_factory.mktemp("corpus"), takes=1)], DIVE)[0]


@pytest.fixture(scope="module")
def pairs(rows, tmp_path_factory):
    corpora = Corpora(tmp_path_factory.mktemp("store"))
    stored = corpora.clips(corpora.add((row, [row.audio.read_bytes()]) for row in rows))
    return lambda simulate: Pairs(stored, corpora, simulate, seed=1)


@pytest.mark.parametrize("recipe", ["amgan", "amgan-paper"])
def test_a_generator_learns_from_a_pair_that_is_not_in_step_and_resumes_exactly(
    pairs, recipe, tmp_path
):
    pair = pairs(simulate=False)[0]
    pair = replace(pair, air=np.pad(pair.air, (3_000, 0)))

    def train(folder, fail_at=None):
        def pairs_for(step):
            assert step != fail_at
            return [pair]

        settings = RECIPES[recipe]
        encoder = StockEncoder(MODEL) if settings.matching else None
        trainer = GanTrainer(recipe == "amgan", settings, encoder, seed=1)
        return loop.train(trainer, settings, 2e-3, 1, 10, pairs_for, tmp_path / folder).losses

    losses = train("whole")
    assert losses[-1] < 0.97 * losses[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_EVERY_S", 0)
        with pytest.raises(AssertionError):
            train("broken", fail_at=4)
    assert train("broken") == losses
    assert same(*(load_file(tmp_path / name / WEIGHTS) for name in ("whole", "broken")))


def test_ours_also_learns_from_simulated_dives_with_breathing(pairs):
    drawn = [pairs(simulate=True)[index] for index in range(16)]
    assert {(pair.in_step, bool(pair.lead)) for pair in drawn} == {
        (False, False),
        (True, False),
        (True, True),
    }


def test_a_corpus_with_no_pairs_is_refused():
    with pytest.raises(BadInput, match="3 pairs"):
        check_corpus(JobSpec(recipe="amgan"), clips(pair=None))


def test_a_promoted_generator_changes_the_voice_and_no_caption(rows, tmp_path, recogniser):
    def run(*words):
        done = helivox(*words, data_dir=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def voice(*flags):
        run("unscramble", sample_path("stop-300m"), tmp_path / "out.wav", "--depth", 300, *flags)
        return read_audio(tmp_path / "out.wav")[0]

    (manifest := tmp_path / "pairs.csv").write_text(manifest_text(rows, tmp_path))
    report = json.loads(
        run("train", manifest, "--recipe", "amgan", "--max-examples", 12, "--local", "--json")
    )
    version, stages = report["adapter"], report["protocols"]["served"]
    assert [(s["stage"], "cs" in s) for s in stages] == [
        ("raw", True),
        ("corrected", True),
        ("generated", True),
    ]

    gate, before, own = (
        PromotionGate(tmp_path / "store", MODEL),
        voice(),
        voice("--adapter", version),
    )
    assert gate.promote(recogniser, version, "", True, "").rows == 1
    assert not np.array_equal(before, own)
    np.testing.assert_array_equal(voice(), own)
    assert route(DIVE, gate.registry, MODEL).default.adapter == "starter"
    asked = route(replace(DIVE, front_end="amgan"), gate.registry, MODEL).default
    assert (asked.adapter, asked.generator) == (None, gate.registry.generator(version))

    elsewhere = PromotionGate(tmp_path / "elsewhere", MODEL)
    assert (
        elsewhere.import_adapter(gate.registry.folder(version), Condition(), None).version
        == version
    )
    gate.roll_back("voice-any-depth")
    assert voice_for(DIVE, gate.registry) is None
    assert (
        "needs a generator" in helivox("transcribe", "-", "--front-end", "amgan", stdin=b"").stderr
    )


def test_a_voice_takes_no_request_from_a_neighbours_adapter(tmp_path):
    registry = Registry(tmp_path)
    card = Adapter(MODEL, Condition(110, language="zh"), "envelope/1")
    own = registry.add_adapter(starter_for(MODEL).folder, card).version
    registry.update("zh", lambda _: SavedCondition("zh", card.condition, (own,)))
    registry.update("voice", lambda _: SavedCondition("voice", Condition(100), only_voice=True))
    assert route(Condition(100, language="zh"), registry, MODEL).default.adapter == own
