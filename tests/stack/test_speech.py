import base64
import ipaddress
import json
import queue
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import replace

import grpc
import numpy as np
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from helivox.acoustics.corrections.physspeed import Schedule
from helivox.audio.decoding import RawFormat
from helivox.client import Client
from helivox.condition import Condition
from helivox.errors import BadInput, DeadlineExceeded
from helivox.transcript import Options, Segment
from helivox.v1 import speech_pb2 as pb
from helivox.v1.speech_pb2_grpc import SpeechServiceStub
from tests.programs import GRPCURL, wait_until
from tests.support import DIVE, RATE, cer, helivox, sample, sample_path, save, segments, text_of

DEEP = Condition(depth_m=200)
DIVE_200M = sample_path("dive-200m")
CONFIG = pb.RecognitionConfig(condition=pb.DiveCondition(depth_m=200))
RECOGNISER = "ServeReplica:asr:Recogniser"


@pytest.fixture
def client(stack):
    with Client(stack.address) as client:
        yield client


@pytest.fixture
def stub(stack):
    with grpc.insecure_channel(stack.address) as channel:
        yield SpeechServiceStub(channel)


def metric(stack, name, **labels):
    port = stack.ports["asr_metrics_port" if name.startswith("asr") else "http_port"]
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        families = text_string_to_metric_families(page.read().decode())
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"helivox_{name}" and labels.items() <= sample.labels.items()
    )


@contextmanager
def frozen(process):
    process.suspend()
    try:
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            process.resume()


def test_no_socket_of_the_stack_is_beyond_loopback(stack):
    sockets = [socket for p in stack.descendants() for socket in p.net_connections("inet")]
    assert sum(socket.status == psutil.CONN_LISTEN for socket in sockets) > 8
    for end in (end for socket in sockets for end in (socket.laddr, socket.raddr) if end):
        assert ipaddress.ip_address(end.ip.removeprefix("::ffff:")).is_loopback, end


def test_the_front_end_has_loaded_neither_torch_nor_ray(stack, client):
    assert text_of(client.transcribe(sample_path("stop-300m"), DEEP))  # which loads the detector
    libraries = " ".join(part.path for part in stack.find("serve frontend").memory_maps())
    assert "onnxruntime" in libraries
    assert "/torch/" not in libraries
    assert "/ray/" not in libraries


@pytest.mark.parametrize(
    "condition",
    [
        DEEP,
        Condition(200, 2, 1, shift=2.6, language="en-GB", vocabulary=("bell",), air_channels=(2,)),
        Condition(schedule=Schedule("linear", 2.4, 2.2, 1.5, 3)),
    ],
)
def test_the_server_gives_exactly_the_in_process_result(client, pipeline, tmp_path, condition):
    path = save(tmp_path / "a.wav", sample("dive-200m"), sample("dive-air"))
    events = list(client.transcribe(path, condition))
    assert len(segments(events)) >= 3
    assert events == list(pipeline.transcribe(path, condition))


def test_the_command_gives_the_same_output_on_dev_files(stack, shared):
    files = sorted((shared / "corpus" / "dev" / "deep").iterdir())[::8]
    command = "transcribe", *files, "--depth", 200, "--o2", 2, "--format", "jsonl"
    remote, local = helivox(*command, "--server", stack.address), helivox(*command)
    assert (remote.returncode, remote.stdout) == (0, local.stdout)
    assert len(remote.stdout.splitlines()) >= len(files)


def test_unary_recognition(stub):
    response = stub.Recognize(pb.RecognizeRequest(config=CONFIG, content=DIVE_200M.read_bytes()))
    assert cer(DIVE, " ".join(r.alternatives[0].transcript for r in response.results)) < 5
    assert [(r.is_final, r.channel) for r in response.results] == [(True, 1)] * 3
    assert 400 < response.results[0].result_start_offset.ToMilliseconds() < 800


def test_a_result_comes_while_the_stream_is_still_open(client):
    audio, microphone = (sample("dive-200m") * 32767).astype("<i2"), queue.Queue()
    live = Options(raw=RawFormat("s16le", RATE), live=True)
    events = iter(client.transcribe(iter(microphone.get, None), DEEP, live))
    microphone.put(audio[: round(4.7 * RATE)].tobytes())
    assert "bell" in next(event for event in events if isinstance(event, Segment)).text
    microphone.put(audio[round(4.7 * RATE) :].tobytes())
    microphone.put(None)
    assert len(segments(events)) == 2


def test_a_recording_far_over_grpcs_message_limit(client, tmp_path):
    audio = np.concatenate([np.zeros(400 * RATE, "f4"), sample("dive-200m")])
    path = save(tmp_path / "long.wav", audio, subtype="FLOAT")
    assert path.stat().st_size > 70 * 2**20
    found = segments(client.transcribe(path, DEEP))
    assert cer(DIVE, text_of(found)) < 5
    assert found[0].start == pytest.approx(400.6, abs=0.3)


