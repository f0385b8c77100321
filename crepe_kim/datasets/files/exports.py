"""Exports of Label Studio, Prodigy and spaCy: where their labels are, and which rows count."""

from collections import Counter
from itertools import islice
from typing import Any

from crepe_kim.datasets.files.cells import cell_text, counted, listing
from crepe_kim.datasets.files.table import SAMPLE_ROWS, SURE_LABEL_NAMES, Table, name_key

# What Label Studio adds to each row of its flat exports, CSV and JSON-MIN.
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}


def recognise_export(table: Table) -> None:
    """Narrow the columns that may hold the text and the label, if a known tool wrote the table."""
    names = set(table.columns)
    if {"data", "annotations"} <= names and _is_label_studio(table):
        _label_studio(table)
    elif {"annotator", "annotation_id"} <= names:
        table.text_among = table.label_among = names - _BOOKKEEPING
    elif "answer" in names and names & {"accept", "label"} and _is_prodigy(table):
        table.verdict = table.columns.index("answer")
        table.label_among = {"accept" if "accept" in names else "label"}
    elif "cats" in names and not names & SURE_LABEL_NAMES and _is_spacy(table):
        table.label_among = {"cats"}


def _sample(table: Table, column: str) -> list[Any]:
    index = table.columns.index(column)
    return [cells[index] for _, cells in islice(table.rows(), SAMPLE_ROWS)]


def _is_spacy(table: Table) -> bool:
    return any(cell_text(cell).startswith("{") for cell in _sample(table, "cats"))


def _is_prodigy(table: Table) -> bool:
    answers = [name_key(cell_text(cell)) for cell in _sample(table, "answer") if cell]
    return 2 * sum(answer in ("accept", "reject", "ignore") for answer in answers) > len(answers)


def _is_label_studio(table: Table) -> bool:
    return any(
        "result" in found for cell in _sample(table, "annotations") for found in _dicts(cell)
    )


def _label_studio(table: Table) -> None:
    """A column for each question of the project, and one that marks the cancelled tasks."""
    index = table.columns.index("annotations")
    disputes: Counter[str] = Counter()
    for _, cells in table.rows():
        answers = _answers(cells[index])
        for question in dict.fromkeys(question for answer in answers for question in answer):
            disputes[question] += _agreed(answers, question) is None

    def derived(cells: list[Any]) -> list[Any]:
        answers = _answers(cells[index])
        status = "cancelled" if _dicts(cells[index]) and not answers else None
        return [*(_agreed(answers, question) for question in disputes), status]

    data = {name for name in table.columns if name.startswith("data.")}
    names = [f"annotations.{name}" if name in table.columns else name for name in disputes]
    table.derive([*names, "annotations.status"], derived)
    table.text_among = {"data.text"} if "data.text" in data else data
    table.label_among, table.verdict = set(names) or data, len(table.columns) - 1
    table.notes += [
        f"No answer to {listing([question])} has a majority on {counted(rows, 'row')}, which "
        "gives no label."
        for question, rows in disputes.items()
        if rows
    ]


def _answers(annotations: object) -> list[dict[str, list[str]]]:
    """For each annotation that counts, the choices under each question."""
    kept = [found for found in _dicts(annotations) if not found.get("was_cancelled")]
    return [
        {
            cell_text(result.get("from_name")) or "label": list(map(cell_text, choices))
            for result in _dicts(found.get("result"))
            if isinstance(value := result.get("value"), dict)
            and isinstance(choices := value.get("choices"), list)
        }
        for found in [found for found in kept if found.get("ground_truth")] or kept
    ]


def _agreed(answers: list[dict[str, list[str]]], question: str) -> list[str] | None:
    votes = [answer.get(question, []) for answer in answers]
    for choices in votes:
        if 2 * sum(set(other) == set(choices) for other in votes) > len(votes):
            return choices
    return None


def _dicts(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
