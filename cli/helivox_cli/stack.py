"""The local stack behind `helivox up`: Redis and the three services."""

import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import redis
from pydantic import SecretStr

from helivox.errors import BadInput, Cancelled, Unavailable
from helivox.live.channels_file import read_channels
from helivox.queue import protocol
from helivox.recognition.checkpoints import DEFAULT_MODEL
from helivox.recognition.preparation import prepare_first
from helivox.rpc.serving import tls_context
from helivox.runtime.processes import Child, adopt_orphans, end_descendants
from helivox.runtime.settings import Settings
from helivox.runtime.sockets import address_family
from helivox.store.location import open_store
from helivox_cli import terminal
from helivox_cli.programs import REDIS

PORTS = "speech_port", "training_port", "http_port", "asr_metrics_port", "trainer_metrics_port"
_SERVICES = {"asr": "The pool", "frontend": "The front end", "trainer": "The trainer"}
_START_S = 300


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def start_redis(settings: Settings, port: int) -> tuple[Child, str]:
    """A server on loopback that keeps nothing on disk, and its URL."""
    password = secrets.token_hex(24)
    # Through standard input, since every user of the machine can read a command line.
    config = f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\nappendonly no\n'
    command = [str(REDIS.find()), "-"]
    child = Child("Redis", command, settings.data_dir / "logs" / "redis.log", os.environ, config)
    return child, f"redis://:{password}@127.0.0.1:{port}"


def check_ports(settings: Settings) -> None:
    family = address_family(settings.host)
    for port in (getattr(settings, name) for name in PORTS):
        try:
            socket.create_server((settings.host, port), family=family).close()
        except OSError as error:
            subject = f"cannot listen on {settings.address(port)}"
            raise BadInput.from_os_error(error, subject) from None


def prepare(settings: Settings) -> None:
    """Do what is slow, and find what is wrong, before any process starts."""
    settings.check_exposure()
    tls_context(settings)
    open_store(settings.store)
    if settings.channels or settings.channels_file.exists():
        read_channels(settings.channels_file)
    check_ports(settings)
    try:
        (settings.data_dir / "logs").mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput.from_os_error(error, settings.data_dir) from None
    prepare_first(settings.model or DEFAULT_MODEL, settings.engine)


class Stack:
    def __init__(self, settings: Settings, stop: threading.Event) -> None:
        self.settings, self._stop = settings, stop
        self._children: list[Child] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """Enters once a recording can be transcribed."""
        adopt_orphans()
        try:
            self._start()
            yield
        finally:
            for child in reversed(self._children):
                child.stop(self.settings.drain_s)
            end_descendants()

    def supervise(self) -> None:
        """Restart what dies, until told to stop."""
        while not self._stop.wait(1):
            for child in self._children:
                child.trim_log()
            dead = [child for child in self._children if not child.running]
            end_descendants(keep=[child for child in self._children if child not in dead])
            for child in dead:
                terminal.notice(f"{child.name} stopped and is being restarted; see {child.log}")
                child.start()

    def _start(self) -> None:
        if self.settings.redis_url:
            check_redis(self.settings.redis())
        else:
            child, url = start_redis(self.settings, free_port())
            self._children.append(child)
            self.settings = self.settings.model_copy(update={"redis_url": SecretStr(url)})
        env = os.environ | self.settings.environment()
        for service, name in _SERVICES.items():
            command = [sys.executable, "-P", "-m", "helivox_cli", "serve", service]
            log = self.settings.data_dir / "logs" / f"{service}.log"
            self._children.append(Child(name, command, log, env))

        give_up = time.monotonic() + _START_S
        while not self._is_serving():
            if self._stop.wait(0.1):
                raise Cancelled("stopped before the stack was up")
            for child in self._children:
                if not child.running:
                    cause = f"{child.cause()} (see {child.log})"
                    raise Unavailable(f"{child.name} could not start: {cause}")
            if time.monotonic() > give_up:
                raise Unavailable(f"the stack did not start; see {self.settings.data_dir / 'logs'}")

    def _is_serving(self) -> bool:
        """Asked of Redis and the ports, since our certificate may not name this address."""
        try:
            for port in self.settings.speech_port, self.settings.training_port:
                socket.create_connection((self.settings.host, port), 1).close()
            with protocol.connect(self.settings.redis()) as queue:
                return bool(queue.exists(protocol.POOL))
        except OSError, redis.RedisError:
            return False


def check_redis(url: str) -> None:
    try:
        with protocol.connect(url) as server:
            version = str(server.info("server")["redis_version"])
    except redis.RedisError as error:
        raise Unavailable(f"the Redis in HELIVOX_REDIS_URL cannot be used: {error}") from None
    if int(version.partition(".")[0]) < 7:
        raise BadInput(f"the Redis in HELIVOX_REDIS_URL is {version}; Helivox needs 7 or later")
