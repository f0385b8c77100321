"""crepe-kim suggest"""

from dataclasses import asdict
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from crepe_kim.cli.models import NetworkFile, open_model
from crepe_kim.cli.options import AsJson, FileOptions, Overwrite
from crepe_kim.cli.terminal import note, percent, say, say_json, say_table, warn
from crepe_kim.datasets.files import ReadOptions, open_texts, read_labelled, read_texts, suggested
from crepe_kim.datasets.files.cells import cell_text
from crepe_kim.datasets.files.formats import open_table
from crepe_kim.datasets.files.options import TrainedOn
from crepe_kim.datasets.files.output import check_output, write_predictions
from crepe_kim.datasets.files.reader import Example, Reader
from crepe_kim.datasets.files.table import name_key
from crepe_kim.runtime.folder import read_description
from crepe_kim.wording import counted, printable

if TYPE_CHECKING:
    from crepe_kim.experiments.labelling.suggestions import Suggestions
    from crepe_kim.reports.drift import Drift

CLUSTERS_LISTED = 5


def suggest(
    file: Annotated[str, Argument(metavar="PILE", help="Texts with no labels.")],
    *,
    count: Annotated[int, Option(min=1, metavar="N", help="How many rows to choose.")],
    out: Annotated[Path, Option(metavar="FILE", help="An .xlsx, .csv, .tsv or .jsonl file.")],
    folder: Annotated[
        Path | None,
        Option("--model", metavar="DIR", help="Choose among its doubts, and check its confidence."),
    ] = None,
    labelled_files: Annotated[
        list[Path] | None,
        Option("--labelled", metavar="FILE", help="Rows that have a label already. Repeatable."),
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="NAME", help="A sentence encoder that finds better clusters.")
    ] = None,
    random: Annotated[bool, Option("--random", help="Draw the rows for a fair test.")] = False,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Of the choice.")] = 0,
    network: NetworkFile = None,
    overwrite: Overwrite = False,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Choose the rows to label next.

    \b
    Example:
      crepe-kim suggest pile.csv --count 200 --out round1.xlsx
    """
    check_output(out, overwrite=overwrite)
    options = file_options.for_reader()
    saved = None if folder is None else read_description(folder)
    trained_on = None if saved is None else saved.record.columns
    with open_texts(file, options, trained_on=trained_on) as reader:
        note(reader.reading.describe())
        pile = list(reader.examples())
    warn(*reader.reading.warnings)
    labelled, held_out = _read_labelled(labelled_files or [], options, trained_on)
    labelled += _labelled_in_pile(pile, reader.reading.columns)
    if saved is not None and saved.record.rows.get("unlabelled") and not labelled and not random:
        warn(
            "The model also learned from unlabelled texts, so it cannot tell which rows have a "
            "label; to leave those out, name their files with --labelled."
        )

    from crepe_kim.experiments.labelling import suggestions  # scikit-learn is slow to import

    chosen = suggestions.suggest(
        [example.text for example in pile],
        count,
        None if saved is None else open_model(saved, network, file),
        labelled,
        teacher,
        held_out=held_out,
        random=random,
        random_state=seed,
        verbose=1,
    )
    _write(out, reader, pile, chosen, overwrite=overwrite)
    if as_json:
        say_json(asdict(chosen))
    else:
        _say_clusters(chosen)
        if chosen.drift is not None:
            _say_drift(chosen.drift)
    note(f"Wrote {counted(len(chosen.rows), 'row')} to {out}. Type the labels under 'label'.")
    if options.text:
        note("Give train the same --text.")


def _read_labelled(
    paths: list[Path], options: ReadOptions, trained_on: TrainedOn
) -> tuple[list[str], list[str]]:
    """Return the labelled texts that are for training, and all those that --random drew."""
    labelled: list[str] = []
    held_out: list[str] = []
    for path in paths:
        with open_table(path, options, trained_on, labelled=True) as table:
            is_drawn = suggested.has_column(table.columns, suggested.DRAWN)
        if is_drawn:  # its labels may not have been typed yet
            held_out += read_texts(path, options, trained_on)
        else:
            data = read_labelled(path, options, trained_on=trained_on)
            note(data.reading.describe())
            labelled += data.texts
    return labelled, held_out


def _labelled_in_pile(pile: list[Example], columns: list[str]) -> list[str]:
    """Return the texts that have a label, if the pile's own column of them is partly filled."""
    if not suggested.has_column(columns, suggested.LABEL):
        return []
    index = list(map(name_key, columns)).index(suggested.LABEL)
    pile = [example for example in pile if example.text.strip()]
    has_label = [bool(cell_text(example.cells[index]).strip()) for example in pile]
    if all(has_label) or not any(has_label):
        return []
    note(f"Left out {counted(sum(has_label), 'row')} of the pile with a label already.")
    return [example.text for example in compress(pile, has_label)]


def _write(
    out: Path, reader: Reader, pile: list[Example], chosen: "Suggestions", *, overwrite: bool
) -> None:
    """Write the chosen rows of the `pile`, with an empty label and what is known of each."""
    added: dict[str, list[Any]] = {}
    if not set(reader.reading.text_columns) <= set(reader.reading.columns):
        added["text"] = chosen.texts  # it is nested in a cell, where nobody could read it
    added[suggested.LABEL] = [None] * len(chosen.rows)
    if chosen.guesses is not None:
        added[suggested.GUESS] = chosen.guesses
    if chosen.stands_for is None:
        added[suggested.DRAWN] = ["yes"] * len(chosen.rows)
    else:
        added[suggested.STANDS_FOR] = chosen.stands_for

    columns = suggested.renamed(reader.reading.columns, list(added))
    with write_predictions(
        out, columns, list(added), overwrite=overwrite, schema=reader.schema, for_spreadsheet=True
    ) as write:
        write([pile[row].cells for row in chosen.rows], zip(*added.values(), strict=True))


def _say_clusters(chosen: "Suggestions") -> None:
    if chosen.stands_for is None:
        return
    largest = list(zip(chosen.texts, chosen.stands_for, strict=True))[:CLUSTERS_LISTED]
    heading = "The largest clusters" if chosen.drift is None else "The largest clusters of doubts"
    say_table([heading, "Texts"], [(printable(text, 70), f"{size:,}") for text, size in largest])


def _say_drift(drift: "Drift") -> None:
    certainties = {"Validation rows": drift.validation, "New texts": drift.pile}
    rows = [
        (name, percent(own.answered), percent(own.confidence))
        for name, own in certainties.items()
        if own is not None
    ]
    if rows:
        say_table(["", "Answered", "Mean confidence"], rows)
    say()
    say(drift.summary)
