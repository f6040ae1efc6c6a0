"""The console's sessions: logging in and out, and the signed cookie."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

from itsdangerous import BadData, URLSafeTimedSerializer
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from helivox.errors import BadInput, Forbidden, Unauthorised
from helivox.messages import Code
from helivox.rpc.auth import Keys
from helivox.runtime.settings import Key, Settings
from helivox_frontend.web.uploads import small_body

_LONGEST_USER = 64
COOKIE = "helivox"

SESSION_S = 30 * 86_400
"""Each visit renews it, so that it never ends in the middle of a dive."""


@dataclass(frozen=True)
class Caller:
    key: Key
    user: str | None = None

    def session(self) -> str:
        """Signed by the key, which it does not hold. So it outlasts a restart, but not its key."""
        return _signer(self.key).dumps(self.user)


def _signer(key: Key) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(key.secret, "session", signer_kwargs={"digest_method": sha256})


def caller_of(cookie: str, keys: list[Key]) -> Caller | None:
    for key in keys:
        with suppress(BadData):
            # Not by `max_age`, which would end every session if the clock were set back.
            user, signed = _signer(key).loads(cookie, return_timestamp=True)
            return Caller(key, user) if time.time() - signed.timestamp() < SESSION_S else None
    return None


async def login(request: Request) -> Response:
    try:
        given = json.loads(await small_body(request))
        secret, user = given["key"].strip(), given.get("user", "").strip()[:_LONGEST_USER]
        key = Keys(request.app.state.settings.all_keys).find(f"Bearer {secret}")
    except ValueError, LookupError, TypeError, AttributeError:
        raise BadInput('send {"key": KEY, "user": NAME}') from None
    if not key:
        raise Unauthorised(Code.WRONG_KEY(), "key")
    if key.role == "monitor":
        raise Forbidden("this key is for the metrics alone")
    return _session(request, Caller(key, user or None))


async def session(request: Request) -> Response:
    return _session(request, request.user)


async def logout(_: Request) -> Response:
    (response := JSONResponse({})).delete_cookie(COOKIE)
    return response


def _session(request: Request, caller: Caller) -> Response:
    settings: Settings = request.app.state.settings
    about = {"name": caller.user or caller.key.name, "role": caller.key.role, "live": settings.live}
    about |= {"has_keys": bool(settings.all_keys), "max_upload_mb": settings.max_upload_mb}
    response = JSONResponse(about)
    if settings.all_keys:
        is_secure = bool(settings.tls_cert)
        response.set_cookie(
            COOKIE, caller.session(), SESSION_S, secure=is_secure, httponly=True, samesite="strict"
        )
    return response
