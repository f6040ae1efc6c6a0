import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

from helivox import samples
from helivox.audio.decoding import read_audio
from helivox.audio.samples import resample
from helivox.recognition.whisper.family import ENGINES, prepare_model
from tests.programs import wait_until
from tests.support import (
    DIVE,
    HELIVOX,
    MODEL,
    RATE,
    cer,
    environment,
    helivox,
    sample,
    sample_path,
    save,
)

DIVE_200M = sample_path("dive-200m")


@pytest.mark.parametrize("engine", ENGINES)
def test_transcribe_prints_the_text_and_nothing_else(engine):
    prepare_model(MODEL, engine)  # which the first use would mention
    done = helivox("transcribe", DIVE_200M, "--depth", 200, "--engine", engine)
    assert (done.returncode, done.stderr) == (0, "")
    assert cer(DIVE, done.stdout) < 5
    assert len(done.stdout.splitlines()) == 3


def test_subtitles_from_a_wav_on_a_pipe_are_valid(ffmpeg, tmp_path):
    piped = ffmpeg("-i", DIVE_200M, "-f", "wav", "-")
    for form in "srt", "vtt":
        done = helivox("transcribe", "-", "--depth", 200, "--format", form, stdin=piped)
        (path := tmp_path / f"a.{form}").write_text(done.stdout)
        parsed = ffmpeg("-i", path, "-f", "srt", "-").decode()
        assert parsed.count("-->") == 3
        assert "hot water" in parsed


def test_each_bad_file_gets_one_line_and_the_others_still_run(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "[red]notes.wav").write_text("not audio " * 50)
    whole = save(tmp_path / "cut.wav", sample("dive-200m"))
    whole.write_bytes(whole.read_bytes()[: 8 * RATE])
    save(tmp_path / "nan.wav", np.full(RATE, np.nan), subtype="FLOAT")
    causes = {
        "missing.wav": "no such file",
        "empty.wav": "empty",
        "[red]notes.wav": "not an audio file",
        "cut.wav": "truncated",
        "nan.wav": "NaN",
    }
    files = [tmp_path / name for name in causes]
    done = helivox("transcribe", *files, DIVE_200M, "--depth", 200, "--format", "jsonl")
    assert done.returncode == 1
    for line, (name, cause) in zip(done.stderr.splitlines(), causes.items(), strict=True):
        assert cause in line.partition(f"{name}: ")[2]
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [result["file"] for result in results] == [str(whole)] + [str(DIVE_200M)] * 3
    assert results[0].keys() >= {"channel", "start", "end", "text", "confidence", "shift"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--o2", 2], "Give --depth"),
        (["--depth", 100, "--o2", 80, "--n2", 80], "impossible gas"),
        (["--depth", 200, "--format", "doc"], "text, jsonl, srt, vtt"),
        (["--depth", 200, "--format", "srt", DIVE_200M], "one recording"),
        (["--depth", 200, "--front-end", "magic"], "unknown correction"),
        (["--depth", 200, "--language", "klingon"], "unknown language"),
        (["--depth", 200, "--channel", 0], "no channel 0"),
    ],
)
def test_a_bad_setting_gets_one_line(flags, cause):
    done = helivox("transcribe", DIVE_200M, *flags)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert cause in line


def test_a_terminal_gets_a_progress_bar_and_the_results_stay_clean():
    screen, terminal = pty.openpty()
    command = [HELIVOX, "transcribe", DIVE_200M, "--depth", "200"]
    env = environment() | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=env) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while data := os.read(screen, 4096):
                shown += data
        assert cer(DIVE, process.stdout.read().decode()) < 5
    os.close(screen)
    assert b"dive-200m.opus" in shown
    assert b"%" in shown


def test_simulated_and_then_unscrambled_speech_is_understood_as_air(tmp_path):
    helium, clear = tmp_path / "helium.flac", tmp_path / "clear.wav"
    assert helivox("simulate", sample_path("dive-air"), helium, "--depth", 150).returncode == 0
    assert helivox("unscramble", helium, clear).returncode == 0
    assert read_audio(clear)[0].shape == (1, len(sample("dive-air")))
    assert cer(DIVE, helivox("transcribe", clear, "--shift", 1).stdout) < 5
    assert cer(DIVE, helivox("transcribe", helium, "--shift", 1).stdout) > 30


