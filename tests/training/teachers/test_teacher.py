import copy
import gc
import json
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import tiny_teacher

from crepe_kim import errors
from crepe_kim.errors import InputError
from crepe_kim.training.teachers import open_teacher
from crepe_kim.training.teachers.cache import EmbeddingCache
from crepe_kim.training.teachers.encoders import OnnxEncoder
from crepe_kim.training.teachers.model_files import EXAMPLE, ModelFiles
from crepe_kim.training.teachers.vocabulary import whole_words

VECTORS = tiny_teacher.token_vectors()
POOLING = "1_Pooling/config.json"
PROMPTS = "config_sentence_transformers.json"


def modules(*paths):
    return {"modules.json": [{"path": path, "type": "sentence_transformers"} for path in paths]}


def states(tokens):
    return np.array([VECTORS[token] for token in f"[CLS] {tokens} [SEP]".split()])


def assert_points_as(embedding, expected):
    np.testing.assert_allclose(embedding, expected / np.linalg.norm(expected), atol=1e-6)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CREPE_KIM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def build(tmp_path):
    return lambda name="tiny", **options: tiny_teacher.build(tmp_path / name, **options)


@pytest.fixture
def encoded(monkeypatch):
    texts, encode = [], OnnxEncoder.encode
    monkeypatch.setattr(
        OnnxEncoder, "encode", lambda self, new: texts.extend(new) or encode(self, new)
    )
    return texts


def test_embeddings_are_unit_means_in_the_order_asked(build):
    teacher = open_teacher(build())
    texts = {"Bad, AWFUL": "bad , awful", "": "", "good": "good", "ok \ud800": "o ##k ?"}
    done = []
    embeddings = teacher.embed([*texts] * 100, done.append)
    assert (embeddings.dtype, embeddings.shape, done) == (np.float32, (400, 16), [256, 144])
    for embedding, tokens in zip(embeddings, [*texts.values()] * 100, strict=True):
        assert_points_as(embedding, states(tokens).mean(axis=0))
    assert teacher.embed([]).shape == (0, 16)


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [1, 0, 0, 0]),
        ({"pooling_mode_lasttoken": True}, [0, 0, 0, 1]),
        ({"pooling_mode_weightedmean_tokens": True}, [1, 2, 3, 4]),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, [1, 1, 1, 1]),
        ({"pooling_mode": "max"}, None),
    ],
)
def test_the_pooling_is_the_models(build, settings, weights):
    [embedding] = open_teacher(build(**{POOLING: settings})).embed(["good bad"])
    tokens = states("good bad")
    assert_points_as(embedding, tokens.max(axis=0) if weights is None else weights @ tokens)


def test_a_guessed_pooling_is_announced(build, caplog):
    OnnxEncoder(ModelFiles.find(Path(build("the manual's")), EXAMPLE), EXAMPLE)
    open_teacher(build("named", **{POOLING: {"pooling_mode": "mean"}}))
    assert not caplog.text
    open_teacher(build())
    assert "the pooling is a guess" in caplog.text


def test_the_default_prompt_and_dimension_are_applied(build):
    settings = {"prompts": {"query": "fine ", "other": "poor "}, "default_prompt_name": None}
    plain = open_teacher(build("plain", **{PROMPTS: settings}, **modules("", "1_Pooling")))
    assert plain.identity == open_teacher(build("bare")).identity
    assert_points_as(plain.embed(["bad"])[0], states("bad").mean(axis=0))
    settings |= {"default_prompt_name": "query", "truncate_dim": 4}
    prompted = open_teacher(build(**{PROMPTS: settings}))
    assert_points_as(prompted.embed(["bad"])[0], states("fine bad").mean(axis=0)[:4])
    with pytest.raises(InputError, match="pooling skips the prompt"):
        open_teacher(build(**{POOLING: {"include_prompt": False}}))


def test_layers_outside_the_graph_are_never_dropped(build):
    assert open_teacher(build("scaled", **modules("", "1_Pooling", "2_Normalize"))).dimension == 16
    with pytest.raises(InputError, match=r"lacks part of the model \(2_Dense\)"):
        open_teacher(build(**modules("", "1_Pooling", "2_Dense", "3_Normalize")))


