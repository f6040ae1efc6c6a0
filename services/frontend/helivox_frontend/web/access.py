"""Who may use the HTTP port: a key in a header or a session's cookie, and no other site's page."""

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from helivox.errors import Forbidden, HelivoxError, Unauthorised
from helivox.rpc.auth import Keys
from helivox.runtime.settings import Settings
from helivox_frontend.web.failures import response_for
from helivox_frontend.web.sessions import COOKIE, Caller, caller_of

_OPEN = "/", "/healthz", "/api/login"
_LOOPBACK = "localhost", "127.0.0.1", "::1"
_POLICY = (
    "default-src 'self'; img-src 'self' data:; media-src 'self' blob:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    b"content-security-policy": _POLICY.encode(),
    b"cross-origin-resource-policy": b"same-origin",
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",
    b"cache-control": b"no-store",
}


class Guard:
    """Puts the Caller into the scope, as `user`."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings, self._keys = app, settings, Keys(settings.all_keys)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = dict(message["headers"])
                message["headers"] += [pair for pair in _HEADERS.items() if pair[0] not in own]
            await send(message)

        connection = HTTPConnection(scope)
        try:
            self._check_site(connection)
            if scope["path"] not in _OPEN and not scope["path"].startswith("/static/"):
                scope["user"] = self._caller(connection)
        except HelivoxError as error:
            if scope["type"] == "websocket":
                await send({"type": "websocket.close"})
            else:
                await response_for(error)(scope, receive, send_guarded)
        else:
            await self._app(scope, receive, send_guarded)

    def _check_site(self, connection: HTTPConnection) -> None:
        headers, host = connection.headers, connection.headers.get("host", "")
        # With no key, a site could point a name of its own at loopback, and so be this origin.
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not self._settings.all_keys and name.lower() not in (*_LOOPBACK, self._settings.host):
            raise Forbidden("with no key set, Helivox answers only as localhost")
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        is_foreign |= "origin" in headers and headers["origin"].partition("://")[2] != host
        is_link = connection.scope["path"] == "/" and connection.scope.get("method") == "GET"
        if is_foreign and not is_link:
            raise Forbidden("another site's page may not use Helivox")

    def _caller(self, connection: HTTPConnection) -> Caller:
        header = connection.headers.get("authorization")
        key = self._keys.find(header)
        caller = Caller(key) if key else None
        if not header:
            caller = (
                caller_of(connection.cookies.get(COOKIE, ""), self._settings.all_keys) or caller
            )
        if not caller:
            raise Unauthorised("the API key is missing or wrong")
        if caller.key.role == "monitor" and connection.scope["path"] != "/metrics":
            raise Forbidden("this key is for the metrics alone")
        return caller
