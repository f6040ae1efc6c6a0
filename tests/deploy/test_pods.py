"""The chart's pods, started with the commands, variables and volumes that it renders."""

import http.client
import importlib
import json
import pkgutil
import re
import ssl
import subprocess
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import grpc
import pytest
import yaml
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection_pb2
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2

from helivox.client import Client
from helivox.condition import Condition
from helivox.errors import BadInput, Forbidden, Unavailable
from helivox.live_client import LiveClient
from helivox.rpc.convert import REQUEST_HEADER
from helivox.training_client import TrainingClient
from helivox.v1 import live_pb2, speech_pb2, speech_pb2_grpc, training_pb2
from helivox_frontend.web.application import ROUTES
from helivox_frontend.web.gateway import METHODS
from tests.deploy.support import CHART, ROOT
from tests.programs import FFMPEG, running, wait_until
from tests.support import DIVE, cer, free_port, from_debian, said, sample_path, segments, text_of

DIVE_200M = sample_path("dive-200m")
GRPC, HTTP = (50051, 50052), (8080, 8081, 8082)
PAGES = [
    (verb, re.sub(r"{.*?}", "1", route.path).replace("/api/1", f"/api/{method}"))
    for route in ROUTES
    if route.path not in ("/", "/static", "/healthz", "/api/login")
    for verb in getattr(route, "methods", ())
    for method in (METHODS if "{method}" in route.path else [None])
]
WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


@pytest.fixture(scope="module")
def ca(cluster):
    (path := cluster.folder / "ca.crt").write_text(cluster.secret("tls")["ca.crt"])
    return path


@pytest.fixture(scope="module")
def connect(cluster, ca):
    def client(kind, service, role="operator"):
        port = cluster.objects["Service", service]["spec"]["ports"][0]["port"]
        cluster.wait_for(pod := cluster.behind(service), port)
        return kind(cluster.forward(pod, port), cluster.secret("keys")[role], tls_ca=ca)

    def pool_is_up():
        with suppress(Unavailable), client(Client, "frontend") as speech:
            return list(speech.transcribe(sample_path("stop-300m"), Condition()))

    wait_until(pool_is_up, 400)
    return client


def lines(pod):
    return [json.loads(line) for line in pod.output.splitlines() if line.startswith("{")]


def get(address, path, key=None, tls=None, method="GET", **headers):
    with closing(http.client.HTTPConnection(address, timeout=30)) as line:
        line.connect()
        line.sock = tls.wrap_socket(line.sock, server_hostname="localhost") if tls else line.sock
        line.request(
            method, path, headers=headers | ({"Authorization": f"Bearer {key}"} if key else {})
        )
        return line.getresponse().status


def test_a_request_is_answered_with_what_the_trainer_saved_and_has_one_id(cluster, connect):
    with connect(TrainingClient, "trainer") as trainer:
        trainer.save_condition("bell", Condition(depth_m=200))
        assert trainer.pool().replicas == 1
    with connect(Client, "frontend", "viewer") as client:
        found = segments(client.transcribe(DIVE_200M, Condition(name="bell")))
        request = speech_pb2.RecognizeRequest(content=DIVE_200M.read_bytes())
        stub = speech_pb2_grpc.SpeechServiceStub(client.channel)
        _, call = stub.Recognize.with_call(request, metadata=client.metadata)
    assert (cer(DIVE, text_of(found)) < 5, found[0].condition) == (True, "bell")

    own = dict(call.trailing_metadata())[REQUEST_HEADER]
    pods = cluster.pods["frontend"], cluster.pods["ray-head"]
    told = lambda: [x["service"] for p in pods for x in lines(p) if x.get("request_id") == own]  # noqa: E731
    wait_until(lambda: len(told()) > 3)
    assert set(told()) == {"frontend", "dispatcher"}
    with pytest.raises(BadInput, match="no live channels"), connect(LiveClient, "frontend") as live:
        live.channels()


