"""Runs rendered pods with no container engine, each on a network and a file system of its own.

Their network has no way out. This checkout, with the Dockerfile's variables, stands for the image.
"""

import base64
import ipaddress
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from huggingface_hub.constants import HF_HUB_CACHE

from helivox_cli.programs import REDIS
from tests.deploy.support import ROOT
from tests.programs import BUBBLEWRAP, wait_until, watching
from tests.support import Namespace

_SYSTEM = "usr", "bin", "sbin", "lib", "lib64", "etc", "sys"


def image_environment():
    block = re.findall(r"^ENV ((?:.*\\\n)*.*)", (ROOT / "Dockerfile").read_text(), re.M)[-1]
    programs = Path(sys.executable).parent, REDIS.find().parent, "/usr/bin", "/bin"
    return dict(re.findall(r"(\w+)=(\S+)", block)) | {"PATH": ":".join(map(str, programs))}


class Pod:
    def __init__(self, name, template, address, folder):
        self.name, self.address, self.folder = name, address, folder
        self.labels, self.spec = template["metadata"]["labels"], template["spec"]
        (self.container,) = self.spec["containers"]
        self.network, self.process = Namespace(), None
        folder.mkdir()

    @property
    def output(self):
        return (self.folder / "output").read_text()

    def listeners(self):
        """The TCP ports that another pod can reach."""
        processes = psutil.Process(self.process.pid).children(recursive=True)
        assert processes, self.output
        tables = (Path(f"/proc/{self.network.pid}/net/{name}") for name in ("tcp", "tcp6"))
        rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
        ends = [row[1].split(":") for row in rows if row[3] == "0A"]
        return sorted({int(port, 16) for host, port in ends if not _is_loopback(host)})


def _is_loopback(text):
    words = (bytes.fromhex(text[start : start + 8])[::-1] for start in range(0, len(text), 8))
    address = ipaddress.ip_address(b"".join(words))
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


