import hashlib
from collections import Counter

import pytest

from crepe_kim.datasets import benchmarks, catalogue
from crepe_kim.datasets.benchmarks import KIM_BENCHMARKS, ZHANG_BENCHMARKS, load_benchmark
from crepe_kim.datasets.downloads import Download
from crepe_kim.datasets.sentences import read_trees
from crepe_kim.errors import InputError


@pytest.fixture
def publish(server, monkeypatch):
    def publish(name, content):
        monkeypatch.setitem(catalogue.SENTENCE_FILES, name, server.publish(name, content))

    return publish


@pytest.fixture
def sst(data_folder, monkeypatch):
    trees = {
        "train.txt": "(3 (2 A) (4 gem))\n(2 (2 A) (1 (2 8\xa01/2) (0 dud)))\n",
        "dev.txt": "(2 (2 So) (2 so))\n(0 (0 Awful) (2 .))\n",
        "test.txt": "(4 (4 Superb) (2 !))\n",
    }
    (data_folder / "sst").mkdir()
    for name, text in trees.items():
        (data_folder / "sst" / name).write_text(text, "utf-8")
    monkeypatch.setattr(catalogue, "SST", Download("unused.zip", "", dict.fromkeys(trees)))


@pytest.fixture
def yelp(data_folder, monkeypatch):
    """Two test rows, and no training file."""
    name = "yelp_review_polarity"
    monkeypatch.setitem(benchmarks._ZHANG, name, benchmarks._ZHANG[name]._replace(test_rows=2))
    (data_folder / name).mkdir()
    (data_folder / name / "test.csv").write_text('"1","Cold."\n"2","Hot!"\n')
    return name


def test_names_are_in_the_papers_order():
    assert KIM_BENCHMARKS == ("mr", "sst1", "sst2", "subj", "trec", "cr", "mpqa")
    assert ZHANG_BENCHMARKS == (
        "ag_news", "sogou_news", "dbpedia", "yelp_review_polarity", "yelp_review_full",
        "yahoo_answers", "amazon_review_full", "amazon_review_polarity",
    )  # fmt: skip
    classes = [len(benchmarks._ZHANG[name].classes) for name in ZHANG_BENCHMARKS]
    assert classes == [4, 5, 14, 2, 5, 10, 5, 2]


def test_an_unknown_name_lists_the_known():
    with pytest.raises(InputError, match=r"'imdb'.*'mr'.*'ag_news'"):
        load_benchmark("imdb")


def test_empty_rows_are_kept_and_an_ellipsis_ends_no_line(publish):
    publish("custrev.pos", b"caf\xe9 \x85 good \n\n")
    publish("custrev.neg", b"bad\n")
    cr = load_benchmark("cr")
    assert cr.train == (["café … good", "", "bad"], ["positive", "positive", "negative"])
    assert (cr.validation, cr.test, cr.substitute) == (None, None, None)
    assert cr.checksums["custrev.neg"] == hashlib.sha256(b"bad\n").hexdigest()


def test_a_folder_substitutes_for_the_class_files(data_folder):
    (data_folder / "mpqa.pos").write_bytes(b"good\r\n")
    (data_folder / "mpqa.neg").write_bytes(b"bad")
    mpqa = load_benchmark("mpqa", train_file=data_folder)
    assert (mpqa.train.texts, mpqa.substitute) == (["good", "bad"], "data")
    with pytest.raises(InputError, match=r"folder that holds mpqa\.pos and mpqa\.neg"):
        load_benchmark("mpqa", train_file=data_folder / "mpqa.pos")


def test_trec_keeps_case_and_drops_the_fine_class(publish):
    publish("TREC.train", b"NUM:dist How far is it : Rome ?\n")
    publish("TREC.test", b"HUM:ind Who ?\n")
    trec = load_benchmark("trec")
    assert trec.train == (["How far is it : Rome ?"], ["number"])
    assert trec.test == (["Who ?"], ["human"])


