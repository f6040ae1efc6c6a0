import socket
import ssl
import urllib.error
import urllib.request

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

from helivox.client import Client
from helivox.condition import Condition
from helivox.errors import Overloaded, Unauthorised, Unavailable
from helivox.queue import protocol
from helivox_cli.stack import PORTS
from tests.programs import wait_until
from tests.support import DIVE, Up, cer, free_port, helivox, sample_path, survivors, text_of

DEEP = Condition(depth_m=200)
DIVE_200M = sample_path("dive-200m")


def test_ctrl_c_while_ray_is_starting_leaves_no_process_behind(tmp_path):
    up = Up(tmp_path)
    try:
        wait_until(lambda: up.find("raylet/raylet"))
        processes = up.descendants()
    finally:
        assert up.interrupt() == 0
    assert survivors(processes) == []


def test_a_key_tls_a_given_redis_a_full_queue_and_a_killed_supervisor(tmp_path, redis_server):
    authority, ca, pem = trustme.CA(), tmp_path / "ca.pem", tmp_path / "server.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    settings = {"api_key": "s3cret", "tls_cert": pem, "tls_key": pem, "tls_ca": ca, "queue_size": 1}

    def transcribe(**access):
        with Client(up.address, **access) as client:
            return text_of(client.transcribe(DIVE_200M, DEEP))

    def metrics(port, key):
        page = urllib.request.Request(f"https://127.0.0.1:{up.ports[port]}/metrics")
        page.add_header("Authorization", f"Bearer {key}")
        return urllib.request.urlopen(page, context=ssl.create_default_context(cafile=ca)).read()

    with Up(tmp_path, "--demo", redis_url=redis_server.url, **settings) as up:
        up.wait_for("hot water")
        up.wait_for("Still serving")
        assert not up.find("-server 127.0.0.1")
        assert cer(DIVE, transcribe(api_key="s3cret", tls_ca=ca)) < 5
        for key in None, "wrong":
            with pytest.raises(Unauthorised):
                transcribe(api_key=key, tls_ca=ca)
        with pytest.raises(Unavailable):
            transcribe(api_key="s3cret")
        with grpc.secure_channel(up.address, grpc.ssl_channel_credentials(ca.read_bytes())) as line:
            probe = health_pb2_grpc.HealthStub(line).Check(health_pb2.HealthCheckRequest())
            assert probe.status == probe.SERVING
        for port in "http_port", "asr_metrics_port", "trainer_metrics_port":
            assert b"helivox_" in metrics(port, "s3cret")
            with pytest.raises(urllib.error.HTTPError, match="401"):
                metrics(port, "wrong")

        replica = up.find("ServeReplica:asr:Recogniser")
        replica.suspend()
        with Client(up.address, "s3cret", tls_ca=ca) as client:
            admitted = client.transcribe(DIVE_200M, DEEP)
            wait_until(lambda: redis_server.client.xlen(protocol.BULK))
            with pytest.raises(Overloaded, match="queue is full"):
                list(client.transcribe(DIVE_200M, DEEP))
            replica.resume()
            assert cer(DIVE, text_of(admitted)) < 5

        processes = up.descendants()
        assert all("s3cret" not in " ".join(process.cmdline()) for process in processes)
        up.kill()
    wait_until(lambda: not survivors(processes))
    assert all("s3cret" not in log.read_text() for log in tmp_path.glob("logs/*"))


@pytest.mark.parametrize(
    "command", [["up"], ["serve", "frontend"], ["serve", "asr"], ["serve", "trainer"]]
)
def test_nothing_listens_beyond_loopback_without_a_key(command):
    done = helivox(*command, "--host", "0.0.0.0", api_key="")
    assert done.returncode == 1
    assert (
        done.stderr == "error: refusing to listen on 0.0.0.0 without a key; set HELIVOX_API_KEY\n"
    )


def test_what_stops_a_start_is_said_in_one_line(tmp_path):
    (junk := tmp_path / "junk.pem").write_text("junk")
    ports = {name: free_port() for name in PORTS}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for settings, cause in [
            ({"speech_port": taken.getsockname()[1]}, "already in use"),
            ({"speech_port": "many"}, "HELIVOX_SPEECH_PORT"),
            ({"tls_cert": junk}, "needs both"),
            ({"tls_cert": junk, "tls_key": junk}, "not a PEM certificate"),
            ({"redis_url": "not a url"}, "HELIVOX_REDIS_URL"),
        ]:
            done = helivox("up", "--data-dir", tmp_path, **ports | settings)
            assert done.returncode == 1
            assert cause in done.stderr.splitlines()[-1]
            assert "Traceback" not in done.stderr
