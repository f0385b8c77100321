"""The table of `replicate`'s records, beside the papers' figures."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable

from crepe_kim.errors import InputError
from crepe_kim.experiments.results import CellResult
from crepe_kim.experiments.tables import (
    ALONE,
    DIFFERENCE_COLUMNS,
    ONE_SEED,
    Table,
    difference_cells,
)
from crepe_kim.training.settings.identity import key_of

SPREAD = "± is the standard deviation between folds, or between seeds on a test set."


def with_spread(cell: CellResult) -> str:
    """Return a `cell`'s accuracy, with its standard deviation if it has one."""
    if cell.spread is None:
        return f"{cell.accuracy:.1f}"
    return f"{cell.accuracy:.1f} ± {cell.spread:.1f}"


def results_table(cells: Iterable[CellResult], against: str | CellResult | None = None) -> Table:
    """Set cells' accuracies beside the papers'.

    Args:
        cells: From `replicate` or `read_results`.
        against: The row that the others of its data set are tested against: one of the cells, or
            a variant, which stands for each data set's row of that name. Where a network of your
            own has that name too, it stands for the stock one.

    Returns:
        A table with a row for each cell, whose `render` gives Markdown or LaTeX. Its caption says
        what departs from the paper, with a number for each set of conditions if there are several.
    """
    cells = list(cells)
    conditions = _conditions_shown(cells)
    marks, notes = _footnotes(conditions)
    if any(cell.spread is not None for cell in cells):
        notes.insert(0, SPREAD)
    shows_alone = any("accuracy_alone" in cell.folds[0] for cell in cells)

    header = ["Data set", "Variant", "Ours"]
    if shows_alone:
        header.append("Alone")
        notes.append(ALONE)
    references = _references(cells, against)
    if references:
        header += DIFFERENCE_COLUMNS
    header += ["Paper", "Gap", "Folds", "Seeds"]

    rows = []
    seeds_tested = []
    for cell, condition in zip(cells, conditions, strict=True):
        name = cell.variant + marks.get(condition, "")
        row: list[object] = [cell.dataset, name, with_spread(cell)]
        if shows_alone:
            row.append(_accuracy_alone(cell))
        reference = references.get(_data_of(cell))
        if reference is not None and reference is not cell and _can_be_paired(cell, reference):
            row += difference_cells(*cell.difference(reference))
            seeds_tested.append(min(cell.seeds, reference.seeds))
        elif references:
            row += ["-"] * len(DIFFERENCE_COLUMNS)
        if cell.published is None:
            row += ["-", "-"]
        else:
            row += [str(cell.published), f"{cell.accuracy - cell.published:+.1f}"]
        row += [f"{cell.finished_folds}/{cell.total_folds}", cell.seeds]
        rows.append(row)
    if references:
        names = [
            cell.variant + marks.get(condition, "")
            for cell, condition in zip(cells, conditions, strict=True)
            if cell is references.get(_data_of(cell))
        ]
        notes.append(
            f"The difference is from {' or '.join(dict.fromkeys(names))} on the same data set, "
            "over the seeds that both have."
        )
        if len(seeds_tested) + len(references) < len(cells):
            notes.append("A row has none unless both are finished, on the same folds.")
        if shows_alone:
            notes.append("Other variants and networks are tested by their scores alone.")
    if 1 in seeds_tested:
        notes.append(ONE_SEED)
    return Table(header, rows, left=2, caption=" ".join(notes))


def _references(cells: list[CellResult], against: str | CellResult | None) -> dict[str, CellResult]:
    """Return the cell that each data set's others are tested `against`, by its `_data_of`."""
    named = defaultdict(list)
    for cell in cells:
        if against in (cell.variant, cell):
            named[_data_of(cell)].append(cell)
    references = {}
    for data, rows in named.items():
        stock = [cell for cell in rows if "network" not in cell.conditions]
        references[data], *others = stock or rows
        if any(other != references[data] for other in others):
            raise InputError(
                f"{rows[0].dataset} has several rows of {against}; give one of those cells as "
                "against, or leave the others out."
            )
    if against is not None and not references:
        variants = ", ".join(dict.fromkeys(cell.variant for cell in cells))
        raise InputError(f"against names no row; give one of the cells, or one of {variants}.")
    return references


def _data_of(cell: CellResult) -> str:
    """Return a key for a `cell`'s data set. Two files may have one name."""
    return key_of([cell.dataset, cell.conditions["data"]])


def _can_be_paired(cell: CellResult, other: CellResult) -> bool:
    """Return whether two cells of one data set have predictions for all of the same folds."""
    for one in cell, other:
        if one.finished_folds < one.total_folds or any("answers" not in run for run in one.folds):
            return False
    return cell.conditions["seed"] == other.conditions["seed"]


def _conditions_shown(cells: list[CellResult]) -> list[str]:
    """Return what the caption must say of each cell, so that no two rows look alike."""
    counts = Counter((cell.dataset, cell.variant, cell.description) for cell in cells)
    conditions = []
    for cell in cells:
        phrases = [cell.description] if cell.description else []
        # Two files or networks may have one name.
        if counts[cell.dataset, cell.variant, cell.description] > 1:
            phrases.append(f"record {cell.name}")
        conditions.append(", ".join(phrases))
    return conditions


def _footnotes(conditions: list[str]) -> tuple[dict[str, str], list[str]]:
    """Return the mark that a row gets for each of the `conditions`, and the caption's sentences."""
    distinct = [condition for condition in dict.fromkeys(conditions) if condition]
    if len(set(conditions)) == 1:
        return {}, [f"Every row: {condition}." for condition in distinct]
    marks = {}
    notes = []
    for number, condition in enumerate(distinct, 1):
        marks[condition] = f" [{number}]"
        notes.append(f"[{number}] {condition}.")
    return marks, notes


def _accuracy_alone(cell: CellResult) -> str:
    scores = [run["accuracy_alone"] for run in cell.folds if "accuracy_alone" in run]
    return f"{100 * statistics.fmean(scores):.1f}" if scores else "-"
