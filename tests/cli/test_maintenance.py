"""`backup`, `restore` and `doctor`."""

import io
import socket
import subprocess
import tarfile
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import trustme

from helivox.condition import Condition
from helivox.errors import BadInput
from helivox.live.entries import Kind, Query
from helivox.live.sources.timeline import Block
from helivox.registry import Registry, SavedCondition
from helivox.runtime.settings import Settings
from helivox_cli import diagnostics
from helivox_cli.stack import PORTS
from helivox_frontend.records.archive import ArchiveWriter
from helivox_frontend.records.records import Records
from tests.support import HELIVOX, RATE, environment, free_port, helivox, noise


@pytest.fixture
def vessel(tmp_path):
    """One that is running, and in the middle of a minute of audio."""
    folder = tmp_path / "old"
    Registry(folder / "store").update("bell", lambda _: SavedCondition("bell", Condition(200)))
    (folder / "channels.toml").write_text('[[channel]]\nname = "潜水员"\nsource = "grpc"\n')
    with closing(Records(folder / "vessel")) as records:
        now = records.logbook.clock.now()
        block = Block(noise(5)[None], RATE, now)
        with closing(ArchiveWriter(records.archive, "潜水员", block, datetime.now(UTC))) as file:
            file.write(block.samples)
            entry = records.logbook.add(
                Kind.CAPTION, "all stop", now + 1, channel="潜水员", duration=1
            )
            records.correct(entry.id, "全部停止", "anna")
            yield folder, records


def state(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != "lock"}


def test_a_running_vessel_comes_back_whole_through_a_pipe(vessel, tmp_path):
    (folder, records), new = vessel, tmp_path / "new"
    saved = subprocess.run(
        [HELIVOX, "backup", "-"], env=environment(data_dir=folder), capture_output=True
    )
    assert helivox("restore", "-", stdin=saved.stdout, data_dir=new).returncode == 0
    with closing(Records(new / "vessel")) as restored:
        assert list(restored.search(Query())) == list(records.search(Query()))
        assert restored.clip(1) == records.clip(1)
        assert len(restored.archive.clip("潜水员", 0, 1e9)[0]) > 4 * RATE
    assert Registry(new / "store").conditions() == Registry(folder / "store").conditions()
    assert (new / "channels.toml").read_text() == (folder / "channels.toml").read_text()
    assert {(new / name).stat().st_mode & 0o77 for name in ("vessel", "store")} == {0}


def test_restoring_never_costs_what_is_there(vessel, tmp_path):
    folder, backup, other = vessel[0], tmp_path / "a.tar", tmp_path / "other"
    assert helivox("backup", backup, data_dir=folder).returncode == 0
    assert backup.stat().st_mode & 0o77 == 0
    assert "exists" in helivox("backup", backup, data_dir=folder).stderr
    assert "nothing to back up" in helivox("backup", tmp_path / "b.tar", data_dir=other).stderr
    assert "is running" in helivox("restore", backup, "--replace", data_dir=folder).stderr

    Registry(other / "store").update("own", lambda _: SavedCondition("own", Condition(50)))
    with closing(Records(other / "vessel")) as records:
        records.logbook.add(Kind.NOTICE, "its own")
    before, whole = state(other), backup.read_bytes()
    with tarfile.open(fileobj=(escaping := io.BytesIO()), mode="w") as tar:
        tar.addfile(tarfile.TarInfo("../escaped"))
    assert "--replace" in helivox("restore", backup, data_dir=other).stderr
    for data, cause in [
        (whole[: len(whole) // 2], "cut short"),
        (whole.replace(b"all stop", b"all go!!"), "log.sqlite is not as it was saved"),
        (escaping.getvalue(), "no backup"),
        (b"plain text" * 99, "damaged"),
    ]:
        assert cause in helivox("restore", "-", "--replace", stdin=data, data_dir=other).stderr
        assert state(other) == before

    assert helivox("restore", backup, "--replace", data_dir=other).returncode == 0
    (aside,) = other.glob("replaced-*")
    assert "its own" in helivox("log", "search", "--local", data_dir=aside).stdout
    stores = other / "store", other / "store" / f".{aside.name}"
    assert [Registry(store).conditions()[0].name for store in stores] == ["bell", "own"]
    assert "left from a restore" in helivox("doctor", data_dir=other).stdout
    assert len(Registry(other / "store").conditions()) == 1


def test_the_doctor_names_each_problem_and_its_cure(tmp_path, engine, redis_server):
    ports = {name: free_port() for name in PORTS}
    healthy = helivox("doctor", data_dir=tmp_path, redis_url=redis_server.url, **ports)
    assert (healthy.returncode, "PROBLEM" in healthy.stdout) == (0, False)

    (tmp_path / "channels.toml").write_text("[[channel")
    (tmp_path / "vessel").mkdir()
    (tmp_path / "vessel" / "log.sqlite").write_text("not a database" * 99)
    soon = datetime.now(UTC) + timedelta(days=3)
    certificate = trustme.CA().issue_cert("127.0.0.1", not_after=soon)
    certificate.private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "tls.pem")
    with socket.create_server(("127.0.0.1", ports["http_port"])):
        done = helivox(
            "doctor",
            data_dir=tmp_path,
            model="openai/whisper-unheard-of",
            redis_url=f"redis://:s3cret@127.0.0.1:{free_port()}",
            disk_reserve_mb=2**40,
            tls_cert=pem,
            tls_key=pem,
            **ports,
        )
    problems = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("PROBLEM")]
    assert problems == ["Model", "Redis", "Folders", "Log", "Channels", "Access", "Services"]
    assert (done.returncode, "helivox fetch" in done.stdout, "s3cret" in done.stdout) == (
        1,
        True,
        False,
    )
    assert "HELIVOX_THREADS" in helivox("doctor", threads="many").stdout


def test_the_doctor_finds_that_a_promoted_voice_is_gone(tmp_path):
    saved = SavedCondition("bell", Condition(200), ("amgan-0123456789",))
    Registry(tmp_path / "store").update("bell", lambda _: saved)
    check, _ = diagnostics._CHECKS["Store"]
    with pytest.raises(BadInput, match="no adapter amgan-0123456789"):
        check(Settings(data_dir=tmp_path))
