"""The server's peak memory at its default limits, with the costliest requests that we know.

python benchmarks/server_memory.py MODEL

Each row is a new server on loopback. It reads the peak from /proc, so it needs Linux.
"""

import argparse
import http.client
import json
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from crepe_kim.cli.server.limits import MOST_CONNECTIONS
from crepe_kim.experiments.tables import Table

PATH = "/v1/models/model:predict"
LIMIT = 4_000_000
TEXTS = {
    "combining marks": "a" + "\u0301\u0323" * 999_000,
    "distinct words": " ".join(f"{n:x}" for n in range(670_000)),
    "one long number": "1" * 2_000_000 + " 1" * 999_000,
    "punctuation": "!?" * 1_999_000,
}


def post(port, text):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(
            "POST", PATH, json.dumps({"inputs": [text]}, ensure_ascii=False).encode()
        )
        assert connection.getresponse().status == 200


def measure(model, text, uploads):
    """Megabytes at the peak, while the text is answered twice at once and uploads stall."""
    command = [sys.executable, "-m", "crepe_kim", "serve", model, "--name=model", "--port=0"]
    head = f"POST {PATH} HTTP/1.1\r\nHost: a\r\nContent-Length: {LIMIT}\r\n\r\n".encode()
    with ExitStack() as stack:
        server = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(server.kill)
        port = int(re.search(r":(\d+)/", server.stderr.readline())[1])
        answers = stack.enter_context(ThreadPoolExecutor(2)).map(post, [port] * 2, [text] * 2)
        time.sleep(1)
        for _ in range(uploads):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            client.sendall(head + b" " * (LIMIT - 1))
        list(answers)
        status = Path(f"/proc/{server.pid}/status").read_text()
    return round(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    model = parser.parse_args().model
    rows = [[f"{n} unfinished uploads", measure(model, "a", n)] for n in (0, MOST_CONNECTIONS - 2)]
    rows += [[f"Two of {name}", measure(model, text, 0)] for name, text in TEXTS.items()]
    print(Table(["Requests of 4 MB", "Peak memory, MB"], rows).render(), end="")


if __name__ == "__main__":
    main()
