import json
import os
import shutil
import subprocess

import pytest
import yaml

from helivox.runtime.settings import PREFIX, Settings
from tests.deploy.support import CHART, ROOT
from tests.programs import COMPOSE
from tests.support import from_debian


def compose(folder, *arguments, **variables):
    command = [COMPOSE.find(), *arguments, "config", "--format", "json"]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), **variables}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.fixture
def folder(tmp_path):
    for name in "docker-compose.yml", "Makefile":
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def test_there_is_no_default_password(folder):
    done = compose(folder)
    assert (done.returncode != 0, "run make .env" in done.stderr) == (True, True)
    subprocess.run(["make", ".env"], cwd=folder, check=True)
    keys = dict(line.split("=") for line in (folder / ".env").read_text().split())
    assert [len(key) for key in set(keys.values())] == [48] * 3
    assert (folder / ".env").stat().st_mode & 0o077 == 0


def test_all_is_on_loopback_restarts_and_has_settings_that_load(folder, monkeypatch):
    subprocess.run(["make", ".env"], cwd=folder, check=True)
    plain = json.loads(compose(folder).stdout)["services"]
    assert set(plain) == {"redis", "frontend", "trainer", "asr", "worker", "prometheus"}
    services = json.loads(compose(folder, "--profile", "gpu", ON_CPU="0").stdout)["services"]
    for name in "asr", "worker":
        assert services[name]["deploy"]["replicas"] == 0
        gpu = services[f"{name}-gpu"]
        assert gpu["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"
        assert (gpu["command"], gpu["image"]) == (["serve", name], "helivox:cuda")
    built = [
        (s["image"], s["build"]["args"].get("VARIANT")) for s in services.values() if "build" in s
    ]
    assert sorted(built) == [("helivox:cpu", None), ("helivox:cuda", "cuda")]
    assert {port["host_ip"] for s in services.values() for port in s.get("ports", [])} == {
        "127.0.0.1"
    }
    assert {service["restart"] for service in services.values()} == {"unless-stopped"}
    for service in (one for one in services.values() if one["image"].startswith("helivox")):
        for name, value in service["environment"].items():
            assert name.removeprefix(PREFIX).lower() in Settings.model_fields
            monkeypatch.setenv(name, value)
        assert [key.role for key in Settings.load().all_keys] == ["monitor", "operator"]
    for mount in (one for one in plain["prometheus"]["volumes"] if one["type"] == "bind"):
        assert (ROOT / os.path.relpath(mount["source"], folder)).is_file()


def test_every_alert_fires_when_it_should_and_says_what_to_do():
    tests = ROOT / "deploy" / "prometheus" / "rules_test.yml"
    promtool = from_debian("promtool")
    subprocess.run([promtool, "test", "rules", tests], check=True)
    subprocess.run(
        [promtool, "check", "config", "--syntax-only", tests.with_name("prometheus.yml")],
        check=True,
    )
    for rule in yaml.safe_load((CHART / "files" / "rules.yml").read_text())["groups"][0]["rules"]:
        assert rule["annotations"]["action"]
        assert f'"{rule["alert"]}"' in tests.read_text()
