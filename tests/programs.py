"""The programs that the tests start, and waiting that ends as soon as one of them fails."""

import subprocess
import time
from contextlib import contextmanager

from helivox_cli.programs import Program

# One on PATH that is older than this gives way to conda-forge's.
BUBBLEWRAP = Program("bwrap", "0.8", "bubblewrap")
BUF = Program("buf", "1.32")  # buf.yaml's second format
COMPOSE = Program("docker-compose", "2.24")
ETCD = Program("etcd", "3.4")
FFMPEG = Program("ffmpeg", "6.1", version_option="-version")  # -readrate_initial_burst
GRPCURL = Program("grpcurl", "1.8")
HELM = Program("helm", "4.0", "kubernetes-helm", version_option="version")
KUBE_APISERVER = Program("kube-apiserver", "1.30", "kubernetes-server")
MEDIAMTX = Program("mediamtx", "1.11")  # rtspTransports
MINIO = Program("minio", "2024.11.07", "minio-server")  # conditional writes

_watched = {}


@contextmanager
def watching(process, describe):
    """While this lasts, and as it ends, `process` must be running or have ended well."""
    _watched[process] = describe
    try:
        yield process
        _check_processes()
    finally:
        del _watched[process]


def _check_processes():
    for process, describe in list(_watched.items()):
        assert not process.poll(), f"a process ended with status {process.returncode}: {describe()}"


def wait_until(condition, timeout=120):
    """The time-out only ends a hang; it measures nothing."""
    began = time.monotonic()
    while not (value := condition()):
        _check_processes()
        waited = time.monotonic() - began
        assert waited < timeout, "it never happened"
        time.sleep(min(0.05 + waited / 20, 0.25))  # since asking takes the cores from the work
    return value


@contextmanager
def running(*words, **options):
    command = list(map(str, words))
    with subprocess.Popen(command, **options) as process:
        try:
            with watching(process, lambda: " ".join(command)):
                yield process
        finally:
            process.kill()


def sending(path, *output, loops=0):
    """A real ffmpeg that plays a file in real time."""
    pace = "-re", "-readrate_initial_burst", 0.001, "-stream_loop", loops
    arguments = "-v", "error", "-nostdin", *pace, "-i", path, *output
    return running(FFMPEG.find(), *arguments, stdout=subprocess.DEVNULL)
