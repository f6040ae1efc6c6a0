"""Input past a limit is refused by name, in a process with little memory and time."""

import itertools
import resource
import struct
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import grpc
import pytest

from helivox.acoustics.shift_tracking import Prior
from helivox.audio import decoding
from helivox.errors import BadInput, DamagedAudio
from helivox.pipeline.recording import whole_clips
from helivox.rpc import calls
from helivox.rpc.auth import Keys
from tests.support import RATE, environment, noise, save


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def too_long(path):
    data = bytearray(save(path := path.with_suffix(".flac"), noise(1)).read_bytes())
    data[18:26] = (int.from_bytes(data[18:26]) - RATE + 101 * 3600 * RATE).to_bytes(8)
    return path, data


def too_fast(path):
    data = bytearray(save(path, noise(1)).read_bytes())
    struct.pack_into("<II", data, 24, 10**9, 2 * 10**9)
    return path, data


def too_wide(path):
    return path, save(path, *[noise(0.1)] * 65).read_bytes()


@pytest.mark.parametrize(
    ("make", "cause"),
    [(too_long, "100 hours"), (too_fast, "384000 Hz"), (too_wide, "1 to 64")],
)
def test_a_recording_past_a_limit(tmp_path, make, cause):
    path, data = make(tmp_path / "in.wav")
    path.write_bytes(data)
    command = sys.executable, "-m", "helivox_cli", "unscramble", path, tmp_path / "out.wav"
    done = subprocess.run(
        command, capture_output=True, text=True, env=environment(), preexec_fn=capped
    )
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr


def test_a_recording_that_states_no_length_ends_at_the_limit_and_a_live_one_does_not(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_HOURS", 1)

    def read(live):
        raw = decoding.RawFormat("mulaw", 1000)
        with decoding.open_audio(bytes(7_200_000), raw, live) as audio:
            return sum(block.size for block in audio.blocks(60))

    assert read(live=True) == 7_200_000
    with pytest.raises(DamagedAudio, match="split it"):
        read(live=False)


def test_a_whole_clip_is_refused_before_it_is_all_in_memory():
    with pytest.raises(BadInput, match="30 s"):
        next(whole_clips(itertools.repeat(noise(1)[None]), RATE, {1: Prior()}))


def test_a_flood_of_calls_is_refused_for_the_rest_of_its_second(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0.0)
    monkeypatch.setattr(calls, "time", clock)
    interceptor, context = calls.CallInterceptor(Keys([]), calls.CallMetrics("flooded"), 1), Mock()
    context.abort.side_effect = ConnectionAbortedError

    def call():
        handler = grpc.unary_unary_rpc_method_handler(lambda *_: None)
        details = SimpleNamespace(method="/Service/Any", invocation_metadata=())
        interceptor.intercept_service(lambda _: handler, details).unary_unary(None, context)

    for _ in range(calls.MAX_CALLS_PER_S):
        call()
    with pytest.raises(ConnectionAbortedError):
        call()
    code, message = context.abort.call_args.args
    assert (code.name, "calls a second" in message) == ("RESOURCE_EXHAUSTED", True)
    clock.monotonic = lambda: 1.0
    call()
