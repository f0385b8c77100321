"""Files as chatbots, trackers, surveys and annotation tools keep them."""

import csv
import io
import json

import openpyxl
import pytest

from crepe_kim.datasets.files import ReadOptions, open_labelled, open_texts, read_labelled
from crepe_kim.errors import InputError

GROUPS = {"food": ["Cold soup, thin too", "Stale bread"], "no": ["Not today", "Never again"]}
ROWS = [(text, label) for label, texts in GROUPS.items() for text in texts]
SEVERAL = [("Cold soup", ["food"]), ("Slow and stale", ["staff", "food"]), ("Rude", ["staff"])]


def table(*rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def json_lines(records):
    return "\n".join(map(json.dumps, records))


@pytest.fixture
def read(tmp_path):
    def read(name, content, trained_on=None, **options):
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        (tmp_path / name).write_bytes(text.encode())
        return read_labelled(tmp_path / name, ReadOptions(**options), trained_on=trained_on)

    return read


def pairs(data):
    return list(zip(data.texts, data.labels, strict=True))


def chat(text, label, role="role", content="content", user="user", assistant="assistant"):
    turns = [("system", "Name the area."), (user, text), (assistant, label)]
    return [{role: speaker, content: words} for speaker, words in turns]


def taxonomy(text, *path):
    result = {"from_name": "area", "value": {"taxonomy": [path]}}
    return {"data": {"text": text, "site": "web"}, "annotations": [{"result": [result]}]}


SAME = {
    "intents.json": {
        "intents": [{"tag": y, "patterns": x, "reply": "I see"} for y, x in GROUPS.items()]
    },
    "by-label.json": GROUPS,
    "by-label.yaml": "".join(f"{y}:\n- {x[0]}\n- {x[1]}\n" for y, x in GROUPS.items()),
    "rasa.yml": """
nlu:
- intent: food
  examples: |
    - Cold [soup](dish), [thin]{"entity": "fault"} too
    - Stale [bread][{"entity": "dish"}, {"entity": "side"}]
- synonym: soup
  examples: |
    - broth
- intent: no
  examples:
  - text: |
      Not today
  - text: Never again
""",
    "chat.jsonl": json_lines({"messages": chat(*row)} for row in ROWS),
    "parts.jsonl": json_lines({"messages": chat([{"text": x}], y)} for x, y in ROWS),
    "sharegpt.json": [{"conversations": chat(*r, "from", "value", "human", "gpt")} for r in ROWS],
    "taxonomy.json": [taxonomy(*row) for row in ROWS],
    "votes.csv": table(
        ["ID", "text", "area", "Annotation ID", "Annotator"],
        *(
            [task, x, vote, 0, annotator]
            for annotator in range(4)
            for task, (x, y) in enumerate([*ROWS, ("In dispute", "food")])
            for vote in [["other", y, "" if task == 4 else y, ""][annotator]]
        ),
    ),
    "prodigy.jsonl": json_lines(
        {"text": x, "answer": "accept"} | ({"accept": [y]} if i % 2 else {"label": y})
        for i, (x, y) in enumerate(ROWS)
    ),
    "short-row.tsv": table(*ROWS[:2], ["Only a greeting"], *ROWS[2:], delimiter="\t"),
    "short-row.csv": table(["label", "text"], ["Only a greeting"], *(r[::-1] for r in ROWS)),
    "qualtrics.csv": table(
        ["text", "label"], ["What went wrong?", "Area?"], [], ['{"ImportId":"QID1"}'] * 2, *ROWS
    ),
    "two-headers.csv": table(
        ["ResponseId", "text", "label"],
        ["Response ID", "What went wrong?", "Area?"],
        *([i, *row] for i, row in enumerate(ROWS)),
    ),
    "commas.txt": "".join(f"__label__{y},{x}\n" for x, y in ROWS),
    "spaced-commas.txt": "".join(f"__label__{y} , {x}\n" for x, y in ROWS),
}


@pytest.mark.parametrize("name", SAME)
def test_every_layout_gives_the_same_rows(read, name):
    data = read(name, SAME[name])
    assert pairs(data) == ROWS
    assert pairs(read(name, SAME[name], data.reading.trained_on)) == ROWS


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("rasa.yml", "Skipped 1 item with no intent"),
        ("votes.csv", "Merged 20 annotations into 5 tasks"),
        ("short-row.tsv", "1 row with too few cells, first on line 3"),
        ("qualtrics.csv", "Skipped 2 more header rows"),
    ],
)
def test_what_a_layout_changes_is_said(read, name, words):
    assert words in read(name, SAME[name]).reading.warnings[0]


