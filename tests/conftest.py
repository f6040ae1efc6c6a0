import os
import subprocess
from pathlib import Path

import pytest
import redis

from helivox.pipeline import Pipeline
from helivox.recognition.local import LocalRecogniser
from helivox.recognition.whisper.ctranslate2_engine import CTranslate2Engine
from helivox.recognition.whisper.model import Whisper
from helivox.runtime.settings import Settings
from helivox_cli.stack import start_redis
from tests.programs import FFMPEG, wait_until
from tests.support import MODEL, free_port, lacking


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file runs on one worker. So does all of stack/, and first, since it takes the longest."""
    shared_stack = Path(__file__).with_name("stack")
    for item in items:
        group = shared_stack if item.path.parent == shared_stack else item.path
        item.add_marker(pytest.mark.xdist_group(f"{group.parent.name}.{group.stem}"))
    items.sort(key=lambda item: item.path.parent != shared_stack)


@pytest.fixture(scope="session")
def shared():
    """The corpus and the format collection, which are not part of the repository."""
    folder = Path(os.environ.get("HELIVOX_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        lacking(f"no test data in {folder}")
    return folder


@pytest.fixture(scope="session")
def engine():
    return CTranslate2Engine(MODEL)


@pytest.fixture(scope="session")
def whisper(engine):
    return Whisper(engine)


@pytest.fixture(scope="session")
def recogniser():
    with LocalRecogniser.load(MODEL) as recogniser:
        yield recogniser


@pytest.fixture(scope="session")
def pipeline(recogniser):
    return Pipeline(recogniser)


@pytest.fixture(scope="session")
def ffmpeg():
    program = FFMPEG.find()

    def run(*arguments):
        command = [program, "-v", "error", "-nostdin", *map(str, arguments)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout

    return run


class RedisServer:
    def __init__(self, folder):
        (folder / "logs").mkdir()
        self.child, self.url = start_redis(Settings(data_dir=folder), free_port())
        self.client = redis.Redis.from_url(self.url, protocol=2)
        wait_until(self._answers)

    def restart(self):
        self.child.stop()
        self.child.start()
        wait_until(self._answers)

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False


@pytest.fixture
def redis_server(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis"))
    yield server
    server.client.close()
    server.child.stop()
