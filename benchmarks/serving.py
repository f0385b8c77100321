"""The server under load on loopback: each client sends a text as soon as its last is answered.

python benchmarks/serving.py MODEL FILE [--clients 1 8 32] [--requests 4000]

A request is lost unless its answer has the label that the model gives in process. The clients are
threads of this process, so they share the machine's cores with the server.
"""

import argparse
import http.client
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from crepe_kim import read_labelled
from crepe_kim.experiments.tables import Table
from crepe_kim.runtime import load


def client(port, texts):
    """The seconds and the answer of each request."""
    answers = []
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        for text in texts:
            start = time.perf_counter()
            body = json.dumps({"instances": [text]}).encode()
            connection.request("POST", "/v1/models/model:predict", body)
            answer = connection.getresponse().read()
            answers.append((time.perf_counter() - start, answer))
    return answers


def measure_server(model, texts, clients, requests):
    texts = [texts[row % len(texts)] for row in range(requests)]
    shares = [texts[first::clients] for first in range(clients)]
    command = [sys.executable, "-m", "crepe_kim", "serve", model, "--name=model", "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r":(\d+)/", server.stderr.readline())[1])
            with ThreadPoolExecutor(clients) as pool:
                start = time.perf_counter()
                by_client = list(pool.map(lambda share: client(port, share), shares))
                elapsed = time.perf_counter() - start
        finally:
            server.terminate()
    seconds, answers = zip(*(answer for own in by_client for answer in own), strict=True)
    labels = [json.loads(answer).get("predictions", [{}])[0].get("label") for answer in answers]
    expected = load(model).predict([text for share in shares for text in share])
    lost = sum(label != str(right) for label, right in zip(labels, expected, strict=True))
    milliseconds = (f"{1000 * value:.1f}" for value in np.percentile(seconds, [50, 99]))
    return [clients, f"{requests / elapsed:,.0f}", *milliseconds, f"{lost:,} of {requests:,}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 8, 32])
    parser.add_argument("--requests", type=int, default=4000)
    given = parser.parse_args()
    texts = read_labelled(given.file).texts
    rows = [measure_server(given.model, texts, count, given.requests) for count in given.clients]
    header = ["Clients", "Requests a second", "Median, ms", "99th percentile, ms", "Lost"]
    print(Table(header, rows).render(), end="")


if __name__ == "__main__":
    main()
