"""Live channels on the real stack, as an integrator and a supervisor use them."""

import csv
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest

from helivox.audio.decoding import RawFormat, read_audio
from helivox.client import Client
from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.live.channel import Channel
from helivox.live_client import LiveClient
from helivox.transcript import Options
from tests.programs import running, sending, wait_until
from tests.support import (
    HELIVOX,
    RATE,
    cer,
    environment,
    free_port,
    helivox,
    is_bound,
    rtp,
    said,
    sample,
    sample_path,
    sdp,
    segments,
    text_of,
)


@pytest.fixture
def vessel(stack):
    with LiveClient(stack.address) as client:
        yield client
        for status in client.channels():
            client.remove_channel(status.channel.name)


@pytest.fixture
def run(stack):
    def command(*words, status=0):
        done = helivox(*words, **stack.ports)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return command


def test_the_watch_over_rtp_is_as_the_file_is(stack, vessel, shared):
    path, port = shared / "corpus" / "dive" / "watch.flac", free_port()
    labels = list(csv.DictReader(path.with_suffix(".csv").read_text().splitlines()))
    with Client(stack.address) as client:
        from_file = segments(client.transcribe(path, Condition()))
    for track in 1, 2:
        vessel.add_channel(Channel(f"watch {track}", sdp(port, "L24/48000/2"), track))
    wait_until(lambda: is_bound(port))
    # Not joined, since with a sender that failed it would wait until the channel is removed.
    first_sound = ThreadPoolExecutor().submit(next, vessel.voice("watch 1", raw=True))
    time.sleep(0.5)
    with sending(path, "-t", 84, *rtp(port, "pcm_s24be")) as sender:
        sender.wait()
    wait_until(lambda: len(said(vessel, "watch 1", "watch 2")) >= len(labels))

    live, origin = said(vessel, "watch 1", "watch 2"), first_sound.result()[2]
    assert [entry.channel[-1] for entry in live] == [label["channel"] for label in labels]
    for entry, segment in zip(live, from_file, strict=True):
        start = (entry.time - origin).total_seconds()
        assert (start, start + entry.duration) == pytest.approx(
            (segment.start, segment.end), abs=0.3
        )
    reference = " ".join(label["text"] for label in labels)
    live_text = " ".join(entry.text for entry in live)
    assert cer(reference, live_text) == pytest.approx(cer(reference, text_of(from_file)), abs=1)


def test_a_supervisors_day_with_the_commands(run, vessel, tmp_path):
    name, began = "潜水员 <1>", datetime.now(UTC)
    run("channels", "add", name, "grpc", "--depth", 200, "--set", "vocabulary=bell, pipe")
    run("alerts", "add-phrase", "hot water")
    assert "hot water" in run("alerts", "phrases")
    run("channels", "send", name, sample_path("dive-200m"))
    wait_until(lambda: "front" in str(said(vessel, name)))

    (found,) = map(
        json.loads,
        run(
            "log", "search", "fourteen", "--format", "jsonl", "--kind", "caption", "--channel", name
        ).splitlines(),
    )
    assert (found["channel"], found["depth_m"]) == (name, 200)
    assert began < datetime.fromisoformat(found["time"]) < datetime.now(UTC)
    assert "(was: " in run("log", "correct", found["id"], "=下降十四米\x1b[2J")
    assert "=下降十四米\\x1b[2J" in run("log", "search", "下降", "--since", "10m")
    run("log", "clip", found["id"], clip := tmp_path / "clip.wav")
    assert read_audio(clip)[0].size > RATE

    (alert,) = [line for line in run("alerts", "list").splitlines() if "(hot water)" in line]
    assert "closed by local (" in run("alerts", "ack", alert.split()[0])
    assert alert not in run("alerts", "list")
    hold = run("log", "hold", "lost tool", "--since", "5m").split()[0]
    assert "lost tool" in run("log", "holds")
    run("log", "release", hold)
    run("alerts", "remove-phrase", "Hot Water")

    run("channels", "set", name, "--no-captions", "--set", "depth_m=")
    (status,) = json.loads(run("channels", "list", "--json"))
    assert (status["channel"]["captions"], status["depth_m"]) == (False, None)
    assert status["channel"]["vocabulary"] == ["bell", " pipe"]
    run("log", "export", folder := tmp_path / "export", "--channel", name)
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=folder, check=True)
    assert "'=下降十四米" in (folder / "log.csv").read_text("utf-8")
    assert len(list(folder.glob("*.flac"))) == 2

    for words, cause in [
        (["channels", "add", name, "grpc"], "already"),
        (["channels", "add", "x", "http://127.0.0.1/a"], "not a source"),
        (["channels", "add", "x", "grpc", "--condition", "unknown"], "unknown"),
        (["channels", "set", name, "--depth", "-5"], "outside"),
        (["channels", "set", "nobody", "--captions"], "no channel 'nobody'"),
        (["log", "search", "--since", "01/02/2027"], "not a time"),
        (["alerts", "ack", found["id"]], "caption, not alert"),
    ]:
        assert cause in run(*words, status=1)


def test_the_server_itself_refuses_other_protocols(vessel):
    for source in "http://127.0.0.1/a", "alsa:file:a.raw", "a.sdp":
        with pytest.raises(BadInput):
            vessel.add_channel(Channel("x", source))
    assert vessel.channels() == []


def test_listen_captions_rtp_and_a_replayed_file(stack, run, tmp_path):
    (line,) = map(
        json.loads, run("listen", sample_path("stop-300m"), "--format", "jsonl").splitlines()
    )
    assert (line["channel"], line["text"].lower()[:4], line["time"][-1]) == (1, "stop", "Z")

    (description := tmp_path / "diver.sdp").write_text(sdp(port := free_port(), "opus/48000/2"))
    command, env = [HELIVOX, "listen", description], environment(**stack.ports)
    with running(*command, stdout=subprocess.PIPE, env=env, text=True) as listener:
        wait_until(lambda: is_bound(port))
        with sending(sample_path("dive-200m"), "-t", 3.4, *rtp(port, "libopus")) as sender:
            sender.wait()
        heard = listener.stdout.readline()  # though the sender stops, and no pause follows
    assert "leaving the bell" in heard


def test_a_stream_gets_interims_before_its_final(stack):
    unbroken = np.tile(sample("dive-200m")[: round(3.2 * RATE)], 3)

    def microphone():
        for block in np.array_split(unbroken, 96):
            yield block.tobytes()
            time.sleep(0.1)

    options = Options(raw=RawFormat("f32le", RATE), live=True, interims=True)
    with Client(stack.address) as client:
        found = segments(client.transcribe(microphone(), Condition(), options))
    assert (found[0].final, found[-1].final) == (False, True)
