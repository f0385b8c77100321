"""Against a real process on loopback."""

import gzip
import http.client
import json
import re
import select
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest

from crepe_kim import runtime
from crepe_kim.cli.server import protocol
from crepe_kim.errors import InputError

MODEL = "/v1/models/tickets"
PREDICT = f"{MODEL}:predict"
LONG = json.dumps({"instances": [" ".join(f"{n}.{n}, my cat" for n in range(80_000))]})


@contextmanager
def serving(folder, *options, **limits):
    script = (
        "from crepe_kim.cli import main; from crepe_kim.cli.server import limits; "
        f"vars(limits).update({limits}); main()"
    )
    command = [sys.executable, "-c", script, "serve", folder, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("Serving http://127.0.0.1:"), line
            yield process, int(re.search(r":(\d+)/", line)[1])
        finally:
            process.kill()


@pytest.fixture(scope="module")
def port(saved):
    limits = "--max-batch", "3", "--max-body", "0.3", "--min-confidence", "0.01"
    with serving(saved.folder, *limits, "--allow-host", "Models.Example.org") as (_, port):
        yield port


def connect(port):
    return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60))


def ask(port, path, body=None, encoding=None):
    with connect(port) as connection:
        data = json.dumps(body) if isinstance(body, dict | list) else body
        headers = {"Content-Encoding": encoding} if encoding else {}
        connection.request("GET" if body is None else "POST", path, data, headers)
        response = connection.getresponse()
        return response.status, json.load(response)


@pytest.mark.parametrize(
    ("status", "hosts"),
    [
        (200, ["localhost", "LocalHost.:80", "a.localhost", "[::1]:8501", "models.example.org:1"]),
        (403, ["example.org", "localhost.example.org", "127.0.0.1.example.org", "a@localhost", ""]),
    ],
)
def test_only_local_and_allowed_names_are_answered(port, status, hosts):
    for host in hosts:
        with connect(port) as connection:
            connection.request("POST", PREDICT, '{"instances": ["my cat"]}', {"Host": host})
            response = connection.getresponse()
            assert (host, response.status) == (host, status)
            assert ("--allow-host" in json.load(response).get("error", "")) == (status == 403)


def test_the_status_and_the_metadata(port):
    for path in MODEL, f"{MODEL}/versions/1":
        (version,) = ask(port, path)[1]["model_version_status"]
        assert (version["version"], version["state"]) == ("1", "AVAILABLE")
    signatures = ask(port, f"{MODEL}/metadata")[1]["metadata"]["signature_def"]["signature_def"]
    assert signatures["serving_default"]["inputs"]["text"]["dtype"] == "DT_STRING"


def test_rows_and_columns_give_the_models_answers(port, saved):
    texts = ["my cat", "a fig \ud800", ""]
    instances = [{"b64": "bXkgY2F0"}, {"text": texts[1]}, ""]
    rows = ask(port, PREDICT, {"instances": instances})[1]["predictions"]
    for inputs in texts, {"text": texts}:
        body = {"inputs": inputs, "signature_name": "serving_default"}
        columns = ask(port, f"{MODEL}/versions/1:predict", body)[1]["outputs"]
        assert columns == {name: [row[name] for row in rows] for name in rows[0]}
    assert columns["label"] == ["animal", "fruit", ""]
    assert columns["answered"] == [True, True, False]
    assert columns["no_known_token"] == [False, False, True]
    assert columns["classes"] == 3 * [saved.classifier.classes_.tolist()]
    expected = saved.classifier.predict_proba(texts)
    np.testing.assert_allclose(columns["probabilities"], expected, atol=1e-5)


def test_an_object_is_joined_as_the_training_files_columns_were(saved):
    model = runtime.load(saved.folder)
    model = replace(model, record=replace(model.record, columns={"text": ["subject", "body"]}))

    def answer(form, rows):
        return protocol.answer(model, json.dumps({form: rows}).encode(), max_batch=2)

    assert protocol.metadata(model, "tickets")["text_columns"] == ["subject", "body"]
    for form, rows in {
        "instances": [{"body": "a fig", "subject": "my cat"}, {"body": "a fig"}],
        "inputs": {"body": ["a fig"] * 2, "subject": ["my cat", None]},
    }.items():
        assert answer(form, rows) == answer(form, ["my cat a fig", "a fig"])
    with pytest.raises(InputError, match='"subject", "body"'):
        answer("instances", [{"title": "a fig"}])


