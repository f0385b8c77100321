"""Files as annotation tools and Hugging Face's `datasets` write them."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from crepe_kim.datasets.files import LabelMatcher, ReadOptions, open_labelled, read_labelled
from crepe_kim.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(records, **options):
        (tmp_path / "export.json").write_text(json.dumps(records))
        return read_labelled(tmp_path / "export.json", ReadOptions(**options))

    return read


def annotation(was_cancelled=False, ground_truth=False, **answers):
    results = [
        {"from_name": question, "type": "choices", "value": {"choices": choices.split()}}
        for question, choices in answers.items()
    ]
    return {"result": results, "was_cancelled": was_cancelled, "ground_truth": ground_truth}


def task(text, *annotations):
    return {"id": 1, "data": {"review": text, "site": "web"}, "annotations": annotations}


def test_label_studio(read):
    food, staff = annotation(area="food"), annotation(area="staff")
    data = read(
        [
            task("Agreed by most", food, staff, staff),
            task("Skipped by one", annotation(True, area="staff"), food),
            task("Settled for good", staff, staff, annotation(ground_truth=True, area="food")),
            task("Skipped by all", annotation(True)),
            task("Still in dispute", food, staff),
            task("Not yet seen"),
        ]
    )
    assert data.labels == ["staff", "food", "food"]
    assert data.unlabelled == ["Still in dispute", "Not yet seen"]
    assert data.reading.left_out["rejected"] == 1
    assert "'area' has a majority on 1 row" in data.reading.warnings[0]


def test_label_studio_with_two_questions_and_several_choices(read):
    tasks = [task("Cold soup, slow waiter", annotation(area="food staff", mood="sad"))] * 2
    with pytest.raises(InputError, match="'area' or 'mood'"):
        read(tasks)
    assert read(tasks, label="area").labels == [["food", "staff"]] * 2


def test_label_studios_flat_export(read):
    rows = [
        {"text": "A dish", "area": area, "id": i, "annotator": 1 + i % 2, "annotation_id": i}
        for i, area in enumerate(["food", "food", "staff", {"choices": ["food", "staff"]}])
    ]
    assert read(rows).labels == [["food"], ["food"], ["staff"], ["food", "staff"]]


def test_prodigy(read):
    answers = ["accept", "reject", "ignore"]
    rows = [{"text": answer, "label": "food", "answer": answer} for answer in answers]
    data = read(rows)
    assert (data.texts, data.unlabelled, data.reading.left_out["rejected"]) == (["accept"], [], 2)
    assert read(rows, label="answer", skip_labels=["ignore"]).labels == ["accept", "reject"]
    edited = [*rows, rows[1] | {"answer": " Reject"}, rows[0] | {"answer": "fine"}]
    assert read(edited).reading.left_out["rejected"] == 3
    choices = [row | {"options": [{"id": "a"}], "accept": ["a", "b"]} for row in rows]
    assert read(choices).labels == [["a", "b"]]


def hugging_face(path, labels, feature):
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
    texts = ["Some text"] * len(labels)
    pq.write_table(pa.table({"text": texts, "label": labels}, metadata=metadata), path)
    return path


@pytest.mark.parametrize("names", [["bad", "good"], ["1", "2"]])
def test_class_names_match_a_model_that_knows_the_names_or_the_numbers(tmp_path, names):
    feature = {"_type": "ClassLabel", "names": names}
    path = hugging_face(tmp_path / "a.parquet", [1, -1, 0], feature)
    with open_labelled(path, trained_on={"text": ["text"], "label": "label"}) as reader:
        (chunk,) = reader.chunks()
    assert (chunk.labels, reader.reading.left_out["no_label"]) == (names[::-1], 1)
    for classes in [names, ["0", "1"], [0, 1]]:
        assert LabelMatcher(classes).match(chunk.labels) == classes[::-1]


def test_class_names_in_lists(tmp_path):
    feature = {"_type": "List", "feature": {"_type": "ClassLabel", "names": ["a", "b", "c"]}}
    path = hugging_face(tmp_path / "a.parquet", [[0, 1], [2], []], feature)
    assert read_labelled(path).labels == [["a", "b"], ["c"], []]
