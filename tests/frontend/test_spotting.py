import pytest

from helivox.live.entries import Phrase
from helivox_frontend.alerts.spotting import DEFAULT_PHRASES, spot


def found(text, phrases=DEFAULT_PHRASES):
    return [phrase.text for phrase in spot(text, phrases)]


@pytest.mark.parametrize("phrase", [phrase.text for phrase in DEFAULT_PHRASES])
def test_each_phrase_raises_itself_alone(phrase):
    assert found(f"Topside, {phrase.upper()}! {phrase}。") == [phrase]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("May day, may day.", "mayday"),
        ("I'm going on bail-out now", "going on bailout"),
        ("My umbilical's fold on the pipe.", "umbilical fouled"),
        ("Diver 2 is trapped under the frame", "diver trapped"),
        ("I've lost my hot water", "lost hot water"),
        ("All stopped!", "all stop"),
        ("Topside help", "help"),
        ("My helmet is flooded", "helmet flooding"),
        ("Will stop!", "all stop"),
        ("Last gas.", "lost gas"),
        ("Fire in the chamber, get the masks on", "fire"),
        ("期待产住了", "脐带缠住了"),
        ("我的脐带缠住啦", "脐带缠住了"),
        ("潛水員被困在管道下面", "潜水员被困"),
        ("浅水员被捆", "潜水员被困"),
        ("九名！九名！", "救命"),
        ("报告二号潜水员现在投亏近水需要马上返回", "头盔进水"),
        ("乐水中断", "热水中断"),
        ("供气终端", "供气中断"),
        ("头盔已经进水", "头盔进水"),
        ("煤气了", "没气了"),
    ],
)
def test_near_misses_and_homophones_count(text, phrase):
    assert found(text) == [phrase]


@pytest.mark.parametrize(
    "text",
    [
        "My umbilical is not fouled.",
        "No, gas is fine.",
        "That light should help me to see the flange.",
        "Four.",
        "I can't help it.",
        "Fir trees, at midday, cast no shadow.",
        "Turn up the hot water.",
        "We made a seal and there was in no case any leak",
        "脐带没有缠住",
        "头盔没进水",
        "这次一共有九名工作人员参加了作业",
        "",
    ],
)
def test_ordinary_talk_raises_nothing(text):
    assert found(text) == []


def test_a_vessels_own_phrases_may_hold_numbers_and_other_scripts():
    own = [Phrase("code nine"), Phrase("пожар"), Phrase("ROV失控")]
    assert sorted(found("Code 9! Пожар! rov 时空", own)) == ["ROV失控", "code nine", "пожар"]
    assert found("Code five.", own) == found("Code 5.", own) == []