def test_the_live_pod_captions_rtp_and_no_log_holds_speech_or_a_key(cluster, connect):
    target = f"rtp://{cluster.behind('live').address}:5004?rtcpport=5004"
    play = "-v", "error", "-re", "-t", 4, "-i", DIVE_200M, "-c:a", "pcm_s16be", "-payload_type", 96
    with connect(LiveClient, "live") as live:
        sender = cluster.switch.command(FFMPEG.find(), *play, "-f", "rtp", target)
        subprocess.run(sender, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        caption = wait_until(lambda: said(live))[0]
    assert "leaving the bell" in caption.text
    (own,) = wait_until(
        lambda: [x for x in lines(cluster.pods["live"]) if x.get("entry") == caption.id]
    )
    wait_until(lambda: own["request_id"] in cluster.pods["ray-head"].output)
    for pod in cluster.pods.values():
        for private in "leaving", *cluster.secret("keys").values():
            assert private not in pod.output


def test_every_probe_passes(cluster, connect):
    probes = [
        (pod, v) for pod in cluster.pods.values() for k, v in pod.container.items() if "Probe" in k
    ]
    assert {pod.name for pod, _ in probes} == cluster.pods.keys() - {"worker"}
    for pod, probe in probes:
        if page := probe.get("httpGet"):
            tls = ssl._create_unverified_context() if page.get("scheme") == "HTTPS" else None
            assert get(cluster.forward(pod, page["port"]), page["path"], tls=tls) == 200
        else:
            assert probe["tcpSocket"]["port"] in pod.listeners()


def methods_of(*modules):
    services = (s for module in modules for s in module.DESCRIPTOR.services_by_name.values())
    return [f"/{service.full_name}/{one.name}" for service in services for one in service.methods]


def codes(channel, methods, key):
    metadata = [("authorization", f"Bearer {key}")] if key else []
    with channel:
        calls = {method: channel.unary_stream(method)(b"", 60, metadata) for method in methods}
        for call in calls.values():
            with suppress(grpc.RpcError):
                list(call)
        return {method: call.code().name for method, call in calls.items()}


@pytest.mark.parametrize("key", [None, "wrong"])
def test_helivox_refuses_a_wrong_or_missing_key_on_every_port_and_method(cluster, connect, ca, key):
    methods = methods_of(speech_pb2, live_pb2, training_pb2, health_pb2, reflection_pb2)
    methods.remove("/grpc.health.v1.Health/Check")
    trust, tls = (
        grpc.ssl_channel_credentials(ca.read_bytes()),
        ssl.create_default_context(cafile=ca),
    )
    pods = [pod for name, pod in cluster.pods.items() if not name.startswith("ray-")]
    doors = [(cluster.pods["ray-head"], 8081), *((p, port) for p in pods for port in p.listeners())]
    assert len(doors) == 8
    for pod, port in doors:
        address = cluster.forward(pod, port)
        if port in GRPC:
            for method in methods:  # singly, since a server takes only so many calls at once
                answer = codes(grpc.secure_channel(address, trust), [method], key)
                assert answer == {method: "UNAUTHENTICATED"}
        elif port in HTTP:
            for verb, page in PAGES:
                assert get(address, page, key, tls, verb) == 401, page
            if port == 8080:
                assert get(address, "/api/Subscribe", key, tls, **WEBSOCKET) == 403
        else:
            with cluster.connect(pod, port) as line:
                line.sendall(b"AUTH wrong\r\n" if key else b"PING\r\n")
                assert line.recv(99).startswith((b"-WRONGPASS", b"-NOAUTH"))


def test_the_console_reaches_the_trainer_and_the_monitors_key_hears_nothing(cluster, connect, ca):
    keys, tls = cluster.secret("keys"), ssl.create_default_context(cafile=ca)
    address = cluster.forward(cluster.behind("live"), 8080)
    assert get(address, "/api/ListJobs", keys["viewer"], tls, "POST") == 200
    assert get(address, "/api/Subscribe", keys["viewer"], tls, **WEBSOCKET) == 101
    assert get(address, "/v1/models", keys["monitor"], tls) == 403
    with pytest.raises(Forbidden), connect(LiveClient, "live", "monitor") as live:
        live.channels()


@pytest.mark.parametrize("key", [None, "wrong"])
def test_ray_refuses_a_wrong_or_missing_token_on_every_port_and_method(cluster, connect, key):
    packages = "ray.core.generated", "ray.serve.generated"
    modules = [
        importlib.import_module(f"{package}.{one.name}")
        for package in packages
        for one in pkgutil.iter_modules(importlib.import_module(package).__path__)
        if one.name.endswith("_pb2")
    ]
    methods = methods_of(*modules, metrics_service_pb2)
    for pod in cluster.pods["ray-head"], cluster.pods["ray-worker"]:
        for port in set(pod.listeners()) - {8081}:
            address = cluster.forward(pod, port)
            if "UNAVAILABLE" in codes(grpc.insecure_channel(address), methods[:1], key).values():
                assert {get(address, page, key) for page in ("/api/jobs/", "/metrics")} <= {
                    401,
                    403,
                }
            else:
                answers = set(codes(grpc.insecure_channel(address), methods, key).values())
                assert answers <= {"UNAUTHENTICATED", "UNIMPLEMENTED"}, (pod.name, port)


def test_prometheus_finds_every_metric_of_the_rules_and_the_dashboard(
    cluster, connect, ca, tmp_path
):
    monitor = cluster.objects["ServiceMonitor", "metrics"]["spec"]
    (endpoint,), wanted = monitor["endpoints"], monitor["selector"]["matchExpressions"][0]
    services = [one for (kind, _), one in cluster.objects.items() if kind == "Service"]
    targets = [
        cluster.forward(cluster.behind(labels[wanted["key"]]), port["port"])
        for one in services
        if (labels := one["metadata"]["labels"])[wanted["key"]] in wanted["values"]
        for port in one["spec"]["ports"]
        if port["name"] == endpoint["port"]
    ]
    key = endpoint["authorization"]["credentials"]
    job = {
        "job_name": services[0]["metadata"]["labels"][monitor["jobLabel"]],
        "scheme": endpoint["scheme"],
        "tls_config": {"ca_file": str(ca), "server_name": endpoint["tlsConfig"]["serverName"]},
        "authorization": {"credentials": cluster.secret(key["name"])[key["key"]]},
        "static_configs": [{"targets": targets}],
    }
    rules = CHART / "files" / "rules.yml"
    config = {
        "global": {"scrape_interval": "1s"},
        "rule_files": [str(rules)],
        "scrape_configs": [job],
    }
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    dashboard = json.loads((CHART / "files" / "dashboard.json").read_text())
    queries = [
        t["expr"].replace("$namespace", ".*") for p in dashboard["panels"] for t in p["targets"]
    ]
    checks = [rule["expr"] for rule in yaml.safe_load(rules.read_text())["groups"][0]["rules"]]
    names = set(re.findall(r"helivox_\w+", " ".join(queries + checks)))

    def ask(query):
        with suppress(OSError):
            url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
            return json.load(urllib.request.urlopen(url))["data"]["result"]

    address = f"127.0.0.1:{free_port()}"
    command = [from_debian("prometheus"), f"--web.listen-address={address}"]
    command += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with running(*command, cwd=tmp_path):
        wait_until(lambda: len(ask('up{job="helivox"} == 1') or []) == len(targets) == 4)
        for query in *names, *queries:
            wait_until(lambda: ask(query))  # noqa: B023
    assert len(names) > 25
    composed = yaml.safe_load((ROOT / "deploy" / "prometheus" / "prometheus.yml").read_text())
    assert composed["scrape_configs"][0]["job_name"] == job["job_name"]


def test_no_pod_tried_another_address_and_each_stops_cleanly_when_told(cluster, connect):
    assert {
        pod.name: pod.network.attempts_to_leave() for pod in cluster.pods.values()
    } == dict.fromkeys(cluster.pods, 0)
    own = [cluster.pods[name] for name in ("frontend", "live", "trainer", "worker")]
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(cluster.terminate, own)) == [0] * 4
    assert not [line for pod in own for line in lines(pod) if line["level"] == "error"]