def test_sst1_trains_on_distinct_phrases_and_scores_on_sentences(sst):
    sst1 = load_benchmark("sst1")
    assert list(zip(*sst1.train, strict=True)) == [
        ("A", "neutral"),
        ("gem", "very positive"),
        ("A gem", "positive"),
        ("8\xa01/2", "neutral"),
        ("dud", "very negative"),
        ("8\xa01/2 dud", "negative"),
        ("A 8\xa01/2 dud", "neutral"),
    ]
    assert sst1.validation == (["So so", "Awful ."], ["neutral", "very negative"])
    assert sst1.test == (["Superb !"], ["very positive"])


def test_sst2_drops_the_neutral_but_keeps_their_phrases(sst):
    sst2 = load_benchmark("sst2")
    assert sst2.train.texts == ["gem", "A gem", "dud", "8\xa01/2 dud"]
    assert sst2.train.labels == ["positive", "positive", "negative", "negative"]
    assert sst2.validation == (["Awful ."], ["negative"])


def test_a_substitute_needs_no_official_training_file(yelp, tmp_path):
    mine = tmp_path / "test.csv"  # a namesake of the official test file
    mine.write_text('"2","Title","Body"\n')
    benchmark = load_benchmark(yelp, train_file=mine)
    assert benchmark.train == (["Body Title"], ["positive"])
    assert benchmark.test == (["Cold.", "Hot!"], ["negative", "positive"])
    assert benchmark.substitute == "test.csv"
    assert len(set(benchmark.checksums.values())) == 2


def test_a_cut_off_file_without_a_checksum_is_refused(yelp, data_folder):
    (data_folder / yelp / "train.csv").write_text('"2","Fine."\n')
    with pytest.raises(InputError, match="1 rows, not the published 560,000"):
        load_benchmark(yelp)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("sst1", None, "Cannot read"),
        ("sst1", b"", "no training rows"),
        ("sst1", b"(3 (2 A) (4 gem)", "Line 1 .* not a sentiment tree"),
        ("sst1", b"(2 A)\n(2 A) (4 gem)", "Line 2 .* not a sentiment tree"),
        ("sst1", b"(7 gem)", "not a sentiment tree"),
        ("sst1", b"(3 caf\xe9)", "not utf-8 text"),
        ("trec", b"text,label", "not in TREC's format"),
        ("trec", b"WHY:x Why ?", "class 'WHY'"),
        ("yelp_review_polarity", b'"3","Fine."', "class '3'; use only 1, 2"),
    ],
)
def test_a_wrong_substitute_is_explained(sst, yelp, tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / "mine").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_benchmark(name, train_file=tmp_path / "mine")


@pytest.mark.parametrize(
    ("name", "sizes", "classes"),
    [
        ("mr", [10662, None, None], 2),
        ("sst1", [159274, 1101, 2210], 5),
        ("sst2", [77616, 872, 1821], 2),
        ("subj", [10000, None, None], 2),
        ("trec", [5452, None, 500], 6),
        ("cr", [3775, None, None], 2),
        ("mpqa", [10606, None, None], 2),
    ],
)
def test_real_sentence_counts(name, sizes, classes, real):
    real(name.rstrip("12") + "/*")
    benchmark = load_benchmark(name)
    splits = benchmark.train, benchmark.validation, benchmark.test
    assert [split and len(split.texts) for split in splits] == sizes
    assert len(set(benchmark.train.labels)) == classes


def test_real_sst_has_the_papers_sentences(real):
    labels = [tree[-1][1] for tree in read_trees(real("sst/train.txt"))]
    assert len(labels) + 1101 + 2210 == 11855
    assert len(labels) - labels.count("2") + 872 + 1821 == 9613


def test_real_ag_news_test_set(real):
    test = load_benchmark("ag_news", train_file=real("ag_news/test.csv")).test
    assert Counter(test.labels) == dict.fromkeys(["World", "Sports", "Business", "Sci/Tech"], 1900)
    assert test.texts[0].endswith("Fears for T N pension after talks")
    assert test.labels[0] == "Business"
