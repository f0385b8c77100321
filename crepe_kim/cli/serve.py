"""crepe-kim serve"""

import ipaddress
import re
import signal
import socket
from typing import Annotated, Any

from typer import Option

from crepe_kim.cli.models import MinConfidence, NetworkFile, open_model
from crepe_kim.cli.options import ModelFolder
from crepe_kim.cli.terminal import note, warn
from crepe_kim.errors import InputError, require_extra
from crepe_kim.runtime.folder import read_description

SECONDS_TO_FINISH = 30


def serve(
    folder: ModelFolder,
    *,
    name: Annotated[
        str | None,
        Option("--name", metavar="NAME", help="The model's name in URLs. By default, DIR's name."),
    ] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8501,
    min_confidence: MinConfidence = None,
    max_batch: Annotated[int, Option(min=1, metavar="N", help="Texts in a request.")] = 1_000,
    max_body: Annotated[float, Option(metavar="MB", help="A request's size.")] = 4,
    allow_origin: Annotated[
        list[str] | None,
        Option(metavar="ORIGIN", help="Let pages from this site call the server. Repeat for more."),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Answer to this name too, beside localhost. Repeat for more."),
    ] = None,
    network: NetworkFile = None,
) -> None:
    """Answer over HTTP, in TensorFlow Serving's REST protocol."""
    require_extra("serve", "The server", "uvicorn", "starlette")
    name = folder.resolve().name if name is None else name
    if not re.fullmatch(r"[\w.+-]+", name):
        raise InputError(f"{name!r} cannot stand in a URL; give --name letters, digits, - and _.")
    if not 0 < max_body < 1e6:
        raise InputError(f"--max-body cannot be {max_body:g}; give megabytes, such as 4.")
    origins = [_as_browsers_write(origin) for origin in allow_origin or ()]
    hosts = [_as_host_name(allowed) for allowed in allow_host or ()]
    model = open_model(read_description(folder), network).with_min_confidence(min_confidence)

    import uvicorn
    from starlette.middleware.cors import CORSMiddleware
    from threadpoolctl import threadpool_limits

    from crepe_kim.cli.server.application import make_application
    from crepe_kim.cli.server.hosts import HostCheck, host_name
    from crepe_kim.cli.server.limits import Connection

    application: Any = make_application(
        model, name, max_body=int(max_body * 1e6), max_batch=max_batch
    )
    # Requests run side by side, and would otherwise wait for one another's matrix threads.
    with _listen(host, port) as listener, threadpool_limits(1, "blas"):
        address, port = listener.getsockname()[:2]
        is_loopback = ipaddress.ip_address(address).is_loopback
        if (is_loopback or hosts) and "*" not in hosts:
            application = HostCheck(application, [*hosts, host_name(host) or address])
        if origins:  # outermost, so that a page can read the reply to a failure too
            application = CORSMiddleware(application, origins, ["GET", "POST"], ["*"])
        config = uvicorn.Config(
            application,
            http=Connection,
            log_level="warning",
            lifespan="off",
            timeout_graceful_shutdown=SECONDS_TO_FINISH,
        )
        server = uvicorn.Server(config)
        # After stopping, Uvicorn passes the signal on to this handler; the usual one would kill us.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))

        if not is_loopback:
            warn("Other machines can reach this server, which has no passwords or encryption.")
        shown = f"[{address}]" if ":" in address else address
        note(f"Serving http://{shown}:{port}/v1/models/{name}:predict. Stop it with Ctrl-C.")
        server.run([listener])


def _as_host_name(allowed: str) -> str:
    from crepe_kim.cli.server.hosts import host_name  # it needs the extra

    name = "*" if allowed == "*" else host_name(allowed)
    if name is None:
        raise InputError(
            f"--allow-host cannot be {allowed!r}; give a name such as models.example.org, or * "
            "for every name."
        )
    return name


def _as_browsers_write(origin: str) -> str:
    """Lower an origin's case and drop its default port, since origins are compared as strings."""
    written = origin.lower().removesuffix("/")
    if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[a-z0-9_.:\[\]-]+", written):
        raise InputError(
            f"--allow-origin cannot be {origin!r}; give a scheme and a host with no path, such as "
            "https://example.org, or * for every site."
        )
    return written.removesuffix(":443" if written.startswith("https:") else ":80")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # the second is for a host that cannot be encoded
        raise InputError(
            f"Cannot listen on {host}, port {port} ({error}); choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
