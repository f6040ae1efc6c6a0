"""The settings of the services and their clients, from HELIVOX_* environment variables."""

import ipaddress
from pathlib import Path
from typing import Annotated, Any, Self

from platformdirs import user_data_path
from pydantic import Field, FilePath, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from helivox.errors import BadInput

PREFIX = "HELIVOX_"
Port = Annotated[int, Field(ge=1, le=65_535)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    speech_port: Port = 50051
    training_port: Port = 50052
    http_port: Port = 8080
    asr_metrics_port: Port = 8081
    trainer_metrics_port: Port = 8082
    api_key: SecretStr | None = None
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    tls_ca: FilePath | None = None
    redis_url: SecretStr | None = None
    data_dir: Path = user_data_path("helivox")
    model: str | None = None
    threads: int | None = Field(None, ge=1)
    queue_size: int = Field(256, ge=1)
    max_calls: int = Field(64, ge=1)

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

    @model_validator(mode="after")
    def _tls_is_whole(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError(f"TLS needs both {PREFIX}TLS_CERT and {PREFIX}TLS_KEY")
        return self

    @property
    def key(self) -> str | None:
        return self.api_key.get_secret_value() if self.api_key else None

    @property
    def store(self) -> Path:
        return self.data_dir / "store"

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
        if not self.is_loopback and not self.api_key:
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
