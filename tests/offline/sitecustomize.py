"""Keeps a test's process from every host but this one. Python runs it at start, by its name."""

import ipaddress
import socket
from functools import wraps


class LeftTheMachine(BaseException):
    """No `Exception`, so that code which handles a failed download cannot hide the attempt."""


def _address(host):
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_here(host):
    address = _address(host)
    if address is None:
        return host in ("", "localhost", socket.gethostname())
    return address.is_loopback or address.is_unspecified


def guarded_connect(connect):
    @wraps(connect)
    def guarded(sock, address):
        # Connecting a datagram socket sends nothing. Dask does so to learn its own address.
        is_tcp = sock.type == socket.SOCK_STREAM and isinstance(address, tuple)
        if is_tcp and not _is_here(address[0]):
            raise LeftTheMachine(f"The test would have connected to {address[0]}")
        return connect(sock, address)

    return guarded


def guarded_lookup(getaddrinfo):
    @wraps(getaddrinfo)
    def guarded(host, *arguments, **options):
        name = host.decode() if isinstance(host, bytes) else host or ""
        if _address(name) is None and not _is_here(name):  # a number asks no name server
            raise LeftTheMachine(f"The test would have looked up {name}")
        return getaddrinfo(host, *arguments, **options)

    return guarded


socket.socket.connect = guarded_connect(socket.socket.connect)
socket.socket.connect_ex = guarded_connect(socket.socket.connect_ex)
socket.getaddrinfo = guarded_lookup(socket.getaddrinfo)
