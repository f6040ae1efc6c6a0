"""The chart against a real API server, which runs no pod."""

import base64
import json
import ssl
import urllib.error
import urllib.request
from contextlib import ExitStack, suppress
from importlib.metadata import version

import pytest
import trustme
import yaml
from cryptography import x509

from helivox.recognition.checkpoints import DEFAULT_MODEL
from tests.deploy.support import CHART, helm, render, values
from tests.programs import ETCD, KUBE_APISERVER, running, wait_until
from tests.support import free_port

VESSEL, FLEET = (
    ("--values", CHART / f"values-{name}.yaml") for name in ("cpu-vessel", "gpu-fleet")
)
ELSEWHERE = {
    "store": {"url": "s3://dives/helivox", "credentialsSecret": "s3"},
    "serviceAccountName": "s3",
    "redis": {"existingSecret": "redis"},
    "keys": {"existingSecret": "keys", "namedSecret": "crew"},
    "tls": {"enabled": False},
    "networkPolicy": {"egress": [{"to": [{"ipBlock": {"cidr": "10.1.0.0/16"}}]}]},
    "live": {"enabled": True, "maintenance": True},
    "pool": {"replicasPerPod": 3},
    "settings": {"HELIVOX_QUEUE_SIZE": 2_000_000},
}


class ApiServer:
    def __init__(self, folder, running_now):
        authority, pem = trustme.CA(), folder / "server.pem"
        authority.cert_pem.write_to_path(ca := folder / "ca.pem")
        own = authority.issue_cert("127.0.0.1")
        own.private_key_and_cert_chain_pem.write_to_path(pem)
        own.private_key_pem.write_to_path(key := folder / "key.pem")
        (folder / "tokens.csv").write_text("t0ken,admin,1,system:masters\n")
        etcd, peer, port = (free_port() for _ in range(3))
        etcd, peer = f"http://127.0.0.1:{etcd}", f"http://127.0.0.1:{peer}"
        flags = {
            ETCD.find(): {
                "data-dir": folder / "etcd",
                "listen-client-urls": etcd,
                "advertise-client-urls": etcd,
                "listen-peer-urls": peer,
                "initial-advertise-peer-urls": peer,
                "initial-cluster": f"default={peer}",
            },
            KUBE_APISERVER.find(): {
                "etcd-servers": etcd,
                "bind-address": "127.0.0.1",
                "advertise-address": "127.0.0.1",
                "secure-port": port,
                "endpoint-reconciler-type": "none",
                "tls-cert-file": pem,
                "tls-private-key-file": key,
                "token-auth-file": folder / "tokens.csv",
                "service-account-issuer": "helivox",
                "service-account-key-file": pem,
                "service-account-signing-key-file": key,
                "disable-admission-plugins": "ServiceAccount",
            },
        }
        log = running_now.enter_context((folder / "log").open("wb"))
        for program, given in flags.items():
            words = (f"--{name}={value}" for name, value in given.items())
            running_now.enter_context(running(program, *words, stdout=log, stderr=log))
        self._url, self._tls = f"https://127.0.0.1:{port}", ssl.create_default_context(cafile=ca)
        (folder / "config").write_text("{}")
        self.flags = "--kubeconfig", folder / "config", "--kube-apiserver", self._url
        self.flags += "--kube-token", "t0ken", "--kube-ca-file", ca
        self.wait_for("/api/v1/namespaces/default")

    def ask(self, path, body=None):
        headers = {"Authorization": "Bearer t0ken", "Content-Type": "application/json"}
        request = urllib.request.Request(
            self._url + path, body and json.dumps(body).encode(), headers
        )
        return json.load(urllib.request.urlopen(request, context=self._tls))

    def wait_for(self, path):
        def there():
            with suppress(OSError):
                return self.ask(path)

        return wait_until(there)

    def define(self, definition):
        self.ask("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
        self.wait_for(
            f"/apis/{definition['spec']['group']}/v1/{definition['spec']['names']['plural']}"
        )

    def names(self, kind, namespace, group="/api/v1"):
        found = self.ask(f"{group}/namespaces/{namespace}/{kind}")["items"]
        return {one["metadata"]["name"] for one in found}


def any_fields(kind):
    """Stands in for a definition of the Prometheus Operator's."""
    group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
    spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    return {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory, shared):
    with ExitStack() as running_now:
        server = ApiServer(tmp_path_factory.mktemp("kubernetes"), running_now)
        kuberay = (shared / "kuberay" / "ray.io_rayservices.yaml").read_text()
        server.define(yaml.load(kuberay, yaml.CSafeLoader))
        for kind in "ServiceMonitor", "PrometheusRule":
            server.define(any_fields(kind))
        yield server


def test_install_upgrade_and_uninstall_keep_the_keys_and_the_data(kubernetes, tmp_path):
    def secret(name):
        return kubernetes.ask(f"/api/v1/namespaces/ship/secrets/ship-helivox-{name}")["data"]

    where = "--namespace", "ship", *kubernetes.flags
    helm("install", "ship", CHART, "--create-namespace", *VESSEL, *where)
    keys, tls = secret("keys"), secret("tls")
    assert len(set(keys.values())) == 4
    live = {
        "udpPorts": [5004],
        "tcpPorts": [5004],
        "peers": ["10.0.0.0/24"],
        "serviceType": "NodePort",
    }
    live["files"] = {"channels.toml": '[[channel]]\nname = "潜水员 {{ 1 }}"\n'}
    helm("upgrade", "ship", CHART, *VESSEL, *values(tmp_path, live=live), *where)
    assert (secret("keys"), secret("tls")) == (keys, tls)
    assert (
        base64.b64decode(secret("live")["channels.toml"]).decode() == live["files"]["channels.toml"]
    )

    helm("upgrade", "ship", CHART, *VESSEL, "--set", "tls.names={dive.example}", *where)
    new, authority = (
        x509.load_pem_x509_certificate(base64.b64decode(pem))
        for pem in (secret("tls")["tls.crt"], tls["ca.crt"])
    )
    new.verify_directly_issued_by(authority)
    assert "dive.example" in str(new.extensions)

    assert kubernetes.names("rayservices", "ship", "/apis/ray.io/v1") == {"ship-helivox-pool"}
    helm("uninstall", "ship", *where)
    for kind, group in ("rayservices", "ray.io"), ("deployments", "apps"), ("statefulsets", "apps"):
        assert kubernetes.names(kind, "ship", f"/apis/{group}/v1") == set()
    store = kubernetes.ask("/api/v1/namespaces/ship/persistentvolumeclaims/ship-helivox-store")
    assert "deletionTimestamp" not in store["metadata"]
    helm("install", "ship", CHART, *VESSEL, *where)
    assert secret("keys") == keys


@pytest.mark.parametrize("name", ["default", "vessel", "fleet", "elsewhere"])
def test_each_shape_installs_and_its_pods_meet_the_restricted_standard(kubernetes, tmp_path, name):
    shapes = {
        "vessel": VESSEL,
        "fleet": FLEET,
        "elsewhere": (*FLEET, *values(tmp_path, **ELSEWHERE)),
    }
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    space = f"shape-{name}"
    kubernetes.ask("/api/v1/namespaces", {"metadata": {"name": space, "labels": labels}})
    helm(
        "install", "helivox", CHART, *shapes.get(name, ()), "--namespace", space, *kubernetes.flags
    )

    def create(template):
        spec = template["spec"]
        if spec["containers"][0]["name"] == "live":  # as its StatefulSet would
            spec["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": "data"}})
        pod = {"metadata": template["metadata"] | {"generateName": "pod-"}, "spec": spec}
        kubernetes.ask(f"/api/v1/namespaces/{space}/pods?fieldValidation=Strict", pod)

    objects = render(*shapes.get(name, ()))
    ray = objects["RayService", "pool"]["spec"]["rayClusterConfig"]
    owners = [one["spec"] for one in objects.values() if "template" in one.get("spec", {})]
    for owner in *owners, ray["headGroupSpec"], *ray["workerGroupSpecs"]:
        create(owner["template"])
    assert len(kubernetes.names("pods", space)) >= 6
    owners[0]["template"]["spec"]["securityContext"] = {}
    with pytest.raises(urllib.error.HTTPError, match="403"):
        create(owners[0]["template"])