def test_unscramble_leaves_an_air_channel_alone_and_resampling_stretches(tmp_path):
    path, out = (
        save(tmp_path / "in.wav", sample("dive-200m"), sample("dive-air")),
        tmp_path / "o.wav",
    )
    helivox("unscramble", path, out, "--depth", 200, "--air-channel", 2)
    np.testing.assert_array_equal(read_audio(out)[0][1], read_audio(path)[0][1])
    helivox("unscramble", path, out, "--speed", 2)
    assert read_audio(out)[0].shape == (2, 2 * len(sample("dive-air")))


def test_unscramble_never_replaces_its_input_and_saves_what_it_can(tmp_path):
    path = save(tmp_path / "in.wav", resample(sample("dive-200m"), RATE, 16_000), rate=16_000)
    original, out = path.read_bytes(), tmp_path / "out.wav"
    (link := tmp_path / "link.wav").symlink_to(path)
    assert "replace the original" in helivox("unscramble", link, path, "--depth", 200).stderr
    assert path.read_bytes() == original
    assert "too narrow" in helivox("unscramble", path, out, "--depth", 200).stderr

    path.write_bytes(original[: 44 + 2 * 16_000 * 3])
    done = helivox("unscramble", path, out, "--depth", 200)
    assert (done.returncode, "truncated" in done.stderr) == (1, True)
    assert read_audio(out)[0].shape == (1, 3 * 16_000)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_unscramble_leaves_the_old_output_and_nothing_else(ffmpeg, tmp_path, number):
    (out := tmp_path / "out.wav").write_text("old")
    command = [HELIVOX, "unscramble", "-", out, "--depth", "200"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(ffmpeg("-i", DIVE_200M, "-f", "wav", "-"))
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        process.send_signal(number)
        assert process.wait() == 128 + number
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_full_disk_is_named(tmp_path):
    for script, cause in [
        ('"$0" transcribe "$1" --depth 200 > /dev/full', "No space left"),
        ('ulimit -f 200; trap "" XFSZ; "$0" unscramble "$1" o.wav --depth 200', "file too large"),
    ]:
        command = ["bash", "-c", script, HELIVOX, DIVE_200M]
        done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True)
        (line,) = done.stderr.decode().splitlines()
        assert (done.returncode, cause in line) == (1, True), line


def test_evaluate_passes_notices_on(tmp_path):
    save(tmp_path / "a.wav", resample(sample("stop-300m"), RATE, 8000), rate=8000)
    (manifest := tmp_path / "m.csv").write_text("audio,text\na.wav,stop\na.wav,stop\n")
    done = helivox("evaluate", manifest, "--depth", 300)
    assert "line 2 and 1 more: channel 1: the audio is too narrow" in done.stderr


def test_evaluate_scores_the_bundled_manifest():
    done = helivox("evaluate", samples.MANIFEST, "--normalisation", "paper", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["rows"], result["by_domain"]["heliox"]["rows"]) == (0, 5, 4)
    assert result["characters"]["deletions"] > 10  # "fourteen" against "14"
    name, rows, rate, *_ = helivox("evaluate", samples.MANIFEST).stdout.splitlines()[1].split()
    assert (name, rows) == ("all", "5")
    assert float(rate) < 3 < result["cer"]


def test_evaluate_reports_a_missing_file_by_line_and_scores_the_rest(tmp_path):
    (manifest := tmp_path / "m.csv").write_text(f"audio;text\ngone.wav;go\n{DIVE_200M};{DIVE}\n")
    assert "line 2: at what depth" in helivox("evaluate", manifest, "--o2", 2).stderr
    done = helivox("evaluate", manifest, "--json")
    assert (done.returncode, json.loads(done.stdout)["rows"]) == (1, 1)
    assert "line 2" in done.stderr
    assert "no such file" in done.stderr


def test_evaluate_takes_the_gas_from_a_flag_and_the_depth_from_the_rows(tmp_path):
    (manifest := tmp_path / "m.csv").write_text(f"audio;text;depth_m\n{DIVE_200M};{DIVE};200\n")
    assert json.loads(helivox("evaluate", manifest, "--o2", 2, "--json").stdout)["cer"] < 5


def test_numpy_keeps_to_one_thread_even_if_it_was_imported_first():
    check = "import numpy, helivox, threadpoolctl as t; print(t.threadpool_info())"
    env = {name: value for name, value in os.environ.items() if "OPENBLAS" not in name}
    assert b"'num_threads': 1," in subprocess.check_output([sys.executable, "-c", check], env=env)


def test_help_loads_nothing_heavy():
    check = "import sys, helivox_cli.main; print({'numpy', 'grpc', 'ray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


def test_a_client_loads_nothing_that_only_recognition_needs():
    clients = "helivox.client, helivox.live_client, helivox.training_client"
    check = f"import sys, {clients}; print({{'scipy.fft', 'ctranslate2'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