@pytest.mark.parametrize(
    ("tokens", "covered", "refused"),
    [
        ("the ##re м о я ##м ##о ##я", "There, 12345!", "моя моя the"),
        ("▁моя ▁好 ▁한국 tieng", "МОЯ 好 한국 tiếng", "房间很好"),
        ("Ġthe ĠÑģÐ¾Ð½ å ¥ ½", "сон", "好"),
    ],
)
def test_a_script_that_is_unknown_or_only_spelled_out_is_refused(tokens, covered, refused):
    source = tiny_teacher.Encoder()
    source.tokenizer = SimpleNamespace(get_vocab=lambda: dict.fromkeys(tokens.split(), 0))
    open_teacher(source).check_coverage([covered])
    with pytest.raises(InputError, match="covers only"):
        open_teacher(source).check_coverage([refused])


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"sentence_bert_config.json": {"max_seq_length": 600}}, 598),
        ({"config.json": {"max_position_embeddings": 7}}, 5),
        ({"tokenizer_config.json": {"model_max_length": 1e30}}, 510),
    ],
)
def test_a_long_text_is_cut_where_the_model_says(build, files, words):
    text = "good " * (words - 1) + "bad "
    [embedding] = open_teacher(build(**files)).embed([text + "poor " * 1000])
    np.testing.assert_allclose(
        embedding @ states(text).mean(axis=0), np.linalg.norm(states(text).mean(axis=0)), rtol=1e-5
    )


def test_a_quantised_embedding_does_not_depend_on_its_batch(build, monkeypatch, tmp_path):
    together = open_teacher(build(quantised=True)).embed(["a", "good", "bad"])
    monkeypatch.setenv("CREPE_KIM_CACHE", str(tmp_path / "empty"))
    alone = open_teacher(build("again", quantised=True)).embed(["a"])
    np.testing.assert_array_equal(alone[0], together[0])


def test_a_text_is_embedded_once_even_after_the_folder_has_moved(build, encoded, tmp_path):
    first = open_teacher(build())
    embeddings = first.embed(["good", "bad", "good"])
    second = open_teacher(shutil.move(tmp_path / "tiny", tmp_path / "moved"))
    np.testing.assert_array_equal(second.embed(["good", "bad", "poor"])[:2], embeddings[:2])
    assert encoded == ["bad", "good", "poor"]
    assert (second.name, second.identity) == ("moved", first.identity)


def test_other_weights_or_settings_are_another_teacher(build):
    folder = build()
    first = open_teacher(folder)
    assert open_teacher(str(folder)) is copy.deepcopy(first) is pickle.loads(pickle.dumps(first))
    assert open_teacher(folder / "onnx" / "model.onnx").identity == first.identity
    teachers = [
        first,
        open_teacher(build(seed=1)),
        open_teacher(build(**{POOLING: {"pooling_mode": "cls"}})),
    ]
    assert len({json.dumps(teacher.identity) for teacher in teachers}) == 3
    assert len({teacher.embed(["good"]).tobytes() for teacher in teachers}) == 3
    assert teachers[0].revision == teachers[2].revision != teachers[1].revision


WORKER = """
import pickle, sys
teacher = pickle.load(sys.stdin.buffer)
for start in range(0, 400, 10):
    teacher.embed([f"good {n}" for n in range(start, start + 10)] + [f"{sys.argv[1]} {start}"])
assert not {"tensorflow", "keras"} & sys.modules.keys()
"""


def test_parallel_workers_fill_one_cache_without_tensorflow(build, cache):
    teacher = open_teacher(build())
    workers = [
        subprocess.Popen([sys.executable, "-c", WORKER, name], stdin=subprocess.PIPE)
        for name in "ab"
    ]
    for worker in workers:
        with worker.stdin:
            pickle.dump(teacher, worker.stdin)
    assert [worker.wait() for worker in workers] == [0, 0]
    with closing(sqlite3.connect(*cache.glob("teachers/*"))) as database:
        assert database.execute("SELECT count(*) FROM embeddings").fetchone() == (480,)


def test_a_cache_that_cannot_be_made_gives_way_to_a_temporary_one(build, cache, encoded):
    cache.write_text("a file, where not even root can make a folder")
    teacher = open_teacher(build())
    np.testing.assert_array_equal(teacher.embed(["good"]), teacher.embed(["good"]))
    assert encoded == ["good"]


