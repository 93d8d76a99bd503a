"""The page's files, and its calls: each posts the arguments of a method of the workspace as JSON."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from fewclick.app.guard import Guard
from fewclick.core.errors import InputError
from fewclick.project.project import UnsavedError
from fewclick.project.workspace import Workspace

_STATIC = Path(__file__).parent / "static"
# Our own table, since Windows may call a script plain text.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_CALLS = ("state", "about", "points", "shades", "look", "edit", "question", "objects", "start", "cancel")


def create_app(workspace: Workspace, token: str) -> ASGIApp:
    files = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _TYPES}

    @cache
    def checked(name: str) -> Callable[[bytes], Any]:
        return TypeAdapter(getattr(workspace, name)).validate_json

    async def page(request: Request) -> Response:
        return HTMLResponse((_STATIC / "index.html").read_text("utf-8").replace("{token}", token))

    async def static(request: Request) -> Response:
        if not (path := files.get(request.path_params["name"])):
            raise HTTPException(404)
        return Response(path.read_bytes(), media_type=_TYPES[path.suffix])

    async def call(request: Request) -> Response:
        if (name := request.path_params["name"]) not in _CALLS:
            raise HTTPException(404)
        try:
            answer = await run_in_threadpool(checked(name), await request.body())
        except (ClientDisconnect, ValidationError):
            return _json("The page sent something that fewclick does not understand. Reload it.", 400)
        except InputError as error:
            return _json(str(error), 503 if isinstance(error, UnsavedError) else 422)
        return Response(answer, media_type="application/octet-stream") if isinstance(answer, bytes) else _json(answer)

    routes = [Route("/", page), Route("/{token}/call/{name}", call, methods=["POST"])]
    return Guard(Starlette(routes=[*routes, Route("/{token}/{name:path}", static)]), token)


def _json(answer: object, status: int = 200) -> Response:
    """As ASCII, which also carries a file name that is not valid Unicode."""
    return Response(json.dumps(answer), status, media_type="application/json")
