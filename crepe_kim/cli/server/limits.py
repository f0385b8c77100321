"""How much memory clients can hold in the server, and for how long."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.exceptions import HTTPException
from starlette.requests import Request
from uvicorn.protocols.http.h11_impl import H11Protocol

from crepe_kim.cli.server.protocol import TooLarge
from crepe_kim.errors import InputError

SHORT_BODY = 2_000  # bytes
FULL_BODIES_HELD = 16
SECONDS_TO_UPLOAD = 30
MOST_CONNECTIONS = 500


class Uploads:
    """The bodies that are arriving, waiting or being answered, each of at most `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.room = FULL_BODIES_HELD * limit

    @asynccontextmanager
    async def receive(self, request: Request) -> AsyncIterator[bytes]:
        """Yield the request's body, which takes up room until the block ends."""
        self._check_size(int(request.headers.get("content-length", 0)))
        body = io.BytesIO()
        try:
            async with asyncio.timeout(SECONDS_TO_UPLOAD):
                async for chunk in request.stream():
                    self.room -= body.write(chunk)
                    self._check_size(body.tell())
                    if self.room < 0 and body.tell() >= SHORT_BODY:
                        cause = "The server holds too many long requests; try again soon."
                        raise HTTPException(503, cause, {"Retry-After": "1"})
            yield body.getvalue()
        except TimeoutError:
            cause = f"The body took over {SECONDS_TO_UPLOAD} seconds; send less at a time."
            raise HTTPException(408, cause, {"Connection": "close"}) from None
        finally:
            self.room += body.tell()
            body.close()

    def unzip(self, body: bytes) -> bytes:
        """Decompress a gzip body, stopping at the limit."""
        try:
            plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(self.limit + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"The body is not whole gzip data ({error!s:.100}).") from None
        self._check_size(len(plain))
        return plain

    def _check_size(self, size: int) -> None:
        if size > self.limit:
            raise TooLarge(
                f"The body is over {self.limit / 1e6:g} MB; send less at a time, or start the "
                "server with a higher --max-body."
            )


def is_gzipped(request: Request) -> bool:
    """Say whether the request's body is compressed, and refuse any encoding but gzip."""
    encoding = request.headers.get("content-encoding", "").lower()
    if encoding not in ("", "identity", "gzip"):
        raise HTTPException(415, f"Content-Encoding cannot be {encoding!r:.40}; use gzip or none.")
    return encoding == "gzip"


class Connection(H11Protocol):
    """Uvicorn's connection, which would itself wait for ever for headers or for a reader."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch(stalled_on=object())
        if len(self.connections) > MOST_CONNECTIONS:
            transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _watch(self, stalled_on: object) -> None:
        """Drop a client that has kept the server waiting, on one request, since the last look."""
        cycle = self.cycle  # the latest request and its reply
        is_clients_turn = not cycle or cycle.more_body or cycle.response_complete
        # A new object equals no earlier one, so the server's own work never counts as a stall.
        waiting_on = cycle if is_clients_turn or self.flow.write_paused else object()
        if waiting_on is stalled_on:
            self.transport.abort()
        self._timer: asyncio.TimerHandle = self.loop.call_later(
            SECONDS_TO_UPLOAD + 1, self._watch, waiting_on
        )