def test_a_read_only_cache_is_still_read(tmp_path, monkeypatch):
    path, connect = tmp_path / "kept.sqlite", sqlite3.connect
    EmbeddingCache(path).write({"old": np.ones(2)})

    def read_only(file, timeout):
        return connect(f"{file.as_uri()}?mode={'ro' if file == path else 'rwc'}", uri=True)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    cache = EmbeddingCache(path)
    cache.write({"new": np.zeros(2)})
    assert cache.read(["old", "new", "neither"]).keys() == {"old", "new"}
    del cache
    gc.collect()
    assert os.listdir(tmp_path) == ["kept.sqlite"]  # noqa: PTH208


def test_a_damaged_cache_is_started_again(build, cache, encoded):
    teacher = open_teacher(build())
    expected = teacher.embed(["good"])
    [path] = cache.glob("teachers/*")
    path.write_bytes(b"rubbish" * 1000)
    np.testing.assert_array_equal(teacher.embed(["good"]), expected)
    assert EmbeddingCache(path).read(["good"]).keys() == {"good"}


@pytest.mark.parametrize("damage", [b"\xff" * 64, bytes(64), b"short", "text", None])
def test_a_damaged_embedding_is_computed_again(build, cache, encoded, damage):
    teacher = open_teacher(build())
    expected = teacher.embed(["bad", "good"])
    with closing(sqlite3.connect(*cache.glob("teachers/*"))) as database, database:
        database.execute("UPDATE embeddings SET vector = ? WHERE rowid = 1", [damage])
    for _ in range(2):
        np.testing.assert_array_equal(teacher.embed(["bad", "good"]), expected)
    assert encoded == ["bad", "good", "bad"]


def test_the_cache_is_closed_to_other_users(build, cache):
    for name in ("first", "second"):
        open_teacher(build(name))
        assert (cache / "teachers").stat().st_mode & 0o777 == 0o700
        (cache / "teachers").chmod(0o755)


def test_word_vectors_are_centred_and_independent_of_the_other_words(build):
    teacher = open_teacher(build())
    table = teacher.word_vectors(["zebra", "great", "😀", "zebra"], 3)
    assert (table.name, table.words) == ("tiny", ("zebra", "great", "good", "fine", "bad"))
    centre = teacher.embed(teacher.whole_words).mean(axis=0)
    for word, vector in zip(table.words, table.lookup(table.words)[0], strict=True):
        assert_points_as(vector / 6, teacher.embed([word])[0] - centre)
    alone = teacher.word_vectors(["zebra"], 0)
    np.testing.assert_array_equal(alone.lookup(["zebra"])[0], table.lookup(["zebra"])[0])
    assert alone.checksum != table.checksum


@pytest.mark.parametrize(
    ("tokens", "words"),
    [
        ("[CLS] [unused1] ! a 好 ▁ the ##s café ##ing", "the café a 好"),
        ("<s> , ▁ s ▁the ▁и ing ▁भारत ▁(", "the и भारत"),
        ("<s> Ġ Ġthe ing ĠcafÃ© ĠÐ ĠÑģÐ¾Ð½ ##", "the café сон"),
        ("a th the</w> ,</w> cat</w>", "the cat"),
        ("<unk> the cat", "the cat"),
        ("", ""),
    ],
)
def test_whole_words(tokens, words):
    vocabulary = {token: id_ for id_, token in reversed(list(enumerate(tokens.split())))}
    assert whole_words(vocabulary) == words.split()


def test_a_multilingual_teachers_words_keep_to_the_scripts_of_the_data():
    source, tokens = tiny_teacher.Encoder(), ["▁на", "▁und", "▁的", "▁και", "▁2020", "▁für", "▁de"]
    source.tokenizer = SimpleNamespace(get_vocab=lambda: {t: n for n, t in enumerate(tokens)})
    teacher = open_teacher(source)
    assert teacher.word_vectors(["bär" * 50, "π"], 3).words[2:] == ("und", "2020", "für")
    assert teacher.word_vectors(["好", "да"], 9).words[2:] == ("на", "的", "2020")
    assert len(teacher.word_vectors([], 9).words) == len(tokens)


