"""What `helivox doctor` looks at. It installs nothing, and asks no host that is not configured."""

import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib import metadata

from cryptography import x509

from helivox.errors import BadInput, HelivoxError, Unavailable
from helivox.live.channels_file import read_channels
from helivox.live_client import LiveClient
from helivox.queue import protocol
from helivox.recognition.checkpoints import DEFAULT_MODEL, SMALL, checked_model_name, is_fetched
from helivox.recognition.defaults import MODELS
from helivox.recognition.devices import has_gpu
from helivox.recognition.families import engine_for
from helivox.recognition.preparation import named
from helivox.recognition.starters import starter_for
from helivox.registry import Registry
from helivox.rpc.serving import tls_context
from helivox.runtime.cache import cache_dir
from helivox.runtime.cores import core_count
from helivox.runtime.settings import Settings
from helivox_cli.backup import ASIDE
from helivox_cli.programs import REDIS
from helivox_cli.stack import check_ports, check_redis
from helivox_frontend.records.records import LOG

_CERTIFICATE_DAYS = 30


@dataclass(frozen=True)
class Finding:
    subject: str
    state: str
    mend: str | None = None


def findings() -> Iterator[Finding]:
    try:
        settings = Settings.load()
    except BadInput as error:
        yield Finding("Settings", str(error), "correct that variable, and run this again")
        return
    for subject, (check, mend) in _CHECKS.items():
        try:
            yield Finding(subject, check(settings))
        except (HelivoxError, OSError, sqlite3.Error) as error:
            yield Finding(subject, str(error), mend)


def _packages(_: Settings) -> str:
    needed = [
        re.split(r"[^\w.-]", one)[0] for one in metadata.requires("helivox") or () if ";" not in one
    ]
    missing = [name for name in needed if not any(metadata.distributions(name=name))]
    if missing:
        raise BadInput(f"missing: {', '.join(missing)}")
    return f"helivox {metadata.version('helivox')}, and all that it needs"


def _model(settings: Settings) -> str:
    if (name := settings.model or DEFAULT_MODEL) == DEFAULT_MODEL:
        here = list(filter(is_fetched, MODELS))
        if lacking := [f"{model}, for {use}" for model, use in MODELS.items() if model not in here]:
            serving = f"{SMALL} stands in, with more errors, for" if SMALL in here else "missing:"
            raise BadInput(f"{serving} {'; and '.join(lacking)}")
        return f"{', '.join(here)}, chosen by language"
    if not is_fetched(name := checked_model_name(name)):
        raise BadInput(f"{name} is not on this machine")
    return f"{name}, with {'its' if starter_for(name) else 'no'} starter adapter"


def _engine(settings: Settings) -> str:
    models = named(settings.model or DEFAULT_MODEL)
    engine = " and ".join(sorted({engine_for(model, settings.engine) for model in models}))
    if settings.gpus_per_replica and not has_gpu():
        raise BadInput("HELIVOX_GPUS_PER_REPLICA is set, but PyTorch finds no GPU")
    where = "a GPU" if engine == "torch" and has_gpu() else f"{core_count()} cores"
    return f"{engine}, on {where}"


def _redis(settings: Settings) -> str:
    if not settings.redis_url:
        if not (program := REDIS.installed()):
            raise BadInput(
                f"no valkey-server or redis-server of {REDIS.min_version} or later is installed"
            )
        return f"`helivox up` will start {program}"
    check_redis(settings.redis())
    with protocol.connect(settings.redis()) as queue:
        return f"it answers, and {'a' if queue.exists(protocol.POOL) else 'no'} pool is on it"


def _folders(settings: Settings) -> str:
    for folder in cache_dir(""), settings.data_dir:
        there = next(path for path in (folder, *folder.parents) if path.exists())
        if not (there.is_dir() and os.access(there, os.W_OK | os.X_OK)):
            raise BadInput(f"{there} cannot be written to")
    free = shutil.disk_usage(there).free
    state = f"{settings.data_dir} has {free / 1e9:.1f} GB free"
    if free <= settings.disk_reserve_mb * 2**20:
        raise BadInput(f"{state}, so nothing will be recorded")
    for old in settings.data_dir.glob(f"{ASIDE}*"):
        raise BadInput(f"{old} is left from a restore, and its audio is never deleted")
    return state


def _store(settings: Settings) -> str:
    registry = Registry(settings.store)
    for saved in (conditions := registry.conditions()):
        for version in filter(None, (saved.adapter, saved.voice)):
            registry.folder(version)
    return f"{settings.store}: {len(conditions)} conditions, {len(registry.adapters())} adapters"


def _log(settings: Settings) -> str:
    if not (path := settings.vessel / LOG).exists():
        return "none yet"
    with closing(sqlite3.connect(path)) as database:
        (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise BadInput(f"{path} is damaged")
        return f"{database.execute('SELECT count(*) FROM entries').fetchone()[0]} entries"


def _channels(settings: Settings) -> str:
    if not ((path := settings.channels_file).exists() or settings.channels):
        return "none"
    return f"{path} declares {len(read_channels(path))}"


def _access(settings: Settings) -> str:
    settings.check_exposure()
    state = f"{settings.host}, with {len(settings.all_keys)} keys"
    if not (tls_context(settings) and settings.tls_cert):
        return f"{state} and no TLS"
    until = x509.load_pem_x509_certificates(settings.tls_cert.read_bytes())[0].not_valid_after_utc
    if until < datetime.now(UTC) + timedelta(_CERTIFICATE_DAYS):
        raise BadInput(f"the TLS certificate is valid only until {until}")
    return f"{state} and TLS until {until}"


def _services(settings: Settings) -> str:
    if not settings.live:
        return "this front end has no live channels"
    address = settings.own_address(settings.speech_port)
    with LiveClient(address, settings.key, tls_ca=settings.own_authority) as client:
        try:
            statuses = client.channels()
        except Unavailable:
            check_ports(settings)
            return "not running, and their ports are free"
    alarms = [f"{one.channel.name}: {topic}" for one in statuses for topic in one.alarms]
    if alarms:
        raise Unavailable(f"running, with alarms ({', '.join(alarms)})")
    return f"running, with {len(statuses)} channels and no alarm"


_CHECKS: dict[str, tuple[Callable[[Settings], str], str]] = {
    "Packages": (_packages, "install Helivox again, by `make install` or from a bundle"),
    "Model": (_model, "run `helivox fetch` with a network, or use a bundle or image that has it"),
    "Engine": (_engine, "install NVIDIA's driver and PyTorch for CUDA, or unset the setting"),
    "Redis": (
        _redis,
        "start the Redis in HELIVOX_REDIS_URL; or install Valkey, as `helivox up` does once with a "
        "network",
    ),
    "Folders": (_folders, "make room or give access, or set HELIVOX_DATA_DIR or HELIVOX_CACHE_DIR"),
    "Store": (_store, "check HELIVOX_STORE_URL and its credentials, or use `helivox restore`"),
    "Log": (_log, "copy the data folder somewhere safe, then use `helivox restore --replace`"),
    "Channels file": (_channels, "correct the file; until then a vessel keeps its old channels"),
    "Access": (_access, "set HELIVOX_API_KEY, or give a new HELIVOX_TLS_CERT and HELIVOX_TLS_KEY"),
    "Services": (
        _services,
        "`helivox alerts list` explains an alarm; for a port that is taken, set its HELIVOX_*_PORT",
    ),
}
