"""The hub's real client against a local server, and once against the real model."""

import hashlib
import json
import pickle
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import tiny_teacher
from huggingface_hub import constants

from crepe_kim.errors import InputError
from crepe_kim.training.teachers import model_files, open_teacher, opening

COMMIT = "c0ffee" * 6 + "1234"
REAL = "Xenova/all-MiniLM-L6-v2"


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
        monkeypatch.setenv("no_proxy", "127.0.0.1")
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


def test_the_real_sentence_transformers_applies_every_layer_and_runs_no_code(tmp_path):
    library = pytest.importorskip("sentence_transformers", "6")
    from sentence_transformers.sentence_transformer.modules import Dense, StaticEmbedding
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(tiny_teacher.build(tmp_path / "tiny") / "tokenizer.json"))
    layers = [StaticEmbedding(tokenizer, embedding_dim=8), Dense(8, 3)]
    model = library.SentenceTransformer(modules=layers, device="cpu")
    model.save(str(folder := tmp_path / "dense"), create_model_card=False)
    expected = model.encode(["good", "bad"], normalize_embeddings=True)
    np.testing.assert_allclose(open_teacher(folder).embed(["good", "bad"]), expected, atol=1e-6)

    (folder / "custom.py").write_text("raise SystemExit('it ran')")
    (folder / "modules.json").write_text('[{"name": "0", "path": "", "type": "custom.Layer"}]')
    with pytest.raises(InputError, match=r"does not run.*custom\.Layer"):
        open_teacher(folder)


def test_the_real_model(tmp_path, monkeypatch):
    monkeypatch.setenv("CREPE_KIM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    try:
        commit = huggingface_hub.model_info(REAL, timeout=10).sha
    except Exception as error:
        pytest.skip(f"Hugging Face cannot be reached: {type(error).__name__}")
    teacher = open_teacher(REAL)
    assert teacher.revision == commit
    assert sum(blob.stat().st_size for blob in tmp_path.glob("hub/*/blobs/*")) < 25e6
    texts = ["My card has not arrived", "Still waiting for my card", "It may rain in Oslo"]
    late, waiting, rain = teacher.embed([*texts, "long " * 5000])[:3]
    assert late @ waiting > 0.6 > 0.2 > late @ rain
    alone = teacher._encoder.encode(texts[1:2])[0]
    np.testing.assert_allclose(alone / np.linalg.norm(alone), waiting, atol=1e-6)

    teacher.check_coverage(texts)
    for foreign in ("酒店的房间很干净，早餐也不错", "Моя карта ещё не пришла"):
        with pytest.raises(InputError, match="covers only"):
            teacher.check_coverage([foreign])

    assert teacher.table_words(["the"], 60_000) == teacher.whole_words  # as in saved models
    table = teacher.word_vectors(["refund", "reimbursement", "giraffe"], 3)
    assert table.words[3:] == ("the", "of", "and")
    refund, reimbursement, giraffe = table.lookup(table.words[:3])[0] / 6
    assert refund @ reimbursement > refund @ giraffe + 0.2