@pytest.mark.parametrize(
    ("path", "body", "code", "cause"),
    [
        (PREDICT, "{", 400, "not JSON"),
        pytest.param(PREDICT, "[" * 100_000, 400, "not JSON", id="nested"),
        (PREDICT, b'{"instances": ["\xe9"]}', 400, "UTF-8"),
        (PREDICT, ["a"], 400, "either"),
        (PREDICT, {"instances": ["a"], "inputs": ["a"]}, 400, "either"),
        (PREDICT, {"instances": "a"}, 400, "list"),
        (PREDICT, {"instances": ["a", 1]}, 400, "Text 1"),
        (PREDICT, {"instances": [{"b64": "?"}]}, 400, "Base64"),
        (PREDICT, {"inputs": {"body": ["a"]}}, 400, '"text"'),
        (PREDICT, {"inputs": ["a"], "signature_name": "other"}, 400, "serving_default"),
        (PREDICT, {"instances": 4 * ["a"]}, 413, "--max-batch"),
        (PREDICT, {"instances": ["a" * 300_000]}, 413, "--max-body"),
        (PREDICT, iter([b" " * 300_001]), 413, "--max-body"),  # with no length declared
        ("/v1/models/other:predict", {"instances": ["a"]}, 404, MODEL),
        (f"{MODEL}/versions/2", None, 404, "version 1"),
        (PREDICT, None, 405, "POST"),
        (f"{MODEL}:classify", {}, 405, PREDICT),
        ("/", None, 404, PREDICT),
    ],
)
def test_a_bad_request_is_told_the_cause(port, path, body, code, cause):
    status, answer = ask(port, path, body)
    assert status == code
    assert cause in answer["error"]


def test_a_gzip_body_is_read_within_the_same_limit(port):
    plain = json.dumps({"instances": ["my cat"]}).encode().ljust(300_000)
    assert ask(port, PREDICT, gzip.compress(plain), "gzip") == ask(port, PREDICT, plain)
    for body, encoding, code, cause in [
        (gzip.compress(plain + b" "), "gzip", 413, "--max-body"),
        (gzip.compress(plain)[:-4], "gzip", 400, "gzip"),
        (plain, "gzip", 400, "gzip"),
        (b"{}", "br", 415, "gzip"),
    ]:
        status, answer = ask(port, PREDICT, body, encoding)
        assert (status, cause in answer["error"]) == (code, True)


def test_unfinished_requests_are_bounded_and_dropped(saved):
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10000\r\n\r\n".encode()
    limits = {"FULL_BODIES_HELD": 2, "SECONDS_TO_UPLOAD": 2}
    with serving(saved.folder, "--max-body", "0.01", **limits) as (_, port), ExitStack() as stack:

        def send(data):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", port), 60))
            client.sendall(data)
            return client

        uploads, silent = [send(head + b" " * 9_999) for _ in range(4)], [send(b""), send(head[:9])]
        assert ask(port, PREDICT, {"instances": ["a fig"]})[0] == 200
        codes = sorted(int(client.recv(12)[-3:]) for client in uploads)
        assert codes == [408, 408, 503, 503]
        assert [client.recv(1) for client in silent] == [b"", b""]
        for _ in range(3):  # the room has come back, and does so after each answer
            assert ask(port, PREDICT, {"instances": ["a fig " * 1_600]})[0] == 200


def test_a_connection_beyond_the_limit_is_closed(saved):
    with serving(saved.folder, MOST_CONNECTIONS=1) as (_, port), connect(port) as first:
        first.connect()
        with pytest.raises(ConnectionError):
            ask(port, MODEL)
        first.request("GET", MODEL)
        assert first.getresponse().status == 200


def test_only_a_named_site_may_read_the_replies(saved, port):
    def allowed(port, origin, method):
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "a"}
        with connect(port) as connection:
            connection.request(method, PREDICT, '{"inputs": ["a"]}', {"Origin": origin} | asking)
            reply = connection.getresponse()
            return reply.status == 200 and reply.getheader("Access-Control-Allow-Origin") == origin

    with serving(saved.folder, "--allow-origin", "https://Example.org:443/") as (_, allowing):
        for method in "OPTIONS", "POST":
            assert allowed(allowing, "https://example.org", method)
            assert not allowed(allowing, "https://example.com", method)
            assert not allowed(port, "https://example.org", method)


@pytest.mark.parametrize("origin", ["example.org", "https://example.org/page"])
def test_an_origin_that_no_browser_sends_is_refused(saved, origin):
    command = [sys.executable, "-m", "crepe_kim", "serve", saved.folder, "--allow-origin", origin]
    refused = subprocess.run([*command, "--port", "0"], capture_output=True, text=True, timeout=60)
    assert (refused.returncode, "with no path" in refused.stderr) == (2, True)


def test_a_port_in_use_is_refused(saved, port):
    command = [sys.executable, "-m", "crepe_kim", "serve", saved.folder, "--port", str(port)]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert refused.returncode == 2
    assert "another --port" in refused.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_a_long_request_holds_up_no_other_and_outlasts_sigterm(saved):
    with serving(saved.folder) as (process, port), connect(port) as waiting:
        waiting.request("POST", PREDICT, LONG)
        for _ in range(3):
            assert ask(port, PREDICT, {"instances": ["a fig"]})[0] == 200
        assert select.select([waiting.sock], [], [], 0)[0] == []  # it is still being answered
        process.send_signal(signal.SIGTERM)
        assert json.load(waiting.getresponse())["predictions"][0]["label"] == "animal"
        assert (process.wait(60), process.stderr.read()) == (0, "")
