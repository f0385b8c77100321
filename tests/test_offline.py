"""The guard against downloads. It is tried around mocks, so a broken one reaches nothing."""

import socket
import subprocess
import sys
from unittest.mock import Mock

import pytest
from offline.sitecustomize import LeftTheMachine, guarded_connect, guarded_lookup


def test_only_this_machine_is_reached():
    tcp = Mock(type=socket.SOCK_STREAM)
    connect = guarded_connect(lambda sock, address: "connected")
    look_up = guarded_lookup(lambda host, port: "found")
    for host in "127.0.0.1", "::1", "localhost":
        assert (look_up(host, 80), connect(tcp, (host, 80))) == ("found", "connected")
    for host in "192.0.2.1", "2001:db8::1", "example.invalid":
        with pytest.raises(LeftTheMachine, match=host):
            connect(tcp, (host, 80))
    with pytest.raises(LeftTheMachine):
        look_up("example.invalid", 80)


def test_this_process_and_its_children_are_guarded():
    check = (
        "import socket\n"
        "for call in socket.socket.connect, socket.socket.connect_ex, socket.getaddrinfo:\n"
        "    assert call.__code__.co_name == 'guarded'"
    )
    exec(check, {})
    subprocess.run([sys.executable, "-c", check], check=True)
