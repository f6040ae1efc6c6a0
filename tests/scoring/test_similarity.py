import json
import math

import pytest

from helivox import samples
from helivox.scoring.semantic import SemanticSimilarity
from helivox.scoring.similarity import comprehensive, comprehensive_grid, jaccard, words
from tests.support import helivox


def test_chinese_is_split_into_words_and_numbers_count_once():
    assert words("潜水员，OK？下降十四米") == ["潜水员", "ok", "下降", "14", "米"]
    assert jaccard("启用应急气瓶", "启用气瓶。") == pytest.approx(100 * 2 / 3)
    assert (jaccard("Down fourteen", "down 14!"), jaccard("stop", "")) == (100, 0)


def test_comprehensive_similarity_is_the_mean_of_bm25_both_ways():
    texts = ["all stop", "give me more slack"], ["stop stop", "slack"]
    scores = comprehensive_grid(*texts, rows=2)
    assert comprehensive(*texts) == pytest.approx(scores.diagonal())

    def bm25(count, length, mean_length):
        return math.log(2) * count * 2.5 / (count + 1.5 * (0.25 + 0.75 * length / mean_length))

    assert scores[0, 0] == pytest.approx((2 * bm25(1, 2, 3) + bm25(2, 2, 1.5)) / 2)
    assert scores[1, 1] == pytest.approx((bm25(1, 4, 3) + bm25(1, 1, 1.5)) / 2)
    assert scores[0, 1] == scores[1, 0] == comprehensive(["a"], [""])[0] == 0


def test_meaning_outlasts_another_wording_or_language():
    heard = ["It is freezing in this water", "水很冷", "Give me slack", ""]
    same, translated, other, nothing = SemanticSimilarity()(["The water is very cold."] * 4, heard)
    assert min(same, translated) > other + 30
    assert nothing == 0


def test_evaluate_gives_the_three_scores_and_the_heat_map(tmp_path):
    done = helivox(
        "evaluate", samples.MANIFEST, "--similarity", "--heat-map", tmp_path / "a.png", "--json"
    )
    report = json.loads(done.stdout)
    assert min(report["jaccard"], report["semantic"], report["by_kind"]["word"]["jaccard"]) > 70
    assert all(item["cs"] > 0 for item in report["items"])
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