SPREAD = {
    "objects.json": ([{"text": x, "labels": [{"name": n} for n in y]} for x, y in SEVERAL], None),
    "path.json": ([{"text": x, "a": {"b": [{"c": n} for n in y]}} for x, y in SEVERAL], "a.b.c"),
    "jira.csv": (
        table(["Summary", "Labels", "Labels"], *([x, *y, ""][:3] for x, y in SEVERAL)),
        None,
    ),
    "two.csv": (table(["text", "a", "b"], *([x, *y, ""][:3] for x, y in SEVERAL)), ["a", "b"]),
    "commas.txt": ("".join(f"__label__{', __label__'.join(y)} {x}\n" for x, y in SEVERAL), None),
}


@pytest.mark.parametrize("name", SPREAD)
def test_labels_that_are_spread_out_are_all_read(read, name):
    content, label = SPREAD[name]
    data = read(name, content, label=label)
    assert pairs(data) == SEVERAL
    assert pairs(read(name, content, data.reading.trained_on)) == SEVERAL


def test_a_test_file_may_repeat_the_labels_name_more_often(read):
    trained_on = read("a.csv", SPREAD["jira.csv"][0], label="labels").reading.trained_on
    wider = table(["Summary", *["Labels"] * 3], ["All wrong", "a", "b", "c"])
    assert read("b.csv", wider, trained_on).labels == [["a", "b", "c"]]


