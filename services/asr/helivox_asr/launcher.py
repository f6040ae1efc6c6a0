"""The only way to start Ray. Left to itself, it contacts other hosts and listens everywhere."""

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

_LOCAL = "HELIVOX_RAY_IS_LOCAL"


def isolate(home: Path) -> None:
    """Set up this process's environment, which Ray's processes inherit, before Ray is imported."""
    if "ray" in sys.modules:
        raise RuntimeError("Ray was imported before its outside contacts were turned off")
    os.environ.setdefault("XDG_CACHE_HOME", str(user_cache_path()))  # models stay where they are
    os.environ.setdefault("PYTHONUSERBASE", str(Path.home() / ".local"))
    # Unless this file exists, Ray probes the cloud providers' metadata addresses.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ.pop("RAY_ADDRESS", None)
    os.environ |= {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        # Or Ray finds its address by way of a public DNS server's, and binds to that.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_worker_niceness": "0",  # by default, captions would give way to any other program
        _LOCAL: "1",
    }


@contextmanager
def local_ray() -> Iterator[None]:
    """A private Ray with Serve, on loopback, with no dashboard and no proxy."""
    # Not in the data folder, because a socket's path may have only 107 characters.
    with tempfile.TemporaryDirectory(prefix="hx", ignore_cleanup_errors=True) as home:
        isolate(Path(home))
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


def keep_replica_on_loopback() -> None:
    """Call from a deployment's __init__. Serve is about to bind [::], with no setting for it."""
    if not os.environ.get(_LOCAL):
        return
    from ray.serve._private import replica

    private: Any = replica
    bind = private.add_port_to_grpc_server
    private.add_port_to_grpc_server = lambda server, _: bind(server, "127.0.0.1:0")
