import subprocess
import sys

from helivox.runtime import threads
from tests.programs import wait_until


def test_work_that_fails_is_counted_logged_and_begun_again(monkeypatch, caplog):
    monkeypatch.setattr(threads, "_RESTART_S", 0)
    monkeypatch.setattr(threads, "failed_at", {})
    divisors, results = [1, 0, 0], []
    with threads.Threads() as owner:
        owner.start("division", lambda: results.append(1 / divisors.pop()), restart=True)
        wait_until(lambda: not owner)
    assert (results, threads.failures["division"]) == ([1], 2)
    assert "ZeroDivisionError" in caplog.text


def test_stopping_waits_for_every_thread():
    ticks = []
    with threads.Threads() as owner:
        owner.every(0.01, "ticking", lambda: ticks.append(1))
        owner.start("waiting", owner.stopping.wait)
        wait_until(lambda: len(ticks) > 1)
    assert len(owner) == 0


def test_cores_are_counted_by_the_containers_limit():
    script = "from helivox.runtime.cores import core_count; print(core_count())"
    limited = "mount -t tmpfs none /sys/fs/cgroup && echo 50000 100000 > /sys/fs/cgroup/cpu.max"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{limited} && "$0" -c "$1"']
    assert subprocess.check_output([*command, sys.executable, script]) == b"1\n"