REFUSED = {
    "spaces.txt": ("".join(f"{y} {x}\n" for x, y in ROWS), "first word .* put a tab"),
    "last.txt": ("".join(f"{x} {y}\n" for x, y in ROWS), "last word .* put a tab"),
    "lfs.csv": ("version https://git-lfs.github.com/spec/v1\nsize 9\n", "git lfs pull"),
    "lfs.parquet": ("version https://git-lfs.github.com/spec/v1\nsize 9\n", "git lfs pull"),
    "shifted.csv": ("label,text,site\na,One,web\nTwo,web\nb,Three,web\n", "line 3 has 2 fields"),
    "broken.csv": ("text,label\n" + "One\ntwo,a\nThree,b\n" * 20, "has 1 field where"),
    "uneven.json": ({"text": ["One", "Two"], "label": ["a"]}, "differ in length"),
    "batches.jsonl": (
        json_lines({"texts": x, "labels": [y, "other"]} for y, x in GROUPS.items()),
        "lists of equal length",
    ),
    "alias.yml": ("a: &x [One]\nb: *x\n", "alias"),
    "indent.yml": ("a:\n  - One\n b: [\n", "line 3 is not valid YAML"),
    "no-choices.json": (
        [{"data": {"text": x, "site": "web"}, "annotations": [{"result": []}]} for x, _ in ROWS],
        "no label column",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubtful_layout_is_refused_with_its_cause(read, name):
    content, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause):
        read(name, content)


def test_paths_through_one_list_belong_to_the_same_record(read, tmp_path):
    items = [{"body": x, "area": y} for x, y in ROWS]
    threads = [
        {"id": 1, "pages": [{"items": [items[0], {"body": "No area"}]}, {"items": items[1:3]}]},
        {"id": 2, "pages": [{"items": items[3:]}]},
    ]
    paths = {"text": "pages.items.body", "label": "pages.items.area"}
    data = read("a.jsonl", json_lines(threads), **paths, group="id")
    assert (pairs(data), data.unlabelled) == (ROWS, ["No area"])
    assert data.groups == ["1", "1", "1", "2"]
    with open_texts(tmp_path / "a.jsonl", trained_on=data.reading.trained_on) as reader:
        assert next(reader.chunks()).rows[2] == [1, [{"items": [items[1]]}]]

    export = {"export": {"notes": [{"text": "Made today"}], "items": items}}
    assert (
        pairs(read("b.json", export, text="export.items.body", label="export.items.area")) == ROWS
    )
    assert pairs(read("c.json", [{"a": items}], text="a.1.body", label="a.2.area")) == [
        ("Stale bread", "no")
    ]


@pytest.mark.parametrize(
    "names",
    [("short_description", "description"), ("ShortDescription", "Long Description")],
)
def test_a_short_description_is_joined_to_the_long_one(read, names):
    rows = [("Same fault", x if i else "", y) for i, (x, y) in enumerate(ROWS)]
    data = read("a.csv", table([*names, "queue"], *rows))
    assert data.texts[:2] == ["Same fault", "Same fault Stale bread"]


def test_another_column_of_prose_is_not_left_unread_in_silence(read):
    content = table(["text", "remark", "label"], *((x, f"They said {x}", y) for x, y in ROWS))
    assert "under 'remark' was not read" in read("a.csv", content).reading.warnings[0]
    assert read("a.csv", content, text="text").reading.warnings == []


def test_lists_of_tokens_are_not_texts_under_a_label(read):
    assert len(read("a.json", [{"tokens": x.split(), "label": y} for x, y in ROWS]).texts) == 4


def test_a_taxonomys_path_is_one_label(read):
    assert read("a.json", [taxonomy("Cold soup", "food", "soup")]).labels == ["food > soup"]


def test_backslashes_escape_only_in_a_file_that_needs_them_to(read):
    escaped = 'text,label\n"A \\"hot\\", wet C:\\new\\\\",a\n'
    assert read("a.csv", escaped).texts == ['A "hot", wet C:\\new\\']
    assert read("a.csv", 'text,label\n"In C:\\",a\n').texts == ["In C:\\"]


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["text", "label"], *ROWS, ["Not yet labelled"]]:
        book.active.append(row)
    for cells in ["B2:B3", "B4:B5"]:
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert pairs(read_labelled(tmp_path / "a.xlsx")) == ROWS


def test_a_subject_is_joined_to_the_body_in_training_and_prediction(read, tmp_path):
    rows = [(f"Table {i}", x if i else "", y) for i, (x, y) in enumerate(ROWS)]
    data = read("a.csv", table(["Ticket Subject", "Ticket Description", "queue"], *rows))
    assert data.texts[:2] == ["Table 0", "Table 1 Stale bread"]
    assert "from 'Ticket Subject' and 'Ticket Description'" in data.reading.describe()
    with open_texts(tmp_path / "a.csv", trained_on=data.reading.trained_on) as reader:
        assert next(reader.chunks()).texts == data.texts
    assert pairs(read("b.csv", table(["text", "subject"], *ROWS))) == ROWS
    leaking = table(["text", "subject", "label"], *((x, y, y) for x, y in ROWS))
    assert pairs(read("c.csv", leaking)) == ROWS


def test_empty_lists_are_refused_where_they_may_be_unread_rows(read, tmp_path):
    done = [{"id": 1, "text": x, "label": y} for x, y in SEVERAL]
    empty = {"id": 2, "text": "Unread", "label": []}
    for records in ([*done, *[empty] * 4], [*done, empty | {"Comments": []}]):
        with pytest.raises(InputError, match=r"rows have an empty list .* --empty-labels"):
            read("a.json", records)
    assert read("a.json", records, empty_labels="none").labels[-1] == []
    data = read("a.json", records, empty_labels="unlabelled")
    assert (pairs(data), data.unlabelled) == (SEVERAL, ["Unread"])
    with open_labelled(tmp_path / "a.json", trained_on=data.reading.trained_on) as reader:
        assert next(reader.chunks()).labels == data.labels
    assert read("b.json", [done[0], empty], empty_labels="none").labels == [["food"], []]
    assert "1 of 4 rows" in read("c.json", [*done, empty]).reading.warnings[0]
