import numpy as np
import pytest

from helivox.audio.decoding import read_audio
from helivox.audio.encoding import write_audio
from helivox.errors import BadInput
from tests.support import RATE, noise, sample


@pytest.mark.parametrize("suffix", [".wav", ".FLAC", ".mp3", ".m4a", ".ogg", ".opus"])
def test_what_is_written_reads_back(tmp_path, suffix):
    said = sample("mayday-100m")
    write_audio(tmp_path / f"a{suffix}", np.array_split(said[None], 5, axis=1), RATE, channels=1)
    (heard,), _ = read_audio(tmp_path / f"a{suffix}")
    assert np.corrcoef(heard[: len(said)], said)[0, 1] > 0.95


@pytest.mark.parametrize(
    ("suffix", "count"), [(".wav", 3), (".wav", 16), (".flac", 6), (".flac", 8)]
)
def test_channels_keep_their_order(tmp_path, suffix, count):
    channels = noise(count).reshape(count, -1)
    write_audio(tmp_path / f"a{suffix}", [channels], 44_100, count)
    audio, rate = read_audio(tmp_path / f"a{suffix}")
    assert rate == 44_100
    np.testing.assert_allclose(audio, channels, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "count"), [("a.txt", 1), ("a.mp3", 4), ("a.m4a", 6), ("no/a.wav", 1)]
)
def test_what_cannot_be_written_whole_is_refused(tmp_path, name, count):
    with pytest.raises(BadInput, match="cannot write"):
        write_audio(tmp_path / name, [noise(count).reshape(count, -1)], RATE, count)
    assert not list(tmp_path.iterdir())


def test_a_failure_leaves_the_old_file_alone(tmp_path):
    def blocks():
        yield noise(1)[None]
        raise BadInput("NaN")

    (path := tmp_path / "a.wav").write_text("old")
    with pytest.raises(BadInput):
        write_audio(path, blocks(), RATE, 1)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
