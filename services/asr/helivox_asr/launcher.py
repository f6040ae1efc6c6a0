"""The only way to start Ray. Left to itself, it contacts other hosts and listens everywhere.

As a program, it is a node of a KubeRay cluster: launcher.py ray start FLAGS...
"""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from helivox.runtime import logs
from helivox.runtime.threads import Threads

_LOCAL, _LOG = "HELIVOX_RAY_IS_LOCAL", "HELIVOX_RAY_LOG"


@contextmanager
def _isolated() -> Iterator[str]:
    """Set up this process's environment, which Ray's processes inherit. Gives their home."""
    if "ray" in sys.modules:
        raise RuntimeError("Ray was imported before its outside contacts were turned off")
    os.environ.setdefault("XDG_CACHE_HOME", str(user_cache_path()))  # models stay where they are
    os.environ.setdefault("PYTHONUSERBASE", str(Path.home() / ".local"))
    # Not in the data folder, because a socket's path may have only 107 characters.
    with tempfile.TemporaryDirectory(prefix="hx", ignore_cleanup_errors=True) as home:
        # Unless this file exists, Ray probes the cloud providers' metadata addresses.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        os.environ |= {
            "HOME": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            # Or Ray finds its address by way of a public DNS server's, and binds to that.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_worker_niceness": "0",  # by default, captions would give way to any other program
            # By default Serve does both ten times a second, which an idle pool pays for too.
            "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.3",
            "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "5000",
            _LOG: str(_gather_logs(Path(home, "log"))),
        }
        yield home


def _gather_logs(pipe: Path) -> Path:
    """Ray would keep what its actors print in files of its own, or put a prefix before it."""
    os.mkfifo(pipe)
    lines = os.fdopen(os.open(pipe, os.O_RDWR), "rb")  # as a writer too, so that it never ends

    def copy() -> None:
        for line in lines:
            try:
                os.write(2, line)
            except OSError:  # such as a full disk, which must not block the writers
                continue

    Threads().start("logs", copy, restart=True)
    return pipe


@contextmanager
def local_ray() -> Iterator[None]:
    """A private Ray with Serve, on loopback, with no dashboard and no proxy."""
    with _isolated() as home:
        os.environ.pop("RAY_ADDRESS", None)
        os.environ |= {"RAY_AUTH_TOKEN": secrets.token_hex(32), _LOCAL: "1"}
        import ray
        from ray import serve

        try:
            ray.init(
                address="local",
                include_dashboard=False,
                object_store_memory=256 * 2**20,
                logging_level=logging.WARNING,
                _node_ip_address="127.0.0.1",
                _temp_dir=home,
            )
            serve.start(proxy_location="Disabled")
            yield
        finally:
            ray.shutdown()


def run_node(command: list[str]) -> None:
    """`command` is the `ray start` that KubeRay has put together."""
    for name in "RAY_AUTH_TOKEN", "POD_IP":
        if not os.environ.get(name):
            sys.exit(f"a node of a cluster needs {name}")
    with _isolated():
        from ray._private import ray_constants, services
        from ray.scripts.scripts import cli

        # This process alone may join other hosts. It tells all that it starts their address.
        private: Any = services
        private.get_node_ip_address = lambda address=None: os.environ["POD_IP"]
        ray_constants.ENABLE_RAY_CLUSTER = True
        cli([*command[1:], f"--node-ip-address={os.environ['POD_IP']}"])


def enter_replica(service: str) -> None:
    """Call from a deployment's __init__. Serve is about to bind [::], with no setting for it."""
    logs.write_json(service, os.environ.get(_LOG))
    if not os.environ.get(_LOCAL):
        return
    from ray.serve._private import replica

    private: Any = replica
    bind = private.add_port_to_grpc_server
    private.add_port_to_grpc_server = lambda server, _: bind(server, "127.0.0.1:0")


if __name__ == "__main__":
    run_node(sys.argv[1:])
