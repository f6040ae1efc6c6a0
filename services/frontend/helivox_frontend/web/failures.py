"""Every failure over HTTP, in the shape that OpenAI's clients read."""

from dataclasses import asdict
from typing import Any

from starlette.responses import JSONResponse

from helivox import errors


class NotFound(errors.BadInput):
    pass


class TooLarge(errors.BadInput):
    pass


_KINDS: dict[type, tuple[int, str, str | None]] = {
    errors.HelivoxError: (500, "server_error", None),
    errors.BadInput: (400, "invalid_request_error", None),
    errors.Unauthorised: (401, "invalid_request_error", "invalid_api_key"),
    errors.Forbidden: (403, "invalid_request_error", "forbidden"),
    NotFound: (404, "invalid_request_error", "not_found"),
    TooLarge: (413, "invalid_request_error", "too_large"),
    errors.Overloaded: (429, "rate_limit_error", "rate_limit_exceeded"),
    errors.Unavailable: (503, "server_error", "unavailable"),
    errors.DeadlineExceeded: (504, "server_error", "timeout"),
}


def described(error: errors.HelivoxError) -> tuple[int, dict[str, Any]]:
    status, kind, code = next(_KINDS[own] for own in type(error).__mro__ if own in _KINDS)
    body = {"message": str(error), "type": kind, "param": error.field, "code": code}
    return status, {"error": body | {"reason": asdict(error.reason)}}


def response_for(error: errors.HelivoxError) -> JSONResponse:
    status, body = described(error)
    return JSONResponse(body, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
