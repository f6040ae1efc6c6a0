"""How utterances and answers lie in Redis.

A front end adds an utterance to a work stream, together with a lease: a key that it keeps renewing,
but never past the caller's deadline. The pool works only on what is leased. So one mechanism
carries deadlines, cancellation and the death of a front end. A lease that has vanished tells the
front end that Redis lost its data, and that the utterance must be sent again.
"""

import json
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import redis

from helivox import errors
from helivox.recognition.types import Hypothesis, Priority, Request, Word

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
    settings = {f.name: getattr(request, f.name) for f in fields(request) if f.name != "samples"}
    return json.dumps(settings), request.samples.astype("<f4").tobytes()


def read_request(settings: bytes, samples: bytes) -> Request:
    values = json.loads(settings)
    values["vocabulary"] = tuple(values["vocabulary"])
    values["priority"] = Priority(values["priority"])
    return Request(samples=np.frombuffer(samples, "<f4"), **values)


def write_answer(answer: Hypothesis | errors.HelivoxError) -> str:
    if isinstance(answer, Hypothesis):
        return json.dumps(asdict(answer))
    return json.dumps({"error": type(answer).__name__, "message": str(answer)})


def read_answer(data: bytes) -> Hypothesis | errors.HelivoxError:
    values = json.loads(data)
    if "error" in values:
        kind: type[errors.HelivoxError] = getattr(errors, values["error"], errors.HelivoxError)
        return kind(values["message"])
    return Hypothesis(**values | {"words": tuple(Word(**word) for word in values["words"])})
