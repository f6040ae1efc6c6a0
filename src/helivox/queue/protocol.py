"""How utterances and answers lie in Redis.

A front end adds an utterance to a work stream, together with a lease: a key that it keeps renewing,
but never past the caller's deadline. The pool works only on what is leased. So one mechanism
carries deadlines, cancellation and the death of a front end. A lease that has vanished tells the
front end that Redis lost its data, and that the utterance must be sent again.

Each side passes over fields that it does not know, so that one can be upgraded before the other.
"""

import json
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import redis

from helivox import errors
from helivox.recognition.types import Hypothesis, Priority, Request
from helivox.store.files import schema

LIVE, BULK = "helivox:work:live", "helivox:work:bulk"
GROUP = "asr"
POOL = "helivox:pool"
"""Exists while a pool is able to answer."""

CONNECTION: dict[str, Any] = {
    "protocol": 2,
    "socket_timeout": 5,
    "socket_connect_timeout": 2,
    # By default redis-py fails the 101st command at once, and a GPU has more than that in flight.
    "max_connections": 10_000,
}
_REQUEST_FIELDS = [field.name for field in fields(Request) if field.name != "samples"]
BLOCK_MS = 200
"""How long a read waits. It must stay under the socket's time-out."""


def connect(redis_url: str) -> redis.Redis:
    """A client. It connects when it is first used."""
    try:
        return redis.Redis.from_url(redis_url, **CONNECTION)
    except ValueError as error:
        raise errors.BadInput(f"HELIVOX_REDIS_URL is not valid: {error}") from None


def ticket(request: Request) -> str:
    return f"{request.id}:{request.revision}"


def lease_key(request_ticket: str) -> str:
    return f"helivox:lease:{request_ticket}"


def answers_key(front_end: str) -> str:
    return f"helivox:answers:{front_end}"


def write_request(request: Request) -> tuple[str, bytes]:
    """The settings as JSON, and the samples."""
    settings = {name: getattr(request, name) for name in _REQUEST_FIELDS}
    return json.dumps(settings), request.samples.astype("<f4").tobytes()


def read_request(settings: bytes, samples: bytes) -> Request:
    values = json.loads(settings)
    values = {key: value for key, value in values.items() if key in _REQUEST_FIELDS}
    values |= {"vocabulary": tuple(values["vocabulary"]), "priority": Priority(values["priority"])}
    return Request(samples=np.frombuffer(samples, "<f4"), **values)


def write_answer(answer: Hypothesis | errors.HelivoxError) -> str:
    if isinstance(answer, Hypothesis):
        return json.dumps(asdict(answer))
    return json.dumps({"error": type(answer).__name__, "message": str(answer)})


def read_answer(data: bytes) -> Hypothesis | errors.HelivoxError:
    try:
        if "error" not in (values := json.loads(data)):
            answer: Hypothesis = schema(Hypothesis).validate_python(values)
            return answer
        kind: type[errors.HelivoxError] = getattr(errors, values["error"], errors.HelivoxError)
        return kind(values["message"])
    except ValueError, LookupError, TypeError:
        return errors.HelivoxError("the pool's answer cannot be read; is it of another release?")