def test_the_serve_config_is_valid_by_rays_schema_and_the_versions_agree():
    from ray.serve.schema import ServeDeploySchema

    service = render()["RayService", "pool"]["spec"]
    config = ServeDeploySchema.model_validate(yaml.safe_load(service["serveConfigV2"]))
    assert (config.proxy_location, config.applications[0].route_prefix) == ("Disabled", None)
    assert service["rayClusterConfig"]["rayVersion"] == version("ray")
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version("helivox")
    assert yaml.safe_load((CHART / "values.yaml").read_text())["model"] == DEFAULT_MODEL


def test_the_alert_for_a_missing_front_end_suits_the_installation():
    for live, sign in ("true", "disk_free_bytes"), ("false", "pool_up"):
        rules = render(*FLEET, "--namespace", "ship", "--set", f"live.enabled={live}")
        assert f'absent(helivox_frontend_{sign}{{namespace="ship"}})' in str(
            rules["PrometheusRule", "rules"]
        )


def test_replicas_that_share_a_gpu_fit_into_their_pods(tmp_path):
    ray = render(*FLEET, *values(tmp_path, **ELSEWHERE))["RayService", "pool"]["spec"]
    (group,) = ray["rayClusterConfig"]["workerGroupSpecs"]
    (container,) = group["template"]["spec"]["containers"]
    env = {variable["name"]: variable.get("value") for variable in container["env"]}
    assert (env["HELIVOX_GPUS_PER_REPLICA"], env["HELIVOX_QUEUE_SIZE"]) == ("0.33", "2000000")
    assert (group["maxReplicas"], group["rayStartParams"]["num-cpus"]) == (3, "3")
    assert container["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert container["image"].endswith("-cuda")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("pool.maxReplica=2", "maxReplica"),
        ("pool.minReplicas=9", "less than"),
        ("store.url=https://dives", "/store/url"),
        ("store.url=s3://dives", "networkPolicy.egress"),
        ("live.udpPorts={5004}", "live.peers"),
        ("live.hostNetwork=true", "networkPolicy.nodes"),
        ("live.files.a=b", "channels.toml"),
    ],
)
def test_values_that_cannot_work_are_refused(setting, cause):
    assert cause in helm("template", CHART, "--set", setting, check=False)
