"""The routes, and the threads that answer."""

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
from crepe_kim.cli.server.limits import SHORT_BODY, Uploads, is_gzipped
from crepe_kim.errors import InputError
from crepe_kim.runtime.predictor import Predictor


def make_application(model: Predictor, name: str, *, max_body: int, max_batch: int) -> Starlette:
    """Return an application that serves the `model` under a `name`.

    Args:
        model: What answers.
        name: Its name in the paths.
        max_body: The most bytes in a request.
        max_batch: The most texts in one.
    """
    # Short requests have a thread of their own, so that they never queue behind long ones.
    short_lane = ThreadPoolExecutor(1)
    long_lane = ThreadPoolExecutor(2)
    uploads = Uploads(max_body)
    described = protocol.metadata(model, name)

    def check_model(request: Request) -> None:
        asked = request.path_params["name"]
        version = request.path_params.get("version")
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
        gzipped = is_gzipped(request)

        def answer(body: bytes) -> Response:
            if gzipped:
                body = uploads.unzip(body)
            return _json(protocol.answer(model, body, max_batch))

        async with uploads.receive(request) as body:
            lane = short_lane if len(body) < SHORT_BODY and not gzipped else long_lane
            return await asyncio.get_running_loop().run_in_executor(lane, answer, body)

    async def refuse(request: Request, error: Exception) -> Response:
        error.__traceback__ = None  # its frames hold the body, in a cycle that is freed late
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


def _json(contents: object, code: int = 200, headers: Any = None) -> Response:
    return Response(json.dumps(contents), code, headers, "application/json")
