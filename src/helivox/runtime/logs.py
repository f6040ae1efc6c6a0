"""The services' logs: a JSON object to a line. No key and no speech may be given to them."""

import json
import logging
import uuid
from contextvars import ContextVar
from datetime import UTC, datetime

PACKAGES = "helivox", "helivox_cli", "helivox_frontend", "helivox_asr", "helivox_trainer"

CALLS = "calls"
"""It has a line for each call and task, which a command with a service inside it leaves off."""

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
"""Of the call or the live utterance that this thread is working on."""

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def begin_request(known: str | None = None) -> str:
    request_id.set(own := known or uuid.uuid4().hex)
    return own


def stream_id() -> str:
    """A new name, which carries the request's id to the pool."""
    return f"{request_id.get() or uuid.uuid4().hex}.{uuid.uuid4().hex[:12]}"


def request_of(utterance_id: str) -> str:
    return utterance_id.partition(".")[0]


class _Json(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **{key: value for key, value in vars(record).items() if key not in _BUILT_IN},
            "error": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({k: v for k, v in line.items() if v is not None}, default=str)


def write_json(service: str, file: str | None = None) -> None:
    """To standard error, unless there is a `file`."""
    handler = logging.FileHandler(file) if file else logging.StreamHandler()
    handler.setFormatter(_Json(service))
    logging.basicConfig(handlers=[handler], force=True)
    for name in *PACKAGES, CALLS:
        logging.getLogger(name).setLevel(logging.INFO)
