import copy
import gzip
import hashlib
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gensim.models import KeyedVectors

from crepe_kim.datasets import catalogue, vector_files, vectors
from crepe_kim.datasets.vectors import load_vectors
from crepe_kim.errors import DataWarning, InputError

WORDS = ("the", "Café", "7", "好")
MATRIX = np.arange(12, dtype=np.float32).reshape(4, 3) / 8 - 0.5
ROWS = [(word.encode(), row) for word, row in zip(WORDS, MATRIX, strict=True)]


def binary(rows=ROWS, end=b""):
    header = b"%d 3\n" % len(rows)
    return header + b"".join(word + b" " + row.tobytes() + end for word, row in rows)


def glove(rows=ROWS, end=b"\n"):
    return b"".join(word + b" %g %g %g" % tuple(row) + end for word, row in rows)


FORMATS = {
    "binary": binary(),
    "binary with newlines": binary(end=b"\n"),
    "word2vec text": b"4 3\n" + glove(),
    "vec": b"4 3\n" + glove(end=b" \n"),
    "glove": glove(),
    "windows": b"\xef\xbb\xbf4 3\r\n" + glove(end=b"\r\n") + b"\r\n",
    "tabs": glove().replace(b" ", b"\t").rstrip(),
}


@pytest.fixture
def load(tmp_path, data_folder):
    def load(content, name="vectors.txt"):
        (tmp_path / name).write_bytes(content)
        return load_vectors(tmp_path / name)

    return load


def assert_is_the_table(table):
    assert (table.words, table.dimension) == (WORDS, 3)
    np.testing.assert_array_equal(table.lookup(WORDS)[0], MATRIX)


@pytest.mark.parametrize("name", ["v.bin", "v.txt", "v.gz"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("layout", FORMATS)
def test_the_content_decides_the_format_and_the_name_does_not(load, layout, pack, name):
    content = pack(FORMATS[layout])
    table = load(content, name)
    assert_is_the_table(table)
    assert (table.name, table.checksum) == (name, hashlib.sha256(content).hexdigest())


def test_a_binary_vector_may_start_like_a_line_of_text(load):
    row = np.frombuffer(b"1\n\x80\x3f" * 3, np.float32)
    np.testing.assert_array_equal(load(binary([(b"a", row)])).lookup(["a"])[0], [row])


def test_lookup_gives_a_copy_with_zeros_where_missing(load):
    table = load(glove())
    matrix, found = table.lookup(["7", "café", "the"])
    assert matrix.dtype == np.float32
    np.testing.assert_array_equal(matrix, [MATRIX[2], [0, 0, 0], MATRIX[0]])
    assert found.tolist() == [True, False, True]
    assert "Café" in table
    assert "café" not in table
    assert table.lookup([])[0].shape == (0, 3)
    matrix[:] = 9
    assert_is_the_table(table)


def test_words_may_hold_spaces(load):
    words = ("the", ". . .", "at a@b.com", "Route 66", ".\xa0.", "\x85", " ")
    table = load(glove([(word.encode(), MATRIX[1] * n) for n, word in enumerate(words)]))
    assert table.words == words
    np.testing.assert_array_equal(table.lookup(words)[0], np.outer(range(7), MATRIX[1]))


@pytest.mark.parametrize("write", [binary, glove])
@pytest.mark.parametrize(
    ("word", "warning"), [(b"the", "skipped 1 repeats"), (b"\xe5\xa5", "skipped 1 of 5 words")]
)
def test_a_repeated_or_broken_word_is_skipped_and_counted(load, write, word, warning):
    with pytest.warns(DataWarning, match=warning):
        assert_is_the_table(load(write([ROWS[0], (word, MATRIX[3]), *ROWS[1:]])))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "neither a header"),
        (b"text,label\ngood film,1\n", "neither a header"),
        (b"PK\x03\x04\x14\x00", "neither a header"),
        (pickle.dumps({"the": [1.0]}), "neither a header"),
        (b"0 300\n", "no vectors"),
        (b"4 5\n" + glove(), "line 2 is not a word and 5 numbers"),
        (b"4 2\n" + glove(), "line 2 is not a word and 2 numbers"),
        (b"3 3\n" + glove(), "announces 3 words, but it has 4"),
        (b"9 3\n" + glove(), "announces 9 words, but it has 4"),
        (glove() + b"cut 0.5", "line 5"),
        (glove() + b"a 1 x 3", "not a number"),
        (glove() + b"a 1 nan 3", "NaN"),
        (binary()[:-2], "cut short"),
        (gzip.compress(glove())[:-12], "cut short"),
        (b"99999999999999 300\nthe \0\0", "cut short"),
        (b"1 99999999999999\nthe \0\0", "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_gets_one_line(load, content, cause):
    with pytest.raises(InputError, match=cause) as raised:
        load(content)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("source", ["glove-wiki-gigaword-3000", "", "x" * 5000, {"a": [1.0]}, None])
def test_a_wrong_source_lists_the_right_ones(source):
    with pytest.raises(InputError, match="gensim-data name"):
        load_vectors(source)


def test_a_file_is_read_once_until_it_changes(load, tmp_path, monkeypatch):
    table = load(glove())
    monkeypatch.chdir(tmp_path)
    assert load_vectors("vectors.txt") is table
    assert load_vectors(table) is table
    assert copy.deepcopy(table) is table
    assert pickle.loads(pickle.dumps(table)) is table
    assert load(glove(ROWS[:2])).words == WORDS[:2]


@pytest.mark.parametrize("is_binary", [True, False])
def test_a_file_that_gensim_wrote_is_read_across_chunks(load, tmp_path, monkeypatch, is_binary):
    monkeypatch.setattr(vector_files, "_CHUNK", 200)
    keyed = KeyedVectors(7)
    keyed.add_vectors([f"é{n}" for n in range(500)], np.random.default_rng(0).normal(size=(500, 7)))
    keyed.save_word2vec_format(str(tmp_path / "written"), binary=is_binary)
    table = load((tmp_path / "written").read_bytes())
    assert list(table.words) == keyed.index_to_key
    np.testing.assert_array_equal(table.lookup(table.words)[0], keyed.vectors)


@pytest.fixture
def parsed(monkeypatch):
    names = []

    read_rows = vector_files.read_rows

    def counted(path):
        names.append(path.name)
        return read_rows(path)

    monkeypatch.setattr(vector_files, "read_rows", counted)
    return names


def test_the_same_content_is_parsed_once_and_still_warns(load, parsed):
    for name in ("first.txt", "second.txt"):
        with pytest.warns(DataWarning, match="skipped 1 repeats"):
            table = load(glove([*ROWS, ROWS[0]]), name)
        assert_is_the_table(table)
        assert table.name == name
    assert parsed == ["first.txt"]


def test_of_parallel_readers_one_parses_and_all_map_its_copy(tmp_path, data_folder, parsed):
    (path := tmp_path / "v.txt").write_bytes(glove([(b"w%d" % n, MATRIX[0]) for n in range(5000)]))
    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(vector_files.cached_table, [path] * 4))
    [kept] = (tmp_path / "cache" / "parsed-vectors").iterdir()
    assert parsed == ["v.txt"]
    assert {str(table.matrix.base.base.filename) for table in tables} == {str(kept)}


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-5], lambda b: b[:9] + b"x" + b[10:], lambda b: bytes(len(b))],
)
def test_a_damaged_copy_is_made_again(load, tmp_path, parsed, damage):
    load(glove(), "first.txt")
    [kept] = (tmp_path / "cache" / "parsed-vectors").iterdir()
    kept.write_bytes(damage(kept.read_bytes()))
    assert_is_the_table(load(glove(), "second.txt"))
    assert_is_the_table(load(glove(), "third.txt"))
    assert parsed == ["first.txt", "second.txt"]


