"""Failures that a user can act on. Each message is one line that names the cause."""

from typing import Self


class HelivoxError(Exception):
    """Base of every expected failure."""

    retryable = False


class BadInput(HelivoxError):
    """A file, setting or request that cannot be used as it is."""

    @classmethod
    def from_os_error(cls, error: OSError, subject: object = None) -> Self:
        cause = (error.strerror or str(error)).lower()
        return cls(f"{subject}: {cause}" if subject else cause)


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