class Kubelet(ExitStack):
    def __init__(self, objects, folder):
        super().__init__()
        self.objects, self.folder, self.pods = objects, folder, {}
        self.switch = self.enter_context(Namespace())
        self.switch.ip("link add switch type bridge", "addr add 10.9.0.1/24 dev switch")
        self.switch.ip("link set switch up")

    def add(self, name, template):
        pod = Pod(name, template, f"10.9.0.{len(self.pods) + 2}", self.folder / name)
        self.enter_context(pod.network)
        self.pods[name] = pod
        self.switch.ip(
            f"link add {name} type veth peer name eth0 netns {pod.network.pid}",
            f"link set {name} master switch up",
        )
        pod.network.ip(f"addr add {pod.address}/24 dev eth0", "link set eth0 up")
        return pod

    def secret(self, name):
        data = self.objects["Secret", name.removeprefix("helivox-")]["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def behind(self, service):
        selector = self.objects["Service", service]["spec"]["selector"]
        (pod,) = (pod for pod in self.pods.values() if selector.items() <= pod.labels.items())
        return pod

    def start(self, pod, **more):
        with (pod.folder / "output").open("ab") as output:
            command, env = self.inside(pod, pod.container["command"]), self.environment(pod) | more
            pod.process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
        self.callback(pod.process.wait)
        self.callback(pod.process.kill)
        self.enter_context(watching(pod.process, lambda: f"{pod.name}\n{pod.output}"))

    def environment(self, pod):
        env = image_environment()
        for variable in pod.container["env"]:
            if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
                value = self.secret(reference["name"])[reference["key"]]
            elif "valueFrom" in variable:
                value = {"status.podIP": pod.address}[
                    variable["valueFrom"]["fieldRef"]["fieldPath"]
                ]
            else:
                value = re.sub(r"\$\((\w+)\)", lambda name: env[name[1]], variable["value"])
            env[variable["name"]] = value
        return env

    def inside(self, pod, command):
        """With a root that cannot be written to, and no capabilities."""
        services = [name for kind, name in self.objects if kind == "Service"]
        hosts = [f"{self.behind(name).address} helivox-{name}" for name in services]
        lines = "127.0.0.1 localhost", f"{pod.address} {pod.name}", *hosts, ""
        (pod.folder / "hosts").write_text("\n".join(lines))
        words = [BUBBLEWRAP.find(), "--die-with-parent", "--as-pid-1"]
        words += ["--unshare-pid", "--unshare-uts", "--hostname", pod.name, "--cap-drop", "ALL"]
        words += ["--proc", "/proc", "--dev", "/dev", "--dir", "/data", "--chdir", "/data"]
        for name in _SYSTEM:
            words += ["--ro-bind-try", f"/{name}", f"/{name}"]
        for mount in pod.container.get("volumeMounts", []):
            kind = "--ro-bind" if mount.get("readOnly") else "--bind"
            words += [kind, self.volume(pod, mount["name"]), mount["mountPath"]]
        for path in ROOT, sys.prefix, sys.base_prefix, REDIS.find().parents[1]:
            words += ["--ro-bind", path, path]
        words += ["--ro-bind", HF_HUB_CACHE, image_environment()["HF_HUB_CACHE"]]
        words += ["--ro-bind", pod.folder / "hosts", "/etc/hosts"]
        words += ["--ro-bind", "/dev/null", "/etc/resolv.conf", "--remount-ro", "/"]
        return pod.network.command(*words, *command)

    def volume(self, pod, name):
        volume = next((one for one in pod.spec["volumes"] if one["name"] == name), {})
        claim = volume.get("persistentVolumeClaim", {}).get("claimName")
        (folder := self.folder / claim if claim else pod.folder / name).mkdir(exist_ok=True)
        if secret := volume.get("secret"):
            files = self.secret(secret["secretName"])
            for item in secret.get("items") or [{"key": key, "path": key} for key in files]:
                (folder / item["path"]).write_text(files[item["key"]])
        return folder

    def terminate(self, pod):
        """Its exit status after SIGTERM."""
        (first,) = psutil.Process(pod.process.pid).children()
        first.terminate()
        return pod.process.wait(pod.spec["terminationGracePeriodSeconds"])

    def connect(self, pod, port):
        def in_the_switch():
            with Path(f"/proc/{self.switch.pid}/ns/net").open() as namespace:
                os.setns(namespace)
            made.append(socket.socket())

        made = []
        (thread := threading.Thread(target=in_the_switch)).start()
        thread.join()
        try:
            made[0].connect((pod.address, port))
        except OSError:
            made[0].close()
            return None
        return made[0]

    def wait_for(self, pod, port):
        wait_until(lambda: self.connect(pod, port), 300).close()

    def forward(self, pod, port):
        """An address on this machine's loopback that leads there."""
        server = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.callback(server.shutdown, socket.SHUT_RDWR)

        def accept():
            with suppress(OSError):
                while near := server.accept()[0]:
                    if not (far := self.connect(pod, port)):
                        near.close()
                        continue
                    for ends in (near, far), (far, near):
                        threading.Thread(target=_pump, args=ends, daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()
        return f"127.0.0.1:{server.getsockname()[1]}"


def _pump(source, target):
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(2**16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
    source.close()


def ray_start(group, head_address=None):
    """What KubeRay gives a pod for its `rayStartParams`."""
    flags = {"metrics-export-port": 8080, "dashboard-agent-listen-port": 52365}
    flags |= {"address": f"{head_address}:6379"} if head_address else {"dashboard-host": "0.0.0.0"}
    words = [f"--{name}={value}" for name, value in (flags | group["rayStartParams"]).items()]
    return {
        "KUBERAY_GEN_RAY_START_CMD": f"ray start {'--head' * (not head_address)} --block "
        + " ".join(words),
        "RAY_ADDRESS": f"{head_address or '127.0.0.1'}:6379",
    }


def can_isolate():
    return os.geteuid() == 0 and not subprocess.run(["unshare", "--net", "true"]).returncode
