"""Who is compared with whom, and what is live afterwards. The recogniser's answers are scripted."""

import os
from concurrent.futures import Future
from copy import replace

import pytest

from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.manifest import Row
from helivox.pipeline.routing import route
from helivox.recognition.lora import CONFIG, WEIGHTS
from helivox.recognition.starters import STARTER
from helivox.recognition.types import Hypothesis
from helivox.registry import Adapter
from helivox.store import files
from helivox.training import BadRows
from helivox_trainer.data.corpora import Corpora
from helivox_trainer.promotion import PromotionGate
from tests.support import MODEL, noise, sample, sample_path, save

MAYDAY = Row(1, sample_path("mayday-100m"), "abcd", language="en", depth_m=100)
STOP = Row(2, sample_path("stop-300m"), "abcd", language="en", depth_m=300)
DIVE = Condition(100, language="en")


class Bench:
    """Each adapter writes the text that it was made with, and the starter writes "a"."""

    model = MODEL

    def __init__(self, folder):
        self.folder, self.texts = folder, {STARTER: "a"}
        self.gate, self.corpora = PromotionGate(folder, MODEL), Corpora(folder)

    def upload(self, *rows):
        return self.corpora.add((row, [row.audio.read_bytes()]) for row in rows)

    def adapter(self, text, condition=DIVE, rows=(MAYDAY,), held_back=(1,)):
        (self.folder / WEIGHTS).write_text(text)
        (self.folder / CONFIG).write_text('{"peft_type": "LORA", "r": 1, "lora_alpha": 1}')
        card = Adapter(
            MODEL, condition, "envelope/1", corpus=self.upload(*rows), held_back=held_back
        )
        version = self.gate.registry.add_adapter(self.folder, card).version
        self.texts[version] = text
        return version

    def promote(self, version, name="", force=False):
        return self.gate.promote(self, version, name, force, corpus="")

    def live(self, condition=DIVE):
        return route(condition, self.gate.registry, MODEL).default.adapter

    def submit(self, request, deadline=None):
        (answer := Future()).set_result(Hypothesis(self.texts[request.adapter], (), 1, "en", 1, ""))
        return answer


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def test_a_worse_adapter_needs_force_and_each_rollback_goes_one_back(bench):
    good, worse = bench.adapter("abc"), bench.adapter("ab")
    promotion = bench.promote(good)
    assert (promotion.rows, promotion.candidate_cer, promotion.incumbent_cer) == (1, 25, 75)
    with pytest.raises(BadInput, match=r"50.0% CER against 25.0%"):
        bench.promote(worse)
    bench.promote(worse, force=True)
    assert bench.live() == worse
    assert [bench.gate.roll_back("en-100m").adapter for _ in range(2)] == [good, None]
    with pytest.raises(BadInput, match="no adapter to roll back"):
        bench.gate.roll_back("en-100m")


def test_a_new_neighbour_never_switches_a_live_adapter_off(bench):
    bench.promote(first := bench.adapter("ab"))
    bench.promote(second := bench.adapter("abc", near := replace(DIVE, depth_m=105)))
    assert (bench.live(), bench.live(near)) == (first, second)
    bench.gate.roll_back("en-105m")
    bench.gate.save("bell", nearer := replace(DIVE, depth_m=110))
    assert bench.live(near) == bench.live(nearer) == first


def test_another_gas_gets_its_own_condition_and_a_foreign_one_is_refused(bench):
    bench.promote(first := bench.adapter("ab"))
    second = bench.adapter("abc", rich := replace(DIVE, o2_pct=21))
    for version in second, bench.adapter("abc", replace(DIVE, language="zh")):
        with pytest.raises(BadInput, match="was trained for"):
            bench.promote(version, "en-100m")
    bench.promote(second)
    assert (bench.live(), bench.live(rich)) == (first, second)


def test_an_adapter_for_any_language_is_compared_with_each_languages_own(bench):
    bench.promote(bench.adapter("abc"))
    with pytest.raises(BadInput, match=r"50.0% CER against 25.0%"):
        bench.promote(bench.adapter("ab", Condition(100)))


def test_rows_in_air_or_that_either_adapter_has_seen_prove_nothing(bench):
    in_air = replace(MAYDAY, depth_m=0)
    bench.promote(bench.adapter("ab", rows=(MAYDAY, STOP), held_back=(2,)))
    for version in (
        bench.adapter("abc"),
        bench.adapter("abc", rows=[replace(in_air, audio=STOP.audio)]),
    ):
        with pytest.raises(BadInput, match="no heliox speech that neither"):
            bench.promote(version)


def test_stray_files_among_the_conditions_stop_no_request(bench):
    bench.promote(version := bench.adapter("ab"))
    for name in "._en-100m.json", "en-100m copy.json", "broken.json":
        (bench.folder / "conditions" / name).write_text("?")
    assert bench.live() == version


def test_an_upload_unifies_speakers_and_refuses_silence_and_speech_with_no_text(bench, tmp_path):
    corpus = bench.upload(replace(MAYDAY, speaker="Li"), replace(STOP, speaker="ｌi", text="стоп"))
    assert [(c.row.speaker, c.row.kind) for c in bench.corpora.clips(corpus)] == [
        ("Li", "word")
    ] * 2
    with pytest.raises(BadRows) as raised:
        bench.upload(
            replace(MAYDAY, text=""),
            replace(STOP, audio=save(tmp_path / "a.wav", 0 * sample("stop-300m"))),
            replace(STOP, line=3, text="", audio=save(tmp_path / "b.wav", noise(2))),
        )
    untold, silent = raised.value.problems
    assert "seems to hold speech" in untold
    assert "silent" in silent


def test_an_upload_clears_away_one_that_was_killed_long_ago(bench):
    folder = bench.folder / "recordings"
    with files.staging(folder) as killed, files.staging(folder) as under_way:
        os.utime(killed, (0, 0))
        bench.upload(MAYDAY)
        assert (killed.exists(), under_way.exists()) == (False, True)
