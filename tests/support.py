"""Helpers that tests share."""

import itertools
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import scipy
import soundfile

from helivox import samples
from helivox.acoustics.shift_tracking import Prior
from helivox.audio.decoding import read_audio
from helivox.audio.samples import SPEECH_RATE, resample
from helivox.live.entries import SPEECH, Query
from helivox.manifest import read_manifest
from helivox.pipeline.events import Utterance
from helivox.pipeline.recording import RecordingPipeline
from helivox.recognition.types import Request
from helivox.scoring.error_rates import score
from helivox.transcript import Notice, Segment
from helivox_cli.stack import PORTS
from tests.programs import wait_until, watching

MODEL = "openai/whisper-tiny"
RATE = 48_000
HELIVOX = str(Path(sys.executable).with_name("helivox"))
TEXTS = {row.audio.stem: row.text for row in read_manifest(samples.MANIFEST)}
DIVE = TEXTS["dive-200m"]
_DATA_DIR = tempfile.TemporaryDirectory()  # so that no test sees the user's own conditions


def _own_ports():
    """Below those that the kernel hands out, or Ray could take one before its service binds it."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 6
    ports = range(20_000 + 2_000 * worker, 22_000 + 2_000 * worker, 2)  # RTCP takes the odd ones
    return itertools.islice(itertools.cycle(ports), random.randrange(len(ports)), None)


_PORTS = _own_ports()


def free_port():
    taken = {own.laddr.port for own in psutil.net_connections("inet") if own.laddr}
    return next(port for port in _PORTS if port not in taken)


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def from_debian(name):
    return shutil.which(name) or lacking(f"{name} is not installed")


def sample_path(name):
    return samples.FOLDER / f"{name}.opus"


def sample(name):
    return read_audio(sample_path(name))[0][0]


def request(name="one", start=0.0, end=4.0, **settings):
    """A piece of the dive in air; by default its first sentence."""
    audio = resample(sample("dive-air")[round(start * RATE) : round(end * RATE)], RATE, SPEECH_RATE)
    return Request(name, audio, **settings)


def save(path, *channels, rate=RATE, subtype="PCM_16"):
    soundfile.write(path, np.stack(channels, axis=1), rate, subtype)
    return path


def noise(seconds, level=0.05, rate=RATE):
    return (level * np.random.default_rng(0).standard_normal(round(seconds * rate))).astype("f4")


def leaked(samples, lag_s=0.03, gain_db=-15):
    """Later, quieter and filtered, over the other line's own hiss."""
    band = scipy.signal.butter(2, (300, 5_000), "band", fs=RATE, output="sos")
    filtered = scipy.signal.sosfilt(band, np.pad(samples, (round(lag_s * RATE), 0)))
    leak = filtered[: len(samples)].astype("f4") * 10 ** (gain_db / 20)
    return leak + noise(len(leak) / RATE, 0.05 * leak.std())[::-1]


def utterances(audio, prior=Prior(), rate=RATE, size=10**9):  # noqa: B008
    blocks = np.split(audio[None], range(size, len(audio), size), axis=1)
    events = RecordingPipeline(rate, {1: prior}).run(blocks)
    return [one for one in events if isinstance(one, Utterance)]


def segments(events):
    return [event for event in events if isinstance(event, Segment)]


def notices(events):
    return [event.message for event in events if isinstance(event, Notice)]


def text_of(events):
    return " ".join(segment.text for segment in segments(events))


def said(client, *channels):
    return list(client.search(Query(channels=channels, kinds=SPEECH)))


def cer(reference, hypothesis):
    return score(reference, hypothesis).characters.percent


def environment(**settings):
    clean = {k: v for k, v in os.environ.items() if not k.startswith("HELIVOX_") or "CACHE" in k}
    given = {f"HELIVOX_{name.upper()}": str(value) for name, value in settings.items()}
    usual = {"HELIVOX_MODEL": MODEL, "HELIVOX_DATA_DIR": _DATA_DIR.name}
    return clean | usual | {"HELIVOX_TRAINING_NICE": "1"} | given  # or other tests would starve it


