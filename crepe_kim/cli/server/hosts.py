"""Which names the server answers to.

A web page can point its own name at the loopback address, and then call a server there as if it
were the page's own. Such a request still has the page's name in its Host header.
"""

import ipaddress
import re
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+))(?::\d*)?")


def host_name(host: str) -> str | None:
    """Return a `host` in lower case, without port, brackets or last dot; or None if it is none."""
    match = HOST.fullmatch(host.lower())
    if match is None:
        return None
    return match["address"] or match["name"].removesuffix(".")


def is_local(name: str) -> bool:
    """Say whether a host's `name` can only mean this machine."""
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")


class HostCheck:
    """Passes on to an `application` the requests for a local name, or for an `allowed` one."""

    def __init__(self, application: ASGIApp, allowed: Collection[str]) -> None:
        self.application = application
        self.allowed = allowed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        host = Headers(scope=scope).get("host", "localhost")  # a browser always sends one
        name = host_name(host)
        if name is not None and (is_local(name) or name in self.allowed):
            await self.application(scope, receive, send)
            return
        cause = f"This server does not answer to the host {host!r:.80}; start it with --allow-host."
        await JSONResponse({"error": cause}, 403)(scope, receive, send)
