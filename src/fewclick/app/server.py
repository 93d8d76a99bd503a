"""Serving the page on this machine alone."""

import secrets
import socket

import uvicorn

from fewclick.app.routes import create_app
from fewclick.core.errors import InputError
from fewclick.project.workspace import Workspace

_HOST = "127.0.0.1"
# The same each time if it can be, since a browser keeps a page's unsent clicks under its port.
_USUAL_PORTS = (*range(8642, 8652), 0)


def listen(port: int | None) -> socket.socket:
    """A browser can connect from now on, and is answered once a server runs."""
    for tried in _USUAL_PORTS if port is None else (port,):
        try:
            listener = socket.create_server((_HOST, tried))
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
        else:  # asyncio sets this only on sockets of its own making, and without it each answer waits 40 ms
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise InputError(f"port {port} cannot be used: {cause}; choose another, or --port 0 for a free one")


class Server(uvicorn.Server):
    def __init__(self, workspace: Workspace, listener: socket.socket) -> None:
        self._workspace, self._listener, token = workspace, listener, secrets.token_hex(16)
        self.address = f"http://{_HOST}:{listener.getsockname()[1]}/?token={token}"
        app = create_app(workspace, token)
        super().__init__(
            uvicorn.Config(app, log_level="error", lifespan="off", ws="none", proxy_headers=False, server_header=False)
        )

    def serve_until_stopped(self) -> None:
        self.run([self._listener])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._workspace.close()  # which ends the requests that wait for news
        await super().shutdown(sockets)