def test_callers_are_batched_together_and_get_their_own_answers(stack, client):
    def batched():
        in_any = metric(stack, "asr_batch_size_count")
        return in_any - metric(stack, "asr_batch_size_bucket", le="1.0")

    before = batched()
    with frozen(stack.find(RECOGNISER)):
        dives = [("stop-300m", 300), ("mayday-100m", 100)] * 4
        live = Options(live=True)  # since after live speech, other work is not batched
        calls = [client.transcribe(sample_path(n), Condition(depth), live) for n, depth in dives]
        wait_until(lambda: metric(stack, "frontend_unanswered_utterances") == 8)
    assert [text_of(call)[:4] for call in calls] == ["Stop", "Mayd"] * 4
    assert batched() > before


def test_a_cancelled_and_a_late_caller_reach_the_pool_and_harm_no_other(stack, client):
    withdrawn = metric(stack, "asr_utterances_total", outcome="withdrawn")
    taken = metric(stack, "asr_wait_seconds_count")
    with frozen(stack.find(RECOGNISER)):
        leaver, stayer = client.transcribe(DIVE_200M, DEEP), client.transcribe(DIVE_200M, DEEP)
        late = client.transcribe(DIVE_200M, DEEP, Options(timeout=5))
        wait_until(lambda: metric(stack, "asr_wait_seconds_count") == taken + 9)
        leaver.cancel()
        with pytest.raises(DeadlineExceeded):
            list(late)
        wait_until(
            lambda: metric(stack, "asr_utterances_total", outcome="withdrawn") >= withdrawn + 6
        )
    assert cer(DIVE, text_of(stayer)) < 5
    wait_until(lambda: metric(stack, "frontend_active_calls") == 0)


def test_cancelling_in_the_middle_of_a_batch_hangs_nothing(client):
    def call(leaves):
        events = client.transcribe(DIVE_200M, DEEP)
        return next(e for e in events if isinstance(e, Segment)).text if leaves else text_of(events)

    with ThreadPoolExecutor(6) as callers:
        texts = list(callers.map(call, [True, False] * 3))
    assert max(cer(DIVE, text) for text in texts[1::2]) < 5


def test_bad_requests_are_invalid_arguments_that_name_the_cause(stub, client, tmp_path):
    audio, gas = DIVE_200M.read_bytes(), pb.DiveCondition(depth_m=100, o2_pct=60, n2_pct=60)
    for config, content, cause in [
        (pb.RecognitionConfig(condition=pb.DiveCondition(o2_pct=2)), audio, "what depth"),
        (pb.RecognitionConfig(condition=gas), audio, "impossible gas"),
        (pb.RecognitionConfig(condition=CONFIG.condition, language_code="xx"), audio, "language"),
        (pb.RecognitionConfig(condition=CONFIG.condition, model="large"), audio, "runs openai"),
        (pb.RecognitionConfig(explicit_decoding_config={}), audio, "needs an encoding"),
        (CONFIG, b"", "empty"),
        (CONFIG, b"plain text " * 99, "not an audio file"),
        (CONFIG, audio[:50_000], "truncated"),
    ]:
        with pytest.raises(grpc.RpcError) as raised:
            stub.Recognize(pb.RecognizeRequest(config=config, content=content))
        assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT
        assert cause in raised.value.details()

    first = pb.StreamingRecognizeRequest(streaming_config={"config": CONFIG})
    for messages in [], [pb.StreamingRecognizeRequest(audio=audio)], [first, first]:
        with pytest.raises(grpc.RpcError, match=r"(?s)INVALID_ARGUMENT.*first message"):
            list(stub.StreamingRecognize(iter(messages)))
    with pytest.raises(BadInput, match="no such file"):
        list(client.transcribe(tmp_path / "missing.wav", DEEP))
    with pytest.raises(BadInput, match="NaN"):
        nan = np.full(RATE, np.nan, "f4").tobytes()
        list(client.transcribe(nan, DEEP, replace(Options(), raw=RawFormat("f32le", RATE))))


def test_grpcurl_needs_nothing_but_the_address(stack):
    def grpcurl(method, body):
        command = [GRPCURL.find(), "-plaintext", "-d", "@", stack.address, method]
        done = subprocess.run(command, input=json.dumps(body), capture_output=True, text=True)
        return json.loads(done.stdout)

    service = "helivox.v1.SpeechService"
    assert grpcurl("grpc.health.v1.Health/Check", {"service": service}) == {"status": "SERVING"}
    content = base64.b64encode(sample_path("stop-300m").read_bytes()).decode()
    body = {"content": content}
    (result,) = grpcurl(f"{service}/Recognize", body)["results"]
    assert result["alternatives"][0]["transcript"].startswith("Stop")


@pytest.mark.parametrize("victim", [RECOGNISER, "-server 127.0.0.1", "serve asr"])
def test_a_call_survives_the_death_of_a_replica_of_redis_or_of_the_pool(stack, client, victim):
    before = stack.descendants()
    with frozen(stack.find(RECOGNISER)):
        call = client.transcribe(DIVE_200M, DEEP)
        wait_until(lambda: metric(stack, "frontend_unanswered_utterances") == 3)
        stack.find(victim).kill()
    assert cer(DIVE, text_of(call)) < 5
    wait_until(lambda: metric(stack, "frontend_pool_up"))
    assert len(stack.descendants()) <= len(before) + 2
