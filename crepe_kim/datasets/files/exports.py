"""Find the texts, the labels and the rejected rows in chats and in annotation tools' exports."""

from collections import Counter, defaultdict
from functools import partial
from itertools import chain
from typing import Any

from crepe_kim.datasets.files.cells import cell_text
from crepe_kim.datasets.files.labels import clean_label, label_studio_choices, listed, parse_cell
from crepe_kim.datasets.files.table import LABEL_NAMES, SURE_LABEL_NAMES, Table, name_key
from crepe_kim.wording import counted, listing

# What Label Studio adds to each row of its flat exports, CSV and JSON-MIN.
_BOOKKEEPING = {
    "id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"
}  # fmt: skip
_SPEAKERS = {"user": "user", "human": "user", "assistant": "assistant", "gpt": "assistant"}


def recognise_export(table: Table, labelled: bool) -> None:
    """Narrow the columns that may hold the text and the label, if a known tool wrote the table."""
    names = set(table.columns)
    keys = {name_key(name).replace(" ", "_"): name for name in table.columns}
    chat = "messages" if "messages" in names else "conversations"
    if "data" in names and _has_key(table, "annotations", "result"):
        _label_studio(table)
    elif {"annotator", "annotation_id"} <= set(keys):
        _flat_label_studio(table, keys, labelled)
    elif "answer" in names and names & {"accept", "label"} and _is_prodigy(table):
        _prodigy(table)
    elif "cats" in names and not names & SURE_LABEL_NAMES:
        if any(cell_text(cell).startswith("{") for cell in table.sample("cats")):  # spaCy's
            table.label_among = {"cats"}
    elif "text" not in names and any(_has_key(table, chat, key) for key in ("role", "from")):
        _chat(table, chat)
    table.has_unread_rows = {"id", "label", "Comments"} <= names  # doccano's


def _flat_label_studio(table: Table, keys: dict[str, str], labelled: bool) -> None:
    """Set the tool's own columns aside. `keys` gives each column's name by its plain form."""
    bookkeeping = {name for key, name in keys.items() if key in _BOOKKEEPING}
    table.text_among = set(table.columns) - bookkeeping
    table.label_among = table.text_among
    if labelled and "id" in keys:
        _merge_annotations(table, table.columns.index(keys["id"]))


def _prodigy(table: Table) -> None:
    """Take the labels from `accept` or `label`, and the verdict on each row from `answer`."""
    table.verdict = table.columns.index("answer")
    table.label_among = {"accept", "label"}.intersection(table.columns)
    if len(table.label_among) == 1:
        return

    # Some rows are a choice among labels, and others a yes or no to one label.
    accept = table.columns.index("accept")
    label = table.columns.index("label")

    def either(cells: list[Any]) -> list[Any]:
        return [cells[label] if cells[accept] in (None, "") else cells[accept]]

    table.derive(["accept or label"], either)
    table.label_among = ["accept or label"]


def _chat(table: Table, column: str) -> None:
    """Take the user's turns as the text, and the reply as the label unless a column holds one."""
    has_label_column = not LABEL_NAMES.isdisjoint(table.columns)
    index = table.columns.index(column)
    user = f"{column}.user"
    assistant = f"{column}.assistant"
    table.derive([user, assistant], lambda cells: _question_and_answer(cells[index]))
    table.text_among = [user]
    if not has_label_column:
        table.label_among = [assistant]


def _has_key(table: Table, column: str, key: str) -> bool:
    """Say whether a column holds lists of objects, of which any has the key."""
    if column not in table.columns:
        return False
    items = chain.from_iterable(map(_dicts, table.sample(column)))
    return any(key in item for item in items)


def _is_prodigy(table: Table) -> bool:
    answers = [name_key(cell_text(cell)) for cell in table.sample("answer") if cell]
    return 2 * sum(answer in ("accept", "reject", "ignore") for answer in answers) > len(answers)