def helivox(*arguments, stdin=None, **settings):
    command = [HELIVOX, *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, env=environment(**settings))
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


class Up:
    """A real `helivox up`, on free ports."""

    def __init__(self, folder, *arguments, **settings):
        self.ports = {name: free_port() for name in PORTS}
        self.address = f"127.0.0.1:{self.ports['speech_port']}"
        self.trainer = f"127.0.0.1:{self.ports['training_port']}"
        self.page = f"http://127.0.0.1:{self.ports['http_port']}"
        self.folder, self.store = folder, folder / "store"
        self._output = folder / "output.txt"
        with self._output.open("wb") as output:
            self.process = subprocess.Popen(
                [HELIVOX, "up", "--data-dir", folder, *arguments],
                stdout=output,
                stderr=output,
                env=environment(**self.ports, **settings),
                start_new_session=True,
            )

    def __enter__(self):
        with ExitStack() as held:
            held.callback(self.interrupt)
            self._watch = held.enter_context(ExitStack())
            self._watch.enter_context(watching(self.process, lambda: self.output))
            self.wait_for("is ready")
            self._held = held.pop_all()
        return self

    def __exit__(self, *error):
        self._held.__exit__(*error)

    @property
    def output(self):
        return self._output.read_text()

    def wait_for(self, text):
        wait_until(lambda: text in self.output or self.process.poll() is not None, timeout=400)
        assert text in self.output, self.output

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def find_all(self, words):
        found = []
        for process in self.descendants():
            with suppress(psutil.Error):  # any may end while we look
                found += [process] * (words in " ".join(process.cmdline()))
        return found

    def find(self, words):
        return next(iter(self.find_all(words)), None)

    def kill(self):
        self._watch.close()
        self.process.kill()

    def interrupt(self):
        """Ctrl-C, as a terminal sends it."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(90)


def survivors(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(is_alive, processes))


def sdp(port, rtpmap="L16/48000", address="127.0.0.1", kind=96):
    lines = "v=0", "o=- 0 0 IN IP4 127.0.0.1", "s=test", f"c=IN IP4 {address}", "t=0 0"
    media = f"m=audio {port} RTP/AVP {kind}", f"a=rtpmap:{kind} {rtpmap}"
    return "\r\n".join([*lines, *media, ""])


def rtp(port, codec="pcm_s16be", kind=96, address="127.0.0.1"):
    """ffmpeg's output options. Its reports go to the same port, and nothing leaves loopback."""
    target = f"rtp://{address}:{port}?localaddr=127.0.0.1&rtcpport={port}&ttl=0"
    return "-c:a", codec, "-payload_type", kind, "-f", "rtp", target


def is_bound(port):
    return any(own.laddr.port == port for own in psutil.net_connections("inet") if own.laddr)


class Namespace:
    """A network with nothing but loopback. It needs root."""

    def __init__(self):
        command = ["unshare", "--net", "sh", "-c", "ip link set lo up && echo && exec cat"]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline(), "no network namespace could be made"
        self.pid = self._holder.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate()

    def command(self, *words):
        return [shutil.which("nsenter"), f"--net=/proc/{self.pid}/ns/net", *map(str, words)]

    def ip(self, *lines):
        subprocess.run(
            self.command("ip", "-batch", "-"), input="\n".join(lines).encode(), check=True
        )

    def attempts_to_leave(self):
        """The kernel's count of connections and datagrams for which there was no route."""
        names, counts = Path(f"/proc/{self.pid}/net/snmp").read_text().splitlines()[:2]
        four = dict(zip(names.split(), counts.split(), strict=True))["OutNoRoutes"]
        six = Path(f"/proc/{self.pid}/net/snmp6")
        found = re.findall(r"Ip6OutNoRoutes\s+(\d+)", six.read_text()) if six.exists() else []
        return sum(map(int, [four, *found]))
