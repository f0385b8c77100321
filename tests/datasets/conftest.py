"""Fixtures for tests of downloads. With them, nothing but the test's own server can be reached."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crepe_kim.datasets import downloads
from crepe_kim.datasets.downloads import Download


@pytest.fixture
def data_folder(tmp_path, monkeypatch):
    folder = tmp_path / "data"
    folder.mkdir()
    monkeypatch.setenv("CREPE_KIM_DATA", str(folder))
    monkeypatch.setenv("GENSIM_DATA_DIR", str(tmp_path / "gensim-data"))
    monkeypatch.setenv("CREPE_KIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(downloads, "PAUSES", (0, 0))
    return folder


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests = {}, []
        self.fault = None  # or "cut", "silent"
        self.passing_faults = []  # of the next requests, one each: "cut", "garbled" or a status
        self.closing = threading.Event()

    def publish(self, name, content, members=None):
        self.files[f"/{name}"] = content
        checksum = f"sha256:{hashlib.sha256(content).hexdigest()}"
        return Download(f"http://127.0.0.1:{self.server_port}/{name}", checksum, members or {})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path)
        passing = self.server.passing_faults
        fault = passing.pop(0) if passing else self.server.fault
        if fault == "silent":
            self.server.closing.wait()
        elif isinstance(fault, int):
            self.send_error(fault)
        elif content is None:
            self.send_error(404)
        else:
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write({"cut": content[:3], "garbled": content[::-1]}.get(fault, content))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(data_folder):
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