def test_without_a_terminal_the_word_vectors_progress_is_printed(monkeypatch, capsys):
    monkeypatch.setattr("crepe_kim.progress.SECONDS_BETWEEN_LINES", -1)
    tiny.kim(teacher=tiny_teacher.Encoder(), epochs=1, verbose=1).fit(*tiny.rows())
    assert "The teacher is making word vectors: 100%" in capsys.readouterr().err


def test_an_object_is_asked_once_and_leaves_nothing_in_the_cache(cache):
    source = tiny_teacher.Encoder()
    teacher = open_teacher(source)
    assert (teacher.name, teacher.revision) == ("Encoder", None)
    assert open_teacher(source) is open_teacher(teacher) is teacher
    assert_points_as(teacher.embed(["good"])[0], VECTORS["[CLS]"] + VECTORS["good"])
    in_worker = pickle.loads(pickle.dumps(teacher))
    in_worker.embed(["good", "bad"])
    table = teacher.word_vectors(["good", "bad"], 100)
    good, bad = table.lookup(table.words)[0]
    np.testing.assert_allclose(good, -bad, atol=1e-5)
    assert (source.asked.count("good"), source.asked.count("bad")) == (1, 0)
    assert not cache.exists()


def test_an_object_that_was_trained_further_is_another_teacher():
    source = tiny_teacher.Encoder()
    before = open_teacher(source)
    assert open_teacher(tiny_teacher.Encoder()).identity == before.identity
    source.vectors = tiny_teacher.token_vectors(seed=1)
    assert open_teacher(source).identity != before.identity


def test_an_objects_tokenizer_gives_its_words():
    source = tiny_teacher.Encoder()
    source.tokenizer = SimpleNamespace(get_vocab=lambda: {"##s": 0, "bad": 2, "good": 1})
    assert open_teacher(source).word_vectors(["fine"], 5).words == ("fine", "good", "bad")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (3, "teacher cannot be 3; give a Hugging Face name"),
        (tiny_teacher.Encoder, "teacher cannot be <class"),
        ("./absent", "no folder ./absent; give"),
        (SimpleNamespace(encode=lambda texts: [1.0, 2.0]), "a row of numbers for each text"),
        (SimpleNamespace(encode=lambda texts: texts), "a row of numbers for each text"),
        (SimpleNamespace(encode=lambda texts: [[np.nan]] * len(texts)), "NaN"),
    ],
)
def test_a_wrong_source(source, cause):
    with pytest.raises(InputError, match=cause):
        open_teacher(source).embed(["good"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("onnx/model.onnx", None, "has no ONNX file; fetch it again"),
        ("tokenizer.json", None, "has no tokenizer.json; put"),
        ("onnx/model.onnx", "version https://git-lfs", "does not run.*fetch it again"),
        ("tokenizer.json", "{", "tokenizer.json is cut short or damaged"),
        ("config.json", "[1]", "config.json is cut short or damaged"),
        (POOLING, '{"pooling_mode": "median"}', "pooling, median, is unknown"),
    ],
)
def test_a_wrong_folder(build, capfd, name, content, cause):
    path = build() / name
    path.parent.mkdir(exist_ok=True)
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(InputError, match=cause):
        open_teacher(path.parents[name.count("/")])
    assert capfd.readouterr() == ("", "")


def test_a_classifier_is_no_teacher(build):
    with pytest.raises(InputError, match="logits, not embeddings"):
        open_teacher(build(output="logits"))


def test_among_unusual_graphs_the_user_chooses(build):
    graphs = build() / "onnx"
    shutil.copy((graphs / "model.onnx").rename(graphs / "one.onnx"), graphs / "two.onnx")
    with pytest.raises(InputError, match=r"several ONNX files \(onnx/one.onnx, onnx/two.onnx\)"):
        open_teacher(graphs.parent)
    assert open_teacher(graphs / "two.onnx").name == "tiny"


def test_only_names_and_folders_need_the_extra(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    with pytest.raises(InputError, match=r"needs onnxruntime, tokenizers.*'\.\[teacher\]'"):
        open_teacher("some/name")
    assert open_teacher(tiny_teacher.Encoder()).dimension == 16
