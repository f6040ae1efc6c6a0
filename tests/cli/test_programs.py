"""Which program is used, and what is said when one fails."""

import os
import sys

import pytest

from helivox.errors import Unavailable
from helivox.runtime.processes import Child
from helivox_cli import programs
from helivox_cli.programs import REDIS
from tests.programs import FFMPEG, HELM, MINIO, running, wait_until


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HELIVOX_CACHE_DIR", str(tmp_path / "cache"))

    def add(name, prints, status=0):
        (path := tmp_path / name).write_text(f"#!/bin/sh\necho '{prints}'\nexit {status}\n")
        path.chmod(0o755)
        return path

    return add


@pytest.mark.parametrize(
    ("program", "prints", "is_used"),
    [
        (FFMPEG, "ffmpeg version 5.1.8-0+deb12u1 Copyright (c) 2000-2025", False),
        (FFMPEG, "ffmpeg version 6.1 Copyright (c) 2000-2023", True),
        (FFMPEG, "ffmpeg version n10.0.1 Copyright (c) 2000-2027", True),
        (FFMPEG, "ffmpeg version N-121000-gabc Copyright\nbuilt with gcc 15.1", False),
        (HELM, 'version.BuildInfo{Version:"v3.19.0", GoVersion:"go1.24.7"}', False),
        (MINIO, "minio version RELEASE.2024-03-30T09-41-56Z", False),
        (MINIO, "minio version RELEASE.2025-04-22T22-12-26Z", True),
        (REDIS, "Valkey server v=9.1.0 sha=00000000:0", True),
    ],
)
def test_a_program_on_path_is_used_only_if_it_is_new_enough(on_path, program, prints, is_used):
    path = on_path(program.name, prints)
    assert program.installed() == (path if is_used else None)


def test_a_broken_program_gives_way_to_another_that_does_the_same(on_path):
    on_path("valkey-server", "Valkey server v=9.1.0", status=127)
    redis = on_path("redis-server", "Redis server v=7.0.15 sha=00000000:0")
    assert REDIS.find() == redis


def test_with_an_old_program_and_no_network_the_version_that_is_needed_is_named(
    on_path, monkeypatch
):
    async def offline(*_):
        raise OSError("no route")

    monkeypatch.setattr(programs, "solve", offline)
    on_path("redis-server", "Redis server v=6.0.16 sha=00000000:0")
    with pytest.raises(Unavailable, match=r"valkey-server 7\.0 or later .* no route"):
        REDIS.find()


def test_a_wait_ends_when_a_program_fails():
    failure = pytest.raises(AssertionError, match=r"status 3: .*exit\(3\)")
    with failure, running(sys.executable, "-c", "exit(3)"):
        wait_until(lambda: False)


FAILING = """
import atexit, os, sys
from helivox.errors import BadInput
from helivox.runtime.termination import reporting_failure
atexit.register(print, "nanobind: leaked 2 instances!", file=sys.stderr)
with reporting_failure():
    {}
"""


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (FAILING.format("raise BadInput('没有 clips\\nat all')"), "没有 clips"),
        (FAILING.format("raise MemoryError"), "MemoryError"),
        (FAILING.format("{}['depth']"), "KeyError: 'depth'"),
        (
            "import os; print('Loading'); os.kill(os.getpid(), 9)",
            "it was ended by signal 9 (Killed)",
        ),
        ("print('Starting'); exit('bad directive')", "bad directive"),
        ("exit(3)", "exit status 3"),
    ],
    ids=["ours", "no message", "a bug", "killed", "another program", "silent"],
)
def test_a_child_that_fails_gives_its_cause_whatever_is_printed_around_it(tmp_path, code, cause):
    (log := tmp_path / "child.log").write_text("error: from an earlier run\n")
    child = Child("The child", [sys.executable, "-uc", code], log, os.environ)
    child.wait(60)
    assert child.cause() == cause
