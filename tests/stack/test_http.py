"""The HTTP port with no key: OpenAI's client, other sites' pages, and uploads."""

import http.client
import json
import threading
from contextlib import ExitStack, closing, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import openai
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from benchmarks.console import chromium
from helivox.client import Client
from helivox.condition import Condition
from helivox.live_client import LiveClient
from helivox.runtime.settings import Key, Settings
from helivox.training_client import TrainingClient
from helivox_frontend.web import sessions
from tests.programs import wait_until
from tests.support import DIVE, RATE, cer, sample, sample_path, segments, text_of

DIVE_200M = sample_path("dive-200m")


@pytest.fixture
def client(stack):
    return openai.OpenAI(base_url=f"{stack.page}/v1", api_key="unused", max_retries=0)


def ask(stack, method, path, body=None, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", stack.ports["http_port"])) as line:
        with suppress(ConnectionError):  # a refusal may come before all is sent
            line.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        response = line.getresponse()
        return response.status, response.read()


def test_openais_client_gets_what_grpc_gives_in_every_format(stack, client):
    def transcribe(**options):
        return client.audio.transcriptions.create(file=DIVE_200M, model="whisper-1", **options)

    with Client(stack.address) as direct:
        found = segments(direct.transcribe(DIVE_200M, Condition()))
    assert cer(DIVE, text_of(found)) < 5
    assert transcribe().text == transcribe(response_format="text").strip() == text_of(found)
    assert transcribe(response_format="srt").startswith("1\n00:00:00,")
    assert transcribe(response_format="vtt").startswith("WEBVTT\n\n1\n00:00:00.")
    verbose = transcribe(
        response_format="verbose_json", timestamp_granularities=["word", "segment"], temperature=0
    )
    type(verbose).model_validate(verbose.model_dump())
    assert (verbose.language, round(verbose.duration, 1)) == (
        "english",
        round(len(sample("dive-200m")) / RATE, 1),
    )
    assert [(s.start, s.end) for s in verbose.segments] == [(s.start, s.end) for s in found]
    assert [(w.word, w.start) for w in verbose.words] == [
        (w.text, w.start) for s in found for w in s.words
    ]


def test_the_model_is_a_condition(stack, client):
    with TrainingClient(stack.trainer) as trainer:
        trainer.save_condition("as-it-is", Condition(front_end="none", language="en"))
        assert [model.id for model in client.models.list()] == ["whisper-1", "as-it-is"]
        assert client.models.retrieve("as-it-is").owned_by == "helivox"
        heard = client.audio.transcriptions.create(file=DIVE_200M, model="as-it-is")
        trainer.delete_condition("as-it-is")
    assert cer(DIVE, heard.text) > 30


def test_errors_have_openais_shape_and_name_the_cause(client):
    for options, kind, cause in [
        ({"model": "gpt"}, openai.NotFoundError, "no model 'gpt'"),
        ({"language": "xx"}, openai.BadRequestError, "unknown language"),
        ({"response_format": "mp3"}, openai.BadRequestError, "response_format"),
        ({"file": b"plain text " * 99}, openai.BadRequestError, "not an audio file"),
        ({"file": b""}, openai.BadRequestError, "empty"),
        ({"file": DIVE_200M.read_bytes()[:50_000]}, openai.BadRequestError, "truncated"),
    ]:
        with pytest.raises(kind) as raised:
            client.audio.transcriptions.create(
                **{"file": DIVE_200M, "model": "whisper-1"} | options
            )
        assert raised.value.body.keys() == {"message", "type", "param", "code", "reason"}
        assert cause in raised.value.body["message"]


def test_bad_bodies_are_refused_with_or_without_a_stated_length(stack):
    path, kind = "/v1/audio/transcriptions", "multipart/form-data; boundary=b"
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    assert ask(stack, "POST", path, Content_Type=kind, Content_Length=str(2**40))[0] == 413
    status, body = ask(stack, "POST", path, iter([head, *[bytes(2**19)] * 5]), Content_Type=kind)
    assert (status, json.loads(body)["error"]["message"]) == (413, "an upload may have up to 2 MiB")
    for page, body, headers in [
        (path, b"{}", {}),
        (path, b"junk", {"Content_Type": kind}),
        ("/api/login", b"[1]", {}),
        ("/api/AddChannel", b'{"chanel": 1}', {}),
        ("/api/AddChannel", b"\xff", {}),
        ("/api/Subscribe", b"{}", {}),
    ]:
        assert ask(stack, "POST", page, body, **headers)[0] == 400
    for page in "/static/../../server.py", "/api/clips/1/raw.exe", "/nothing":
        assert ask(stack, "GET", page)[0] == 404


def test_an_upload_too_many_is_refused_before_its_body(stack):
    path, kind = "/v1/audio/transcriptions", "multipart/form-data; boundary=b"
    with ExitStack() as held:
        for _ in range(Settings().max_calls):
            line = http.client.HTTPConnection("127.0.0.1", stack.ports["http_port"])
            held.enter_context(closing(line))
            line.request("POST", path, b"", {"Content-Type": kind, "Content-Length": "99"})
        wait_until(lambda: ask(stack, "POST", path, b"junk", Content_Type=kind)[0] == 429)
    wait_until(lambda: ask(stack, "POST", path, b"junk", Content_Type=kind)[0] == 400)


def test_a_caller_who_leaves_takes_the_work_along(stack):
    def unanswered():
        return b"unanswered_utterances 0.0" not in ask(stack, "GET", "/metrics")[1]

    body = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    body += DIVE_200M.read_bytes() + b"\r\n--b--\r\n"
    (replica := stack.find("ServeReplica:asr:Recogniser")).suspend()
    try:
        for path in "/v1/audio/transcriptions", "/api/transcribe":
            with closing(http.client.HTTPConnection("127.0.0.1", stack.ports["http_port"])) as line:
                line.request(
                    "POST", path, body, {"Content-Type": "multipart/form-data; boundary=b"}
                )
                wait_until(unanswered)
            wait_until(lambda: not unanswered(), 20)
    finally:
        replica.resume()


def test_another_name_or_origin_is_refused(stack):
    port = stack.ports["http_port"]
    for host in f"localhost:{port}", f"[::1]:{port}":
        assert ask(stack, "POST", "/api/ListPhrases", Host=host, Origin=f"http://{host}")[0] == 200
    for headers in [
        {"Host": f"rebound.example:{port}", "Origin": f"http://rebound.example:{port}"},
        {"Host": "localhost.example"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ]:
        for method, page in (
            ("POST", "/api/ListPhrases"),
            ("GET", "/metrics"),
            ("GET", "/api/export"),
        ):
            assert ask(stack, method, page, **headers)[0] == 403
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws://127.0.0.1:{port}/api/Subscribe", origin="http://other.example", proxy=None)


def test_another_sites_page_in_a_real_browser_reads_and_changes_nothing(stack, tmp_path):
    attempt = """async (page) => {
      const body = JSON.stringify({channel: {name: "planted", source: "grpc"}});
      const blindly = {method: "POST", mode: "no-cors", body};
      await fetch(`${page}/api/AddChannel`, blindly).catch(() => {});
      const socket = new WebSocket(`${page.replace("http", "ws")}/api/Subscribe`);
      const opened = await new Promise((tell) => {
        socket.onopen = () => tell(true);
        socket.onerror = () => tell(false);
      });
      return [opened, await fetch(`${page}/v1/models`).then(() => true, () => false)];
    }"""
    with (
        ThreadingHTTPServer(
            ("127.0.0.1", 0), lambda *a: SimpleHTTPRequestHandler(*a, directory=tmp_path)
        ) as site,
        chromium() as browser,
        LiveClient(stack.address) as vessel,
    ):
        threading.Thread(target=site.serve_forever, daemon=True).start()
        (page := browser.new_page()).goto(f"http://127.0.0.1:{site.server_port}")
        assert (page.evaluate(attempt, stack.page), vessel.channels()) == ([False, False], [])
        site.shutdown()
        page.goto(stack.page)
        assert (page.evaluate(attempt, stack.page), len(vessel.channels())) == ([True, True], 1)
        vessel.remove_channel("planted")


def test_a_session_ends_with_its_time_or_its_key_and_cannot_be_altered(monkeypatch):
    def caller(cookie, keys="a:viewer:k1,b:operator:k2"):
        return sessions.caller_of(cookie, Settings(keys=keys).all_keys)

    anna = sessions.Caller(Key("a", "viewer", "k1"), "安娜")
    cookie, other = anna.session(), sessions.Caller(anna.key, "someone").session()
    assert caller(cookie) == anna
    assert caller(cookie, keys="a:viewer:new") is None
    assert caller(other.partition(".")[0] + "." + cookie.partition(".")[2]) is None
    assert [caller(text) for text in ("", ".", "é.é", "A.A")] == [None] * 4
    with monkeypatch.context() as patch:
        patch.setattr("itsdangerous.TimestampSigner.get_timestamp", lambda _: 2**32)
        early = anna.session()
    assert caller(early) == anna  # the clock has been set back since
    monkeypatch.setattr(sessions, "SESSION_S", -1)
    assert caller(anna.session()) is None
