import json
import secrets
import urllib.request

import pytest
import yaml

from tests.deploy.kubelet import Kubelet, can_isolate, ray_start
from tests.deploy.support import CHART, render, values
from tests.programs import wait_until
from tests.support import MODEL, from_debian, lacking, sdp


@pytest.fixture(scope="session")
def root():
    from_debian("ip")
    if not can_isolate():
        lacking("network namespaces need root")


@pytest.fixture(scope="module")
def cluster(root, engine, tmp_path_factory):
    """Does for each pod what Kubernetes and KubeRay would. `engine` fetches the model."""
    folder = tmp_path_factory.mktemp("cluster")
    channels = '[[channel]]\nname = "Diver"\nsource = "diver.sdp"\n'
    files = {"channels.toml": channels, "diver.sdp": sdp(5004, address="0.0.0.0")}
    given = values(
        folder,
        model=MODEL,
        frontend={"enabled": True},
        live={"files": files, "udpPorts": [5004], "peers": ["10.9.0.1/32"]},
        pool={"threads": 1},
        monitoring={"serviceMonitor": True},
    )
    objects = render("--values", CHART / "values-cpu-vessel.yaml", *given)
    service = objects["RayService", "pool"]["spec"]
    ray = service["rayClusterConfig"]
    with Kubelet(objects, folder) as kubelet:
        workloads = [key for key in objects if key[0] in ("Deployment", "StatefulSet")]
        pods = [kubelet.add(key[1], objects[key]["spec"]["template"]) for key in workloads]
        head = kubelet.add("ray-head", ray["headGroupSpec"]["template"])
        worker = kubelet.add("ray-worker", (group := ray["workerGroupSpecs"][0])["template"])
        token = {"RAY_AUTH_MODE": ray["authOptions"]["mode"], "RAY_AUTH_TOKEN": secrets.token_hex()}
        kubelet.start(head, **token, **ray_start(ray["headGroupSpec"]))
        kubelet.wait_for(head, 8265)
        kubelet.start(worker, **token, **ray_start(group, head.address))
        for node in head, worker:
            kubelet.wait_for(node, 52365)
        # Only now, since a node that must share two cores with all of these may miss Ray's fixed
        # 15 s for its agent. Kubernetes would give it the cores that it requests.
        for pod in pods:
            kubelet.start(pod)

        def submit():
            request = urllib.request.Request(
                f"http://{dashboard}/api/serve/applications/",
                json.dumps(yaml.safe_load(service["serveConfigV2"])).encode(),
                {"Authorization": f"Bearer {token['RAY_AUTH_TOKEN']}"},
                method="PUT",
            )
            return urllib.request.urlopen(request).status == 200

        dashboard = kubelet.forward(head, 8265)
        wait_until(submit)
        kubelet.wait_for(head, 8081)
        yield kubelet