def _question_and_answer(chat: object) -> list[Any]:
    """Return all that the user says, and the assistant's reply to the last of it."""
    said = []
    reply = None
    for turn in _dicts(chat):
        content = turn.get("content", turn.get("value"))
        parts = _dicts(content)
        if parts:
            content = " ".join(cell_text(part["text"]) for part in parts if "text" in part)
        role = turn["role"] if turn.get("role") else turn.get("from")
        speaker = _SPEAKERS.get(cell_text(role).lower())
        if speaker == "user":
            said.append(cell_text(content))
            reply = None
        elif speaker == "assistant":
            reply = content
    return [" ".join(said), reply]


def _merge_annotations(table: Table, index: int) -> None:
    """Make one row of a task's rows, each of which is one annotator's, by a vote on every cell."""
    tasks = defaultdict(list)
    for number, cells in table.rows():
        task = cell_text(cells[index])
        tasks[task if task else number].append((number, cells))  # a row with no id stands alone
    merged = []
    for rows in tasks.values():
        columns = zip(*(cells for _, cells in rows), strict=True)
        agreed = [_majority(list(filter(clean_label, column))) for column in columns]
        merged.append((rows[0][0], ["" if cell is None else cell for cell in agreed]))
    total = sum(map(len, tasks.values()))
    if total > len(tasks):
        table.rows = partial(iter, merged)
        table.notes.append(
            f"Merged {total:,} annotations into {counted(len(tasks), 'task')} by vote; "
            "a task with no majority has no label."
        )


def _label_studio(table: Table) -> None:
    """Add a column for each question of the project, and one that marks the cancelled tasks."""
    index = table.columns.index("annotations")
    disputes: dict[str, int] = {}  # for every question, the rows that have no majority

    def agreed(answers: list[dict[str, list[str]]], question: str) -> Any:
        return _majority([answer.get(question, []) for answer in answers])

    for _, cells in table.rows():
        answers = _answers(cells[index])
        for question in dict.fromkeys(chain.from_iterable(answers)):
            disputes.setdefault(question, 0)
            if agreed(answers, question) is None:
                disputes[question] += 1

    def derived(cells: list[Any]) -> list[Any]:
        answers = _answers(cells[index])
        status = "cancelled" if _dicts(cells[index]) and not answers else None
        return [*(agreed(answers, question) for question in disputes), status]

    data = {name for name in table.columns if name.startswith("data.")}
    names = [f"annotations.{name}" if name in table.columns else name for name in disputes]
    table.derive([*names, "annotations.status"], derived)
    table.text_among = {"data.text"} if "data.text" in data else data
    table.label_among = names
    if not names:  # nothing was annotated, but the imported data may have had labels
        table.label_among = [
            name for name in data if name_key(name.removeprefix("data.")) in LABEL_NAMES
        ]
    table.verdict = len(table.columns) - 1
    table.notes += [
        f"No answer to {listing([question])} has a majority on {counted(rows, 'row')}, which "
        "gives no label."
        for question, rows in disputes.items()
        if rows
    ]


def _answers(annotations: object) -> list[dict[str, list[str]]]:
    """Return the choices under each question, for each annotation that counts."""
    kept = [annotation for annotation in _dicts(annotations) if not annotation.get("was_cancelled")]
    ground_truth = [annotation for annotation in kept if annotation.get("ground_truth")]
    if ground_truth:
        kept = ground_truth
    return [_choices_by_question(annotation) for annotation in kept]


def _choices_by_question(annotation: dict[str, Any]) -> dict[str, list[str]]:
    answers = {}
    for result in _dicts(annotation.get("result")):
        value = result.get("value")
        choices = label_studio_choices(value) if isinstance(value, dict) else None
        if choices is not None:
            question = cell_text(result.get("from_name"))
            answers[question if question else "label"] = list(map(cell_text, choices))
    return answers


def _majority(cells: list[Any]) -> Any:
    """Return the cell that more than half agree on, in any order of its labels; or else None."""
    votes = []
    for cell in cells:
        labels = listed(parse_cell(cell))
        votes.append(frozenset(map(clean_label, labels if labels else [cell])))
    counts = Counter(votes)
    for cell, vote in zip(cells, votes, strict=True):
        if 2 * counts[vote] > len(votes):
            return cell
    return None


def _dicts(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
