import pytest

from helivox.scoring.error_rates import Errors, difference_interval, score
from helivox.scoring.normalisation import paper


def test_the_papers_normalisation():
    assert "".join(paper("Ｏ２ 壓力：１４ Bar，it's OK! Привет")) == "o2压力14baritsok"


def test_edits_are_counted_by_kind():
    result = score("no gas in the bell", "now gas the bill")
    assert result.words == Errors(substitutions=2, deletions=1, insertions=0, length=5)
    assert score("abcdef", "xbcefg").characters == Errors(1, 1, 1, 6)


def test_a_corpus_is_weighted_by_length_and_a_rate_can_pass_100():
    short, long = score("好", "不太对"), score("全部停止作业吧", "全部停止作业吧")
    assert short.characters.percent == 300
    assert (short + long).characters.percent == 37.5
    assert score("", "words").characters.percent is None


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("fourteen metres", "14 metres"),
        ("one point five bar", "1.5 bar"),
        ("one thousand two hundred", "1,200"),
        ("minus five degrees", "-5 degrees"),
        ("twenty one percent", "21%"),
        ("four seven seven", "4-7-7"),
        ("the first diver", "The 1st diver."),
        ("diver one", "Diver 1"),
        ("four seven seven two nine", "477-29"),
        ("point five bar", ".5 bar"),
        ("zero zero seven", "007"),
        ("a hundred", "100"),
        ("one second", "1 second"),
        ("一千二百米", "1,200米"),
        ("幺两三", "123"),
        ("十点三十分", "10点30分"),
        ("三点五万", "3.5万"),
        ("潜水员一，五十米", "潜水员1，50米"),
        ("一点五倍", "1.5倍"),
        ("十四", "14"),
        ("两百米", "200米"),
        ("三万", "3万"),
        ("百分之五十", "50%"),
        ("二零一五年", "2015年"),
    ],
)
def test_a_number_is_the_same_however_it_is_written(said, written):
    assert score(said, written).characters.total == score(said, written).words.total == 0
    assert score(said, written, "paper").characters.total > 0


@pytest.mark.parametrize(
    ("said", "written"),
    [
        *[("1.5 bar", "15 bar"), (".5 bar", "5 bar"), ("(-5)", "5"), ("−5", "5"), ("1/2", "12")],
        *[("3-4 bar", "34 bar"), ("fourteen", "40"), ("十四米", "40米"), ("收拾", "收十")],
        ("да", "нет"),
    ],
)
def test_a_wrong_number_or_word_is_an_error(said, written):
    assert score(said, written).characters.total > 0


def test_the_bootstrap_pairs_its_rows():
    base = [Errors(substitutions=n % 7, length=10) for n in range(50)]
    worse = [errors + Errors(insertions=1) for errors in base]
    assert difference_interval(worse, base, draws=200) == (10, 10)
    low, high = difference_interval(base[::-1], base, draws=200)
    assert low < 0 < high
