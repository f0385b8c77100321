"""The routes, the limits, and the threads that answer."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from crepe_kim.cli.server import protocol
from crepe_kim.errors import InputError
from crepe_kim.runtime.predictor import Predictor

SHORT_BODY = 2_000  # bytes


def make_application(model: Predictor, name: str, *, max_body: int, max_batch: int) -> Starlette:
    # Short requests have a thread of their own, so that they never queue behind long ones.
    short_lane, long_lane = ThreadPoolExecutor(1), ThreadPoolExecutor(2)
    described = protocol.metadata(model, name)

    def check_model(request: Request) -> None:
        asked, version = request.path_params["name"], request.path_params.get("version")
        if ":" in asked + (version or ""):  # a GET of the path that predicts
            raise HTTPException(405, headers={"Allow": "POST"})
        if asked != name or version not in (None, protocol.VERSION):
            served = f"/v1/models/{name}, version {protocol.VERSION}"
            raise HTTPException(404, f"There is no such model; this server has {served}.")

    async def status(request: Request) -> Response:
        check_model(request)
        return _json(protocol.STATUS)

    async def metadata(request: Request) -> Response:
        check_model(request)
        return _json(described)

    async def predict(request: Request) -> Response:
        check_model(request)
        body = await _read_body(request, max_body)
        return await asyncio.get_running_loop().run_in_executor(
            short_lane if len(body) < SHORT_BODY else long_lane,
            lambda: _json(protocol.answer(model, body, max_batch)),
        )

    async def refuse(request: Request, error: Exception) -> Response:
        if not isinstance(error, HTTPException):
            code = 413 if isinstance(error, protocol.TooLarge) else 400
            return _json({"error": str(error)}, code)
        message = error.detail
        if error.status_code == 405 or "name" not in request.path_params:
            message += f"; GET /v1/models/{name}, or POST to /v1/models/{name}:predict."
        return _json({"error": message}, error.status_code, error.headers)

    async def fail(request: Request, error: Exception) -> Response:
        return _json({"error": "The model failed; the server's log has the cause."}, 500)

    routes = []
    for path in "/v1/models/{name}/versions/{version}", "/v1/models/{name}":
        routes += [
            Route(f"{path}:predict", predict, methods=["POST"]),
            Route(f"{path}/metadata", metadata),
            Route(path, status),
        ]
    refusals = dict.fromkeys([InputError, HTTPException, ClientDisconnect], refuse)
    return Starlette(routes=routes, exception_handlers={**refusals, Exception: fail})


async def _read_body(request: Request, limit: int) -> bytes:
    """Stops at the limit, whether or not the request declares its length."""
    too_large = protocol.TooLarge(
        f"The body is over {limit / 1e6:g} MB; send less at a time, or start the server with a "
        "higher --max-body."
    )
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


def _json(contents: object, code: int = 200, headers: Any = None) -> Response:
    return Response(json.dumps(contents), code, headers, "application/json")
