"""The hub's real client against a local server."""

import hashlib
import json
import pickle
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
import tiny_teacher
from huggingface_hub import constants

from crepe_kim.errors import InputError
from crepe_kim.training.teachers import model_files, open_teacher, opening

COMMIT = "c0ffee" * 6 + "1234"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        files = self.server.files
        if self.server.is_down:
            return
        if self.path.startswith("/api/models/our/tiny"):
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "our/tiny", "sha": COMMIT, "siblings": siblings}).encode()
        elif self.path.startswith("/our/tiny/resolve/"):
            name = self.path.split("/", 5)[5]
            body = files[name]
            self.server.downloaded += [name] * (self.command == "GET")
        else:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def as_in_a_new_process():
    opening._from_hub.cache_clear()
    opening._from_files.cache_clear()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    folder = tiny_teacher.build(tmp_path / "tiny")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.downloaded, server.is_down = [], False
        server.files = {
            "tokenizer.json": (folder / "tokenizer.json").read_bytes(),
            "onnx/model_quantized.onnx": (folder / "onnx/model.onnx").read_bytes(),
            "1_Pooling/config.json": b"{}",
            **dict.fromkeys(["onnx/model.onnx", "model.safetensors", "modeling.py"], b"unwanted"),
        }
        api = huggingface_hub.HfApi(f"http://127.0.0.1:{server.server_port}", token=False)
        monkeypatch.setattr(huggingface_hub, "model_info", api.model_info)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", api.hf_hub_download)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        # Its telemetry would call the real hub, whichever endpoint the client is given.
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
    as_in_a_new_process()


def test_only_what_is_needed_is_downloaded_and_then_works_offline(hub):
    teacher = open_teacher("our/tiny")
    assert (teacher.name, teacher.revision) == ("our/tiny", COMMIT)
    assert pickle.loads(pickle.dumps(teacher)) is teacher
    for hub.is_down in (False, True):
        as_in_a_new_process()
        for again in (open_teacher("our/tiny"), pickle.loads(pickle.dumps(teacher))):
            assert (again.revision, again.identity) == (COMMIT, teacher.identity)
    assert hub.downloaded == [
        "tokenizer.json",
        "1_Pooling/config.json",
        "onnx/model_quantized.onnx",
    ]


@pytest.mark.parametrize("name", ["our/tinny", "a/b/c", "two words", ""])
def test_an_unknown_name(hub, name):
    with pytest.raises(
        InputError, match=r"neither a folder nor a Hugging Face model.*check the name"
    ):
        open_teacher(name)


def test_no_network(hub):
    hub.is_down = True
    with pytest.raises(InputError, match=r"no connection.*copy the model's folder"):
        open_teacher("our/tiny")


def test_without_onnx_or_sentence_transformers_nothing_is_downloaded(hub, monkeypatch):
    monkeypatch.setattr(model_files, "_has_sentence_transformers", lambda: False)
    hub.files = {name: body for name, body in hub.files.items() if "onnx" not in name}
    with pytest.raises(InputError, match=r"no ONNX file.*pip install .sentence-transformers"):
        open_teacher("our/tiny")
    assert hub.downloaded == []


@pytest.mark.parametrize("dense", [[], ["2_Dense/pytorch_model.bin"]])
def test_sentence_transformers_runs_what_no_onnx_file_holds(hub, monkeypatch, caplog, dense):
    def load(folder, device):
        assert (Path(folder) / "model.safetensors").is_file()
        return tiny_teacher.Encoder()

    monkeypatch.setattr(model_files, "_has_sentence_transformers", lambda: True)
    stand_in = SimpleNamespace(SentenceTransformer=load)
    monkeypatch.setitem(sys.modules, "sentence_transformers", stand_in)
    hub.files = {name: body for name, body in hub.files.items() if dense or "onnx" not in name}
    hub.files |= {name: name.encode() for name in ["pytorch_model.bin", "openvino/a.json", *dense]}
    teacher = open_teacher("our/tiny")
    assert hub.downloaded == [
        "1_Pooling/config.json",
        "tokenizer.json",
        *dense,
        "model.safetensors",
    ]
    assert "the pooling is a guess" in caplog.text  # it has no modules.json
    hub.is_down = True
    as_in_a_new_process()
    in_a_worker = pickle.loads(pickle.dumps(teacher))
    assert (in_a_worker.revision, in_a_worker.identity) == (COMMIT, teacher.identity)


@pytest.mark.parametrize(("version", "is_used"), [("5.1.2", False), ("6.0.0", True)])
def test_a_sentence_transformers_that_would_run_a_folders_code_is_not_used(
    tmp_path, monkeypatch, version, is_used
):
    installed = tmp_path / f"sentence_transformers-{version}.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text(f"Name: sentence-transformers\nVersion: {version}\n")
    only_here = partial(model_files.metadata.distributions, path=[str(tmp_path)])
    monkeypatch.setattr(model_files.metadata, "distributions", only_here)
    if is_used:
        assert model_files.choose_graph(["model.safetensors"], "ours") == ""
    else:
        with pytest.raises(InputError, match="sentence-transformers>=6"):
            model_files.choose_graph(["model.safetensors"], "ours")
