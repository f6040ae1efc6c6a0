"""The settings of the services and their clients, from HELIVOX_* environment variables."""

import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import Field, FilePath, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from urllib3.util import parse_url

from helivox.errors import BadInput
from helivox.runtime.capacity import SERVING

PREFIX = "HELIVOX_"
ROLES = "operator", "viewer", "monitor"
type Port = Annotated[int, Field(ge=1, le=65_535)]


@dataclass(frozen=True)
class Key:
    name: str
    role: str
    secret: str = field(repr=False)


def _keys(text: str) -> list[Key]:
    form = rf"\s*([^:]*[^:\s])\s*:\s*({'|'.join(ROLES)})\s*:\s*([!-~]+)\s*"
    found = [re.fullmatch(form, one) for one in re.split("[,\n]", text) if one.strip()]
    keys = [Key(*parts.groups()) for parts in found if parts]
    if not keys or len(keys) < len(found):
        raise ValueError(
            "give NAME:ROLE:KEY, with commas between; ROLE is operator, viewer or monitor"
        )
    if len({key.secret for key in keys}) < len(keys):
        raise ValueError("two names have the same key")
    return keys


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    speech_port: Port = 50051
    training_port: Port = 50052
    http_port: Port = 8080
    asr_metrics_port: Port = 8081
    trainer_metrics_port: Port = 8082
    api_key: SecretStr | None = None
    keys: SecretStr | None = None
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    tls_ca: FilePath | None = None
    redis_url: SecretStr | None = None
    data_dir: Path = user_data_path("helivox")
    store_url: str | None = None
    trainer: str | None = None
    max_upload_mb: int = Field(32_768, ge=1)
    live: bool = True
    worker: bool = True
    training_nice: int = Field(19, ge=0, le=19)
    drain_s: float = Field(20, ge=0)
    max_connection_age_s: int | None = Field(None, ge=1, le=10**6)
    model: str | None = None
    engine: Literal["ctranslate2", "onnx", "torch"] | None = None
    model_memory_gb: float = Field(SERVING.memory_gb, gt=0)
    gpus_per_replica: float | None = Field(None, gt=0, le=1)
    rows: int = Field(SERVING.rows, ge=1, le=256)
    adapter_slots: int = Field(SERVING.slots, ge=1, le=256)
    adapter_rank: int = Field(SERVING.rank, ge=1, le=512)
    min_replicas: int = Field(1, ge=1)
    max_replicas: int | None = Field(None, ge=1)
    shrink_after_s: float = Field(300, ge=0)
    threads: int | None = Field(None, ge=1)
    queue_size: int = Field(256, ge=1)
    max_calls: int = Field(64, ge=1)
    channels: Path | None = None
    keep_hours: float = Field(48, gt=0)
    disk_reserve_mb: int = Field(1024, ge=0)
    webhook_url: SecretStr | None = None

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """The environment, overridden by those `flags` that are not None."""
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            name = "".join(f"{PREFIX}{str(part).upper()}: " for part in first["loc"])
            raise BadInput(name + first["msg"].removeprefix("Value error, ")) from None

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key is None:
            return None
        text = key.get_secret_value().strip()
        if not (text and text.isascii() and text.isprintable()):
            raise ValueError("a key must be printable ASCII")
        return SecretStr(text)

    @field_validator("keys")
    @classmethod
    def _are_keys(cls, keys: SecretStr | None) -> SecretStr | None:
        if keys:
            _keys(keys.get_secret_value())
        return keys

    @field_validator("data_dir")
    @classmethod
    def _is_absolute(cls, folder: Path) -> Path:
        return folder.absolute()

    @field_validator("store_url")
    @classmethod
    def _is_a_store(cls, url: str | None) -> str | None:
        if url is None or re.fullmatch(rf"{S3}[^/@]+(/.*)?|/.*", url):
            return url
        raise ValueError(f"give {S3}BUCKET/PREFIX, or a folder's full path")

    @field_validator("webhook_url")
    @classmethod
    def _is_web(cls, url: SecretStr | None) -> SecretStr | None:
        with suppress(ValueError):  # whose text would show the URL
            parts = url and parse_url(url.get_secret_value())
            if not parts or (parts.scheme in ("http", "https") and parts.host):
                return url
        raise ValueError("give an http:// or https:// URL")

    @model_validator(mode="after")
    def _tls_is_whole(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError(f"TLS needs both {PREFIX}TLS_CERT and {PREFIX}TLS_KEY")
        return self

    @model_validator(mode="after")
    def _replicas_are_a_range(self) -> Self:
        if self.max_replicas and self.max_replicas < self.min_replicas:
            raise ValueError(f"{PREFIX}MAX_REPLICAS is less than {PREFIX}MIN_REPLICAS")
        return self

    @property
    def all_keys(self) -> list[Key]:
        """A named key keeps its role, even if it is also the one that commands send."""
        named = _keys(self.keys.get_secret_value()) if self.keys else []
        own = [Key("operator", "operator", self.api_key.get_secret_value())] if self.api_key else []
        return named + own

    @property
    def key(self) -> str | None:
        """The one that commands send."""
        if self.api_key:
            return self.api_key.get_secret_value()
        keys = sorted(self.all_keys, key=lambda key: ROLES.index(key.role))
        return keys[0].secret if keys else None

    @property
    def own_authority(self) -> Path | None:
        """What one service trusts when it calls another."""
        return self.tls_ca or self.tls_cert

    @property
    def vessel(self) -> Path:
        return self.data_dir / "vessel"

    @property
    def channels_file(self) -> Path:
        return self.channels or self.data_dir / "channels.toml"

    @property
    def store(self) -> Path | str:
        return self.store_url or self.data_dir / "store"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    def own_address(self, port: int) -> str:
        """Where a client on this machine finds that port."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return self.model_copy(update={"host": host}).address(port)

    def check_exposure(self) -> None:
        if not self.is_loopback and not self.all_keys:
            raise BadInput(f"refusing to listen on {self.host} without a key; set {PREFIX}API_KEY")

    def redis(self) -> str:
        if not self.redis_url:
            raise BadInput(f"set {PREFIX}REDIS_URL, or let `helivox up` start the whole stack")
        return self.redis_url.get_secret_value()

    def environment(self) -> dict[str, str]:
        """These settings, for a child process."""
        return {
            PREFIX + name.upper(): value.get_secret_value()
            if isinstance(value, SecretStr)
            else str(value)
            for name, value in self
            if value is not None
        }


S3 = "s3://"