def test_the_cache_is_closed_to_other_users(load, tmp_path):
    folder = tmp_path / "cache" / "parsed-vectors"
    for name in ("first.txt", "second.txt"):
        load(glove(), name)
        assert folder.stat().st_mode & 0o777 == 0o700
        folder.chmod(0o755)


def test_coverage_counts_running_words_and_not_punctuation(load):
    table = load(glove([(word, MATRIX[0]) for word in (b"the", b",", b"7")]))
    table.check_coverage({"the": 20} | {f"rare{number}": 1 for number in range(100)})
    with pytest.raises(InputError, match="only 1 of the texts' 21 words"):
        table.check_coverage({",": 50, "7": 50, "the": 1, "好": 20})


def test_without_a_cache_the_copy_is_temporary(load, tmp_path, monkeypatch):
    (tmp_path / "cache").write_text("a file, where not even root can make a folder")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(vector_files, "_scratch_folder", lambda: str(scratch))
    assert_is_the_table(load(glove()))
    assert list(scratch.iterdir()) == []
    scratch.rmdir()
    with pytest.raises(InputError, match="set CREPE_KIM_CACHE"):
        load(binary())


def test_keyed_vectors():
    keyed = KeyedVectors(3)
    keyed.add_vectors(list(WORDS), MATRIX.copy())
    table = load_vectors(keyed)
    assert_is_the_table(table)
    assert_is_the_table(pickle.loads(pickle.dumps(table)))
    assert load_vectors(keyed).checksum == table.checksum
    keyed.vectors[3, 2] += 1
    assert load_vectors(keyed).checksum != table.checksum


@pytest.fixture
def published(server, monkeypatch):
    download = server.publish("tiny-3.gz", gzip.compress(binary()))
    monkeypatch.setitem(catalogue.GENSIM_DATA, "tiny-3", download)
    yield server.files["/tiny-3.gz"]
    vectors._gensim_data_file.cache_clear()


def test_a_gensim_data_name_fetches_the_table_alone(published, server):
    assert_is_the_table(load_vectors("tiny-3"))
    assert server.requests == ["/tiny-3.gz"]


@pytest.mark.parametrize("name", ["conceptnet-numberbatch-17-06-300", "word2vec-ruscorpora-300"])
def test_a_table_without_plain_words_is_refused_before_its_download(name, data_folder):
    with pytest.raises(InputError, match=r"match no word of a text; download .*\.gz"):
        load_vectors(name)


def test_a_table_that_gensim_downloaded_is_reused(published, server, tmp_path):
    (folder := tmp_path / "gensim-data" / "tiny-3").mkdir(parents=True)
    (folder / "tiny-3.gz").write_bytes(published)
    assert_is_the_table(load_vectors("tiny-3"))
    assert server.requests == []


def test_importing_loads_neither_gensim_nor_tensorflow():
    code = (
        "import sys, crepe_kim.datasets.vectors, crepe_kim.datasets.benchmarks;"
        "print({'gensim', 'tensorflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
