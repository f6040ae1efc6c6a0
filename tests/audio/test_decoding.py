import os
import struct

import numpy as np
import pytest
import soundfile

from helivox.audio.decoding import RawFormat, estimate_duration, open_audio, read_audio
from helivox.errors import BadInput, DamagedAudio
from tests.support import RATE, noise, sample, save

FORMATS = {
    "16.wav": [],
    "24.wav": ["-c:a", "pcm_s24le"],
    "float.wav": ["-c:a", "pcm_f32le"],
    "broadcast.wav": ["-write_bext", "1", "-metadata", "description=Diver 1"],
    "rf64.wav": ["-rf64", "always"],
    "a.flac": [],
    "a.mp3": ["-b:a", "192k"],
    "vbr.mp3": ["-q:a", "2"],
    "vorbis.ogg": ["-c:a", "libvorbis", "-q:a", "8"],
    "opus.ogg": ["-c:a", "libopus", "-b:a", "192k"],
    "index-last.m4a": ["-b:a", "256k"],
    "index-first.m4a": ["-b:a", "256k", "-movflags", "+faststart"],
    "a.aiff": [],
    "a.w64": [],
    "a.webm": ["-b:a", "192k"],
}
EXOTIC = ("-be-", "-be.", "RIFX", "24bit-4byte", "36bit", "45bit", "53bit")


@pytest.fixture(scope="module")
def stereo():
    return np.stack([sample("dive-200m")[: 6 * RATE], sample("dive-air")[-6 * RATE :]])


