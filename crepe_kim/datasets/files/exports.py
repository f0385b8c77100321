"""Find the texts, the labels and the rejected rows in chats and in annotation tools' exports."""

from collections import Counter, defaultdict
from functools import partial
from typing import Any

from crepe_kim.datasets.files.cells import cell_text, counted, listing
from crepe_kim.datasets.files.labels import clean_label, label_studio_choices, listed, parse_cell
from crepe_kim.datasets.files.table import LABEL_NAMES, SURE_LABEL_NAMES, Table, name_key

# What Label Studio adds to each row of its flat exports, CSV and JSON-MIN.
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_BOOKKEEPING |= {"agreement"}
_SPEAKERS = {"user": "user", "human": "user", "assistant": "assistant", "gpt": "assistant"}


def recognise_export(table: Table, labelled: bool) -> None:
    """Narrow the columns that may hold the text and the label, if a known tool wrote the table."""
    names = set(table.columns)
    keys = {name_key(name).replace(" ", "_"): name for name in table.columns}
    chat = "messages" if "messages" in names else "conversations"
    if "data" in names and _has_key(table, "annotations", "result"):
        _label_studio(table)
    elif {"annotator", "annotation_id"} <= set(keys):
        table.text_among = table.label_among = names - set(map(keys.get, _BOOKKEEPING))
        if labelled and "id" in keys:
            _merge_annotations(table, table.columns.index(keys["id"]))
    elif "answer" in names and names & {"accept", "label"} and _is_prodigy(table):
        table.verdict = table.columns.index("answer")
        table.label_among = names & {"accept", "label"}
        if len(table.label_among) == 2:  # a choice among labels on some rows, a yes or no on others
            accept, label = map(table.columns.index, ["accept", "label"])
            table.derive(
                ["accept or label"],
                lambda row: [row[label if row[accept] in (None, "") else accept]],
            )
            table.label_among = table.columns[-1:]
    elif "cats" in names and not names & SURE_LABEL_NAMES:
        if any(cell_text(cell).startswith("{") for cell in table.sample("cats")):  # spaCy's
            table.label_among = {"cats"}
    elif "text" not in names and any(_has_key(table, chat, key) for key in ("role", "from")):
        index, turns = table.columns.index(chat), [f"{chat}.user", f"{chat}.assistant"]
        table.derive(turns, lambda cells: _question_and_answer(cells[index]))
        table.text_among, table.label_among = turns[:1], None if names & LABEL_NAMES else turns[1:]
    table.has_unread_rows = {"id", "label", "Comments"} <= names  # doccano's


def _has_key(table: Table, column: str, key: str) -> bool:
    cells = table.sample(column) if column in table.columns else []
    return any(key in item for cell in cells for item in _dicts(cell))


def _is_prodigy(table: Table) -> bool:
    answers = [name_key(cell_text(cell)) for cell in table.sample("answer") if cell]
    return 2 * sum(answer in ("accept", "reject", "ignore") for answer in answers) > len(answers)


def _question_and_answer(chat: object) -> list[Any]:
    """Return all that the user says, and the assistant's reply to the last of it."""
    said, reply = [], None
    for turn in _dicts(chat):
        content = turn.get("content", turn.get("value"))
        if parts := _dicts(content):
            content = " ".join(cell_text(part["text"]) for part in parts if "text" in part)
        speaker = _SPEAKERS.get(cell_text(turn.get("role") or turn.get("from")).lower())
        if speaker == "user":
            said.append(cell_text(content))
        if speaker:
            reply = content if speaker == "assistant" else None
    return [" ".join(said), reply]


def _merge_annotations(table: Table, index: int) -> None:
    """Make one row of a task's rows, each of which is one annotator's, by a vote on every cell."""
    tasks = defaultdict(list)
    for number, cells in table.rows():
        tasks[cell_text(cells[index]) or number].append((number, cells))
    merged = []
    for rows in tasks.values():
        columns = zip(*(cells for _, cells in rows), strict=True)
        agreed = [_majority(list(filter(clean_label, column))) for column in columns]
        merged.append((rows[0][0], ["" if cell is None else cell for cell in agreed]))
    if (total := sum(map(len, tasks.values()))) > len(tasks):
        table.rows = partial(iter, merged)
        table.notes.append(
            f"Merged {total:,} annotations into {counted(len(tasks), 'task')} by vote; "
            "a task with no majority has no label."
        )


def _label_studio(table: Table) -> None:
    """Add a column for each question of the project, and one that marks the cancelled tasks."""
    index = table.columns.index("annotations")
    disputes: Counter[str] = Counter()

    def agreed(answers: list[dict[str, list[str]]], question: str) -> Any:
        return _majority([answer.get(question, []) for answer in answers])

    for _, cells in table.rows():
        answers = _answers(cells[index])
        for question in dict.fromkeys(question for answer in answers for question in answer):
            disputes[question] += agreed(answers, question) is None

    def derived(cells: list[Any]) -> list[Any]:
        answers = _answers(cells[index])
        status = "cancelled" if _dicts(cells[index]) and not answers else None
        return [*(agreed(answers, question) for question in disputes), status]

    data = {name for name in table.columns if name.startswith("data.")}
    names = [f"annotations.{name}" if name in table.columns else name for name in disputes]
    table.derive([*names, "annotations.status"], derived)
    table.text_among = {"data.text"} if "data.text" in data else data
    table.label_among = names or [
        n for n in data if name_key(n.removeprefix("data.")) in LABEL_NAMES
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
    return [
        {
            cell_text(result.get("from_name")) or "label": list(map(cell_text, choices))
            for result in _dicts(annotation.get("result"))
            if isinstance(value := result.get("value"), dict)
            and (choices := label_studio_choices(value)) is not None
        }
        for annotation in [annotation for annotation in kept if annotation.get("ground_truth")]
        or kept
    ]


def _majority(cells: list[Any]) -> Any:
    """Return the cell that more than half agree on, in any order of its labels; or else None."""
    votes = [frozenset(map(clean_label, listed(parse_cell(cell)) or [cell])) for cell in cells]
    counts = Counter(votes)
    winners = (
        cell for cell, vote in zip(cells, votes, strict=True) if 2 * counts[vote] > len(votes)
    )
    return next(winners, None)


def _dicts(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
