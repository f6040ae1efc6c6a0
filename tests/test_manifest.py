import json
from copy import replace

import pytest

from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.manifest import Row, read_manifest
from helivox.scoring.evaluation import condition_for

CLEAN = 'audio,text,depth_m,o2_pct\nclips/a.wav,"全部停止, stop",200,1.5\n'


def read(folder, content, **options):
    path = folder / "manifest.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [replace(row, line=0) for row in read_manifest(path, **options)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "audio;text;depth_m;o2_pct\nclips\\a.wav;全部停止, stop;200;1,5\n",
        "audio;text;depth_m;o2_pct\nclips/a.wav;全部停止, stop;２００;１．５％\n",
        "sep=;\nAudio;Text;Depth (m);O2 %\nclips/a.wav;全部停止, stop;200 m;1,5 %\n",
        "audio\ttext\tdepth_m\to2_pct\t\nclips/a.wav\t全部停止, stop\t200\t1.5\t\n",
        "Dive 14, audio and text,,\n,,,\n" + CLEAN + "\n,,,\n",
        'O2_PCT, TEXT, notes, AUDIO, DEPTH_M\n1.5, "全部停止, stop", x, clips/a.wav , 200.0\n',
        'audio,text,Depth (msw),O₂ (%)\nclips/a.wav,"全部停止,\xa0stop",200 MSW,1.5\n',
        "audio，text，深度（米），氧气％\n\u202aclips/a.wav，全部停止, stop，200米，1.5\n",
        'audio\ttext\tdepth_m\tdepth\to2_pct\n"""clips\\a.wav"""\t全部停止, stop\t200\t656\t1.5\n',
        "audio;text;depth_m;o2_pct;pair;shift\nclips/a.wav;全部停止, stop;200;1,5;NA;#N/A\n\x1a",
        json.dumps(
            {"audio": "clips/a.wav", "text": "全部停止, stop", "depth_m": 200, "o2_pct": 1.5}
        ),
    ],
)
def test_a_manifest_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    expected = Row(0, tmp_path / "clips" / "a.wav", "全部停止, stop", depth_m=200, o2_pct=1.5)
    assert read(tmp_path, content) == [expected]


@pytest.mark.parametrize("text", ["Stop.\nNo gas, no gas", "Depth:\n12.500", "Stop.\nWait...okay"])
def test_a_cell_may_have_several_lines(tmp_path, text):
    (row,) = read(tmp_path, f'audio,text\na.wav,"{text}"\n')
    assert row.text == text


def test_a_cell_takes_the_words_that_a_folder_does(tmp_path):
    (row,) = read(tmp_path, "audio,text,domain,kind,Lang,Speaker ID\na.wav,go,氦氧,Words,zh,Na\n")
    assert (row.domain, row.kind, row.language, row.speaker) == ("heliox", "word", "zh", "Na")


def test_json_lines_from_pandas_and_from_joined_files(tmp_path):
    line = '\ufeff{"audio": "a.wav", "text": NaN, "speaker": NaN, "depth_m": NaN}\r\n'
    assert read(tmp_path, line * 2) == [Row(0, tmp_path / "a.wav", "")] * 2


def test_a_workbook_is_named_as_one(tmp_path):
    with pytest.raises(BadInput, match="save its sheet as CSV"):
        read_manifest(tmp_path / "dives.xlsx")


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(tmp_path, encoding):
    with pytest.raises(BadInput, match=r"not UTF-8.*--encoding"):
        read(tmp_path, CLEAN.encode(encoding))
    assert read(tmp_path, CLEAN.encode(encoding), encoding=encoding) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header row"),
        ("file,text\na.wav,go\n", "columns audio and text"),
        ("audio,text\n", "no recordings"),
        ("audio,text,text\na.wav,go,no\n", "two 'text' columns"),
        ("audio,text\na.wav,go\nb.wav,no, stop\n", "line 3: more cells than columns"),
        ('audio,text\na.wav,"go\nb.wav,stop\n', "line 2: a quotation mark is not closed"),
        pytest.param('audio,text\na.wav,"go\n' + "b.wav,stop\n" * 20_000, "not closed", id="long"),
        ("audio,text\n,go\n", "line 2: it names no audio"),
        ("audio,text,depth_m\na.wav,go,600 ft\n", "line 2: depth_m is '600 ft'"),
        ("audio,text,domain\na.wav,go,water\n", "line 2: domain is 'water'"),
        ("audio,text,language\na.wav,go,xx\n", "line 2: unknown language"),
        ('{"audio": "a.wav", "text": "go"}\n{"audio": "b.wav"}\n', "line 2: it has no 'text'"),
        ('{"audio": "a.wav",\n', "line 1: JSON Lines"),
        (r'{"audio": "clips\a.wav", "text": "go"}', r"Invalid \\escape: column 17"),
        (r'{"audio": "clips\new.wav", "text": "go"}', "write / between folders"),
        ('{"audio": {"path": "a.wav"}, "text": "go"}', "audio must be a string"),
        ("audio,text,speaker\na.wav,go,li\nb.wav,no, stop,\n", "line 3: more cells"),
        ("audio,text,speaker\na.wav,go\nb.wav,no, stop\n", "line 3: text may be cut at a comma"),
        ("audio,text,depth_m,o2_pct\na.wav,go,90,\nb.wav,go,142,5,\n", "line 3: more cells"),
        ("audio,text\na.wav，全部停止\n", "line 2: it has no 'text'; part cells with ','"),
        ("audio,text,depth\na.wav,go,600\n", "'depth' is not read; give the depth in metres"),
        ("audio,text,Depth (ft)\na.wav,go,600\n", "'depth_ft' is not read"),
        ("audio,text,depth_m,O2\na.wav,go,200,0.45\n", "give the oxygen in per cent"),
        ("audio,text,depth_m,He %\na.wav,go,200,98\n", "give the oxygen"),
        ("audio,text\nC:\\Dives\\a.wav,go\n", "line 2: .* is on a Windows drive"),
        ("audio,text\na.wav,#NAME?\n", "line 2: .* a spreadsheet's error"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(tmp_path, content, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, content)


def test_flags_override_a_row_but_air_is_never_corrected(tmp_path):
    helium = Row(1, tmp_path, "", language="zh", depth_m=100, o2_pct=21)
    assert condition_for(helium, Condition()) == Condition(100, 21, language="zh")
    assert condition_for(helium, Condition(50, language="en")) == Condition(50, 21, language="en")
    air = Row(1, tmp_path, "", domain="air")
    assert condition_for(air, Condition(200, 2, shift=2.5)).gas_shift().is_air
