"""Who may talk to the server: only a page that it served, on this machine or through a tunnel to it."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, since a tunnel may have its own.
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The token is the query of `/`, and the first folder of every other path. A cookie would reach other ports."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(HTTPConnection(scope))
        await (PlainTextResponse(refusal, 403) if refusal else self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> str:
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not _LOCAL_HOST.fullmatch(host):
            return "fewclick answers only at 127.0.0.1 or localhost. From another machine, use an SSH tunnel."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "fewclick answers only its own page."
        given = request.query_params.get("token", "") if path == "/" else path.removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(given.encode(errors="replace"), self._token.encode()):
            return "Open the whole address that `fewclick label` printed, with its token. Each start prints a new one."
        return ""
