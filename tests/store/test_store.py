"""One contract for a store on disk and one in a real S3 server."""

import os
import threading
import time
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import replace

import pytest

from helivox import samples
from helivox.condition import Condition
from helivox.errors import BadInput, Unavailable
from helivox.registry import Registry, SavedCondition
from helivox.store import s3 as bucket
from helivox.store.location import open_store
from tests.programs import MINIO, running, wait_until
from tests.support import free_port, helivox, sample_path


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("s3"), f"127.0.0.1:{free_port()}"
    (folder / "data" / "dives").mkdir(parents=True)
    own = {"MINIO_ROOT_USER": "vessel", "MINIO_ROOT_PASSWORD": "s3cret-s3cret", "HOME": folder}
    own |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    words = "server", "--quiet", "--address", address, folder / "data"

    def is_ready():
        with suppress(OSError):
            return urllib.request.urlopen(f"http://{address}/minio/health/cluster")

    with running(MINIO.find(), *words, env=own):
        wait_until(is_ready)
        yield {
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": "vessel",
            "AWS_SECRET_ACCESS_KEY": "s3cret-s3cret",
        }


@pytest.fixture
def in_s3(s3, monkeypatch, tmp_path):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(bucket, "cache_dir", lambda _: tmp_path / "copies")
    return f"s3://dives/{uuid.uuid4().hex}"


@pytest.fixture(params=["disk", "s3"])
def store(request, tmp_path):
    return open_store(request.getfixturevalue("in_s3") if request.param == "s3" else tmp_path)


def test_what_is_written_is_read_listed_and_deleted(store):
    for name in "a/潜水 1.json", "a/b/c", "ab/d", "a/.hidden":
        (store / name).write(name.encode())
    assert ((store / "a").names(), (store / "a").files()) == (
        ["b", "潜水 1.json"],
        ["b/c", "潜水 1.json"],
    )
    assert (store / "a" / "潜水 1.json").local().read_text() == "a/潜水 1.json"
    assert (store / "ab/d").modified() == pytest.approx(time.time(), abs=60)
    assert (store / "ab").contents() == {"d": b"ab/d"}
    (store / "ab/d").write(b"new")
    assert (store / "ab").contents() == {"d": b"new"}
    (store / "a").delete()
    assert (store.files(), (store / "a/b/c").exists(), (store / "none").names()) == (
        ["ab/d"],
        False,
        [],
    )
    for missing in (store / "none").read, (store / "none").local:
        with pytest.raises(FileNotFoundError):
            missing()


def test_a_folder_that_may_not_be_read_is_not_taken_for_empty(tmp_path, monkeypatch):
    """Or a backup would leave it out in silence."""

    def refuse(path):
        raise PermissionError(path)

    (tmp_path / "lost+found").mkdir()
    assert open_store(tmp_path).names() == []
    with monkeypatch.context() as patch:  # since no mode keeps root out
        patch.setattr(os, "listdir", refuse)
        patch.setattr(os, "scandir", refuse)
        with pytest.raises(PermissionError):
            open_store(tmp_path).files()


def test_no_change_to_a_condition_is_lost(store):
    def add(version):
        def change(old):
            old = old or SavedCondition("钟", Condition())
            return replace(old, adapters=(*old.adapters, version))

        Registry(store).update("钟", change)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add, "abcdefgh"))
    (saved,) = Registry(store).conditions()
    assert sorted(saved.adapters) == list("abcdefgh")


def test_waiting_for_a_lock_fails_no_other_request(in_s3, monkeypatch):
    """The server hangs up on whoever it refuses a lock, and here it refuses thousands."""
    monkeypatch.setattr(bucket, "_RETRY_LOCK_S", 0)
    store = open_store(in_s3)

    def hold(number):
        with store.locked():
            (store / "scratch").write(b"")
            (store / "scratch").delete()
            (store / f"held/{number}").write(b"")

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(hold, range(100)))
    assert len(store.files()) == 100


def test_a_checkpoint_reaches_the_next_worker(in_s3):
    task = open_store(in_s3) / "task"
    with task.workspace("*/checkpoint") as folder:
        (folder / "run").mkdir()
        for name in "checkpoint", "cached":
            (folder / "run" / name).write_text(name)
    assert not folder.exists()
    with task.workspace("*/checkpoint") as folder:
        assert [file.read_text() for file in folder.glob("run/*")] == ["checkpoint"]


def test_a_fetched_file_outlasts_the_work_in_its_folder(store):
    """A job is done, and its report is asked for, while the worker still clears up."""
    with (store / "task").workspace("log"):
        (store / "task/report").write(b"done")
        report = (store / "task/report").local()
    assert report.read_bytes() == b"done"


def test_a_worker_that_lost_its_task_deletes_nothing_of_its_neighbours(in_s3):
    task, written, left = open_store(in_s3) / "task", threading.Event(), threading.Event()

    def take_over():
        with task.workspace() as folder:
            (folder / "work").write_text("new")
            written.set()
            left.wait()
            return (folder / "work").read_text()

    with ThreadPoolExecutor() as threads:
        with task.workspace():
            neighbour = threads.submit(take_over)
            written.wait(1)
        left.set()
    assert neighbour.result() == "new"


def test_a_bucket_that_cannot_be_used_says_why_and_shows_no_secret(in_s3, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-s3cret")
    with pytest.raises(Unavailable, match=r"s3://dives.*403") as raised:
        Registry(in_s3).conditions()
    assert "s3cret" not in str(raised.value)
    for name in bucket._CREDENTIALS:
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(BadInput, match="needs AWS_ACCESS_KEY_ID"):
        open_store("s3://others")


def test_train_promote_transcribe_and_move_to_a_disk(in_s3, tmp_path):
    def run(*words, **settings):
        done = helivox(*words, **{"store_url": in_s3, "data_dir": tmp_path / "a"} | settings)
        assert done.returncode == 0, done.stderr
        return done.stdout

    quick = "--max-examples", 8, "--front-end", "envelope", "--local"
    run("train", samples.MANIFEST, *quick, "--report", tmp_path / "report")
    assert "<html" in (tmp_path / "report" / "report.html").read_text()
    (adapter,) = Registry(in_s3).adapters()
    run("adapters", "promote", adapter.version, "--condition", "bell", "--force", "--local")
    heard = run("transcribe", sample_path("stop-300m"), "--condition", "bell", "--format", "jsonl")
    assert adapter.version in heard
    assert not [name for name in open_store(in_s3).files() if "scratch" in name]
    assert not (tmp_path / "a" / "store").exists()

    run("backup", tmp_path / "all.tar")
    run("restore", tmp_path / "all.tar", store_url="", data_dir=tmp_path / "b")
    assert Registry(tmp_path / "b" / "store").conditions() == Registry(in_s3).conditions()
    assert open_store(tmp_path / "b" / "store").files() == sorted(
        name for name in open_store(in_s3).files()
    )
