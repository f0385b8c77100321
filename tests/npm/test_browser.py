"""The package and its page in Chromium."""

import shutil
import subprocess
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from crepe_kim.formats.npm import export_npm

HERE = Path(__file__).parent
HOSTILE_LABEL = "<img src=x onerror=console.log(1)>\u202e&amp;" + "W" * 80
APPLICATION = {
    "index.html": """
        <link rel="icon" href="data:,">
        <script type="importmap">{"imports": {"tickets": "/node_modules/tickets/index.js"}}</script>
        <script type="module" src="./main.js"></script>
    """,
    "main.js": """
        import { load, selfCheck } from "tickets";
        const models = [await load(), await load("/node_modules/tickets")];
        await selfCheck(models[0]);
        const answers = models.flatMap((model) => model.predict(["a fig"]));
        const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
        worker.onmessage = ({ data }) => (globalThis.answers = [...answers, ...data]);
    """,
    "worker.js": """
        import { load } from "./node_modules/tickets/index.js";
        postMessage((await load()).predict(["a fig"]));
    """,
}


@pytest.fixture
def site(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.skipif(not (HERE.parents[1] / "node_modules").exists(), reason="needs npm ci")
def test_the_page_a_plain_import_a_worker_and_a_bundler(node, released, site, tmp_path):
    def install(model, name, max_size=None):
        package = export_npm(model, tmp_path / "packages", name=name, max_size=max_size)
        shutil.unpack_archive(package.path, tmp_path / "node_modules", filter="data")
        (tmp_path / "node_modules" / "package").rename(tmp_path / "node_modules" / name)
        return package

    model = released("kim")
    classes = np.array([HOSTILE_LABEL, "colour", "fruit"], object)
    model = replace(model, task=replace(model.task, classes=classes, min_confidence=0.4))
    whole = install(model, "whole")
    assert install(model, "tickets", max_size=whole.size / 1e6 - 0.001).model.is_shrunk
    install(released("kim-several"), "tags")
    for name, text in APPLICATION.items():
        (tmp_path / name).write_text(text)
    subprocess.run([node, HERE / "browser.js", tmp_path, site, HOSTILE_LABEL], check=True)