@pytest.fixture(scope="module")
def files(stereo, ffmpeg, tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    original = save(folder / "original.wav", *stereo)
    for name, flags in FORMATS.items():
        ffmpeg("-i", original, *flags, folder / name)
    return folder


def read_until_damage(source):
    blocks = []
    with pytest.raises(DamagedAudio) as raised, open_audio(source) as audio:
        blocks.extend(audio.blocks())
    return np.concatenate(blocks, axis=1), str(raised.value)


@pytest.mark.parametrize("name", FORMATS)
def test_every_ordinary_format_gives_each_channel_on_time(files, stereo, name):
    audio, rate = read_audio(files / name)
    assert rate == RATE
    assert audio.shape[1] == pytest.approx(stereo.shape[1], abs=1024)
    for heard, said in zip(audio[:, : 6 * RATE], stereo, strict=True):
        assert np.corrcoef(heard, said)[0, 1] > 0.95


@pytest.mark.parametrize("name", FORMATS)
def test_a_stream_of_small_pieces_reads_like_the_file(files, name):
    data = (files / name).read_bytes()
    pieces = (data[at : at + 999] for at in range(0, len(data), 999))
    np.testing.assert_array_equal(read_audio(pieces)[0], read_audio(files / name)[0])


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "index-last.m4a"])
def test_a_truncated_file_gives_what_it_has_and_then_says_so(files, name):
    data = (files / name).read_bytes()
    audio, message = read_until_damage(data[: len(data) * 2 // 3 + 1])
    assert "truncated" in message
    assert 2.9 * RATE < audio.shape[1] < 5 * RATE


@pytest.mark.parametrize(
    ("name", "size"), [("index-last.m4a", 9000), ("16.wav", 30), ("a.flac", 20)]
)
def test_a_file_without_its_header_or_index_is_called_truncated(files, name, size):
    with pytest.raises(BadInput, match="truncated"):
        read_audio((files / name).read_bytes()[:size])


def test_damage_in_the_middle_costs_only_that_part_and_no_time(files, stereo):
    data = bytearray((files / "a.flac").read_bytes())
    data[len(data) // 2 : len(data) // 2 + 20_000] = bytes(20_000)
    audio, message = read_until_damage(bytes(data))
    assert "damaged" in message
    np.testing.assert_allclose(audio[:, -RATE:], stereo[:, -RATE:], atol=1e-4)
    assert audio.shape == stereo.shape


def test_a_vbr_mp3_with_no_length_in_its_header_is_not_called_truncated(ffmpeg, tmp_path):
    late = save(tmp_path / "a.wav", np.concatenate([np.zeros(3 * RATE), noise(3)]))
    ffmpeg("-i", late, "-q:a", "2", "-write_xing", "0", "-write_id3v1", "1", tmp_path / "a.mp3")
    assert read_audio(tmp_path / "a.mp3")[0].shape[1] >= 6 * RATE


@pytest.mark.parametrize("container", ["wav", "flac", "mp3", "ogg"])
def test_a_file_written_to_a_pipe_is_read_to_its_end(files, ffmpeg, container):
    data = ffmpeg("-i", files / "16.wav", "-f", container, "-")
    assert read_audio(data)[0].shape[1] == pytest.approx(6 * RATE, abs=2400)


@pytest.mark.parametrize("size", [0, 4096, 0x7FFF_F000, 0x7FFF_FFFF, 0xFFFF_FFFF])
def test_a_false_or_stale_wav_length_is_ignored(files, stereo, size):
    data = bytearray((files / "original.wav").read_bytes())
    struct.pack_into("<I", data, 4, min(size + 36, 0xFFFF_FFFF))
    struct.pack_into("<I", data, 40, size)
    assert read_audio(bytes(data))[0].shape == stereo.shape


def test_a_stale_data_length_alone_is_ignored_and_real_metadata_is_not_audio(files, stereo):
    data = bytearray((files / "original.wav").read_bytes() + b"iXML" + struct.pack("<I", 400))
    data += b"x" * 400
    struct.pack_into("<I", data, 4, len(data) - 8)
    assert read_audio(data)[0].shape == stereo.shape
    struct.pack_into("<I", data, 40, 4096)
    assert read_audio(data)[0].shape[1] >= stereo.shape[1]


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.opus", "a.mka"])
def test_tags_that_are_not_utf_8_change_nothing(files, ffmpeg, tmp_path, name):
    plain, tagged, title = tmp_path / name, tmp_path / f"tagged-{name}", "潜水员".encode("gbk")
    tags = [x for on in ("", ":s") for x in (f"-metadata{on}", os.fsdecode(b"title=" + title))]
    for path, flags in (plain, []), (tagged, tags):
        ffmpeg("-i", files / "original.wav", *flags, path)
    assert title in tagged.read_bytes()
    np.testing.assert_array_equal(read_audio(tagged)[0], read_audio(plain)[0])
    assert estimate_duration(tagged) == pytest.approx(6, abs=0.1)


def test_joined_and_padded_mp3s_are_whole(files):
    data = (files / "a.mp3").read_bytes()
    assert read_audio(data + data + bytes(5000))[0].shape[1] >= 12 * RATE


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_videos_sound_keeps_its_place_under_the_picture(files, ffmpeg, tmp_path, name):
    picture = "-f", "lavfi", "-i", "color=s=16x16:d=12"
    ffmpeg(*picture, "-itsoffset", 4, "-i", files / "16.wav", "-c:v", "mpeg4", tmp_path / name)
    assert read_audio(tmp_path / name)[0].shape[1] == pytest.approx(10 * RATE, abs=2400)


@pytest.mark.parametrize("name", ["16.wav", "a.flac", "a.mp3", "opus.ogg"])
def test_a_live_stream_is_decoded_while_it_arrives(files, name):
    data = (files / name).read_bytes()
    pieces = iter([data[at : at + 999] for at in range(0, len(data), 999)])
    with open_audio(pieces, live=True) as audio:
        next(audio.blocks(0.05))
    assert sum(map(len, pieces)) > len(data) / 2


def test_a_nan_costs_only_that_sample(tmp_path):
    spoilt = noise(2)
    spoilt[RATE] = np.nan
    audio, _ = read_until_damage(save(tmp_path / "nan.wav", spoilt, subtype="FLOAT"))
    np.testing.assert_array_equal(audio[0], np.nan_to_num(spoilt))


def test_content_decides_and_a_name_is_never_a_url(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pipe:12:30.wav").write_bytes((files / "opus.ogg").read_bytes())
    assert read_audio("pipe:12:30.wav")[0].shape == (2, 6 * RATE)


def test_a_playlist_cannot_make_it_open_another_file(files, monkeypatch):
    monkeypatch.chdir(files)
    with pytest.raises(BadInput, match="not an audio file"):
        read_audio(b"ffconcat version 1.0\nfile 16.wav\n")


def test_sixteen_channels_stay_apart(tmp_path):
    channels = noise(16).reshape(16, -1)
    audio, _ = read_audio(save(tmp_path / "a.wav", *channels, subtype="FLOAT"))
    np.testing.assert_array_equal(audio, channels)


def test_samples_with_no_header(stereo):
    with open_audio(stereo.T.tobytes(), RawFormat("f32le", RATE, 2)) as audio:
        np.testing.assert_array_equal(np.concatenate(list(audio.blocks()), axis=1), stereo)


def test_bad_files_are_refused_by_name(tmp_path, files, ffmpeg):
    spoilt = noise(2)
    spoilt[RATE] = np.nan
    ffmpeg("-i", files / "16.wav", "-map", "0", "-map", "0", tmp_path / "two.m4a")
    for source, cause in [
        (tmp_path / "missing.wav", "no such file"),
        (tmp_path, "is a directory"),
        (b"", "empty"),
        (save(tmp_path / "none.wav", np.zeros(0)), "empty"),
        (b"audio,text\n" * 500, "not an audio file"),
        (save(tmp_path / "nan.wav", spoilt, subtype="FLOAT"), "NaN or infinite samples at 1.00 s"),
        (save(tmp_path / "fast.wav", noise(1), rate=2_000_000), "sample rate"),
        (tmp_path / "two.m4a", "2 audio tracks"),
    ]:
        with pytest.raises(BadInput, match=cause):
            read_audio(source)


def test_the_format_collection_reads_as_libsndfile_reads_it(shared):
    compared = 0
    for path in sorted((shared / "formats").glob("*/*.[wf][al]*")):
        if any(mark in path.name for mark in EXOTIC):
            with pytest.raises(BadInput, match=r"big-endian|padded to 32 bits|bit depth"):
                read_audio(path)
            continue
        audio, rate = read_audio(path)
        try:
            expected, expected_rate = soundfile.read(path, always_2d=True)
        except soundfile.LibsndfileError:  # 12-bit FLAC and 64-bit integers
            assert 0.01 < np.abs(audio).max() <= 1, path
            continue
        assert (rate, len(audio)) == (expected_rate, expected.shape[1]), path
        assert 0 <= audio.shape[1] - len(expected) <= (505 if "adpcm" in path.name else 0), path
        np.testing.assert_allclose(audio.T[: len(expected)], expected, atol=1e-6, err_msg=path.name)
        compared += 1
    assert compared >= 39
