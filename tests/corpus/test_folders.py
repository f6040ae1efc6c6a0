import pytest

from helivox.condition import Condition
from helivox.corpus.folders import collect, recordings_in
from helivox.errors import BadInput


def rows(folder, texts):
    for name, text in texts.items():
        (audio := folder / name).parent.mkdir(parents=True, exist_ok=True)
        audio.touch()
        audio.with_suffix(".txt").write_text(text, "utf-8")
    return collect([folder], Condition())[0]


@pytest.mark.parametrize(
    ("path", "domain"),
    [
        ("li/氦氧语音", "heliox"),
        ("2026年5月1日/常压录音/li", "air"),
        ("2026-5-1/HeliumSpeech/li", "heliox"),
        ("li/AIR_2", "air"),
        ("li/Repair", None),
        ("li/非常压", None),
    ],
)
def test_folders_as_people_name_them(tmp_path, path, domain):
    (row,) = rows(tmp_path, {f"{path}/a.wav": "go"})
    assert (row.speaker, row.domain) == ("li", domain)


def test_names_that_differ_only_in_case_keep_their_own_texts(tmp_path):
    assert all(row.text == row.audio.stem for row in rows(tmp_path, {"A.wav": "A", "a.wav": "a"}))


def test_a_recording_in_two_formats_counts_once(tmp_path):
    found = rows(tmp_path, dict.fromkeys(["a.mp4", "a.wav", "b.flac", "b.mp3"], "go"))
    assert [row.audio.name for row in found] == ["a.wav", "b.flac"]


def test_recordings_of_one_name_with_their_own_texts_are_both_kept(tmp_path):
    for name, text in ("a.mp3", "up"), ("a.wav", "down"):
        (tmp_path / name).touch()
        (tmp_path / f"{name}.txt").write_text(text)
    found = [(row.audio.name, row.text) for row in rows(tmp_path, {})]
    assert found == [("a.mp3", "up"), ("a.wav", "down")]


def test_a_name_that_puts_a_whole_dive_in_air_is_refused(tmp_path):
    rows(tmp_path, {"SatAirSpread/a.wav": "go"})
    with pytest.raises(BadInput, match="every recording in air"):
        collect([tmp_path], Condition(depth_m=200))


def test_a_phones_recordings_count_and_deleted_ones_do_not(tmp_path):
    rows(tmp_path, dict.fromkeys(["a.AMR", "b.aac", "c.wma", "$RECYCLE.BIN/d.wav"], "go"))
    assert [path.stem for path in recordings_in(tmp_path)] == ["a", "b", "c"]


@pytest.mark.parametrize("text", ["0 4 7 metres", "0.000000\t1.500000\t0 4 7\n2,0\t3,5\tmetres\n"])
def test_audacitys_times_are_not_words_and_spoken_digits_are(tmp_path, text):
    assert rows(tmp_path, {"a.wav": text})[0].text == "0 4 7 metres"


@pytest.mark.parametrize(
    "text",
    ["0 1500000 sil\n1500000 9000000 go", "1\n00:00:01,000 --> 00:00:02,000\ngo", r"{\rtf1 go}"],
)
def test_other_times_and_formatting_are_refused(tmp_path, text):
    with pytest.raises(BadInput, match=r"a\.txt has times or formatting"):
        rows(tmp_path, {"a.wav": text})
