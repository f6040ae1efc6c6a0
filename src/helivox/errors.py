"""Failures that a user can act on. Each message is one line that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from helivox.messages import Message


class HelivoxError(Exception):
    """Base of every expected failure."""

    retryable = False

    def __init__(self, reason: Message | str, field: str | None = None) -> None:
        """`field` names the setting that is wrong, so that a form can show `reason` beside it."""
        super().__init__(str(reason))
        self.reason = reason if isinstance(reason, Message) else Message(reason)
        self.field = field


class BadInput(HelivoxError):
    """A file, setting or request that cannot be used as it is."""

    @classmethod
    def from_os_error(cls, error: OSError, subject: object = None) -> Self:
        cause = (error.strerror or str(error)).lower()
        return cls(f"{subject}: {cause}" if subject else cause)


@contextmanager
def checking(field: str) -> Iterator[None]:
    """Bad input that is found inside is that setting's."""
    try:
        yield
    except BadInput as error:
        error.field = field
        raise


class DamagedAudio(BadInput):
    """A truncated or corrupt recording. It is raised after all readable audio was delivered."""


class Unauthorised(HelivoxError):
    """The API key is missing or wrong."""


class Forbidden(HelivoxError):
    """The key is a viewer's, and this needs an operator's."""


class Cancelled(HelivoxError):
    """The caller withdrew the request."""


class Overloaded(HelivoxError):
    """The queue is full."""

    retryable = True


class Unavailable(HelivoxError):
    """A server, Redis or the recognition pool cannot be reached."""

    retryable = True


class DeadlineExceeded(HelivoxError):
    """The caller's deadline passed before the answer came."""

    retryable = True
