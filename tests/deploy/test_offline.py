import subprocess
import sys

from benchmarks.offline import exercise
from helivox_cli.programs import REDIS
from tests.support import HELIVOX, Namespace, environment


def test_the_whole_stack_runs_with_only_loopback_and_tries_nothing_else(root, engine, tmp_path):
    REDIS.find()
    with Namespace() as network:
        printed = exercise(network, HELIVOX, environment(data_dir=tmp_path / "data"), tmp_path)
        assert ("hot water" in printed, "Mayday" in printed, "CER" in printed) == (True,) * 3
        assert "static/main.js" in printed
        assert network.attempts_to_leave() == 0

        # The count does see an attempt. The address is one of those kept for examples.
        attempt = "import socket; socket.socket().connect_ex(('192.0.2.1', 9))"
        subprocess.run(network.command(sys.executable, "-c", attempt), check=True)
        assert network.attempts_to_leave() > 0


def test_transformers_may_fetch_no_kernels_whatever_the_environment_says():
    code = "import helivox, transformers.integrations.hub_kernels as k; print(k._kernels_enabled())"
    settings = environment() | {"USE_HUB_KERNELS": "YES"}
    assert subprocess.check_output([sys.executable, "-c", code], env=settings).strip() == b"False"
