"""crepe-kim predict"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import crepe_kim
from crepe_kim.cli.file_options import FileOptions
from crepe_kim.cli.options import AsJson, ModelFolder, Overwrite
from crepe_kim.cli.terminal import counting_rows, note, say_json, warn
from crepe_kim.datasets.files import check_output, open_texts, write_predictions
from crepe_kim.datasets.files.cells import cell_text, counted, valid_unicode
from crepe_kim.datasets.files.reader import Chunk
from crepe_kim.errors import InputError
from crepe_kim.runtime.manifest import read_manifest

if TYPE_CHECKING:
    from crepe_kim.classifiers.base import TextClassifier


@dataclass(frozen=True)
class Answer:
    label: Any  # None where the model abstains
    top: list[tuple[Any, float]]  # labels and their probabilities, likeliest first
    probabilities: list[float]
    no_known_token: bool

    @staticmethod
    def columns(top_k: int) -> list[str]:
        ranks = range(2, top_k + 1)
        others = [f"{name}_{rank}" for rank in ranks for name in ("label", "confidence")]
        return ["label", "confidence", *others, "no_known_token"]

    def cells(self) -> list[Any]:
        cells = [cell for label, chance in self.top for cell in (str(label), round(chance, 6))]
        return [None if self.label is None else cells[0], *cells[1:], self.no_known_token]

    def to_dict(self, names: list[str]) -> dict[str, Any]:
        return {
            "label": self.label,
            "confidence": self.top[0][1],
            "probabilities": dict(zip(names, self.probabilities, strict=True)),
            "top": [{"label": label, "confidence": chance} for label, chance in self.top],
            "no_known_token": self.no_known_token,
        }


def predict(
    folder: ModelFolder,
    file: Annotated[
        str | None, Argument(metavar="[FILE]", help="Texts to label; - is standard input.")
    ] = None,
    *,
    inputs: Annotated[
        list[str] | None, Option("--input", metavar="TEXT", help="A text to label. Repeatable.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .csv, .tsv, .jsonl, .xlsx or .parquet file.")
    ] = None,
    top_k: Annotated[int, Option(min=1, metavar="N", help="Give the N likeliest labels.")] = 1,
    min_confidence: Annotated[
        float, Option(metavar="P", help="Give no label below this probability.")
    ] = 0.0,
    overwrite: Overwrite = False,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Label texts: one output row for every input row."""
    if (file is None) == (not inputs):
        raise InputError("Give either a FILE (- for standard input) or --input TEXT.")
    if not 0 <= min_confidence <= 1:
        raise InputError(f"--min-confidence cannot be {min_confidence}; give 0 to 1, such as 0.8.")
    manifest = read_manifest(folder)
    if out is not None:
        check_output(out, overwrite=overwrite)
    names = [str(label) for label in manifest["labels"]]
    top_k = min(top_k, len(names))
    rows = abstained = unknown = 0

    with ExitStack() as stack:
        texts = [valid_unicode(text) for text in inputs or []]
        chunks: Iterable[Chunk] = [Chunk(texts, rows=[[text] for text in texts])]
        reader, columns = None, ["text"]
        if file is not None:
            options = file_options.for_reader()
            reader = stack.enter_context(open_texts(file, options, trained_on=manifest["columns"]))
            chunks, columns = reader.chunks(), reader.reading.columns
            note(reader.reading.describe())
        classifier = crepe_kim.load(folder)

        write: Callable[..., None] | None = None
        if out is not None or not as_json:
            added, schema = Answer.columns(top_k), reader and reader.schema
            write = stack.enter_context(
                write_predictions(
                    out or sys.stdout, columns, added, overwrite=overwrite, schema=schema
                )
            )
        fills_terminal = sys.stdout.isatty() and (as_json or out is None)
        advance = stack.enter_context(counting_rows("Predicting", hidden=fills_terminal))
        for chunk in chunks:
            answers = list(_answers(classifier, chunk.texts, top_k, min_confidence))
            if write is not None:
                write(chunk.rows, [answer.cells() for answer in answers])
            if as_json:
                for cells, answer in zip(chunk.rows, answers, strict=True):
                    given = dict(zip(columns, map(cell_text, cells), strict=True))
                    say_json(answer.to_dict(names) | {"input": given})
            rows += len(answers)
            abstained += sum(answer.label is None for answer in answers)
            unknown += sum(answer.no_known_token for answer in answers)
            advance(len(answers))

    if reader is not None:
        warn(*reader.reading.warnings)
    if unknown:
        warn(f"The CNN knows no token in {counted(unknown, 'text')}; see no_known_token.")
    if abstained:
        note(f"Gave no label to {abstained:,} of {counted(rows, 'row')}, under --min-confidence.")
    if out is not None:
        note(f"Wrote {counted(rows, 'row')} to {out}.")


def _answers(
    classifier: "TextClassifier", texts: list[str], top_k: int, min_confidence: float
) -> Iterator[Answer]:
    scores = classifier.score_texts(texts)
    classes = classifier.classes_.tolist()
    rankings = (-scores.probabilities).argsort(axis=1, kind="stable")[:, :top_k].tolist()
    for row, ranking, known in zip(scores.probabilities, rankings, scores.known, strict=True):
        probabilities = row.tolist()
        top = [(classes[position], probabilities[position]) for position in ranking]
        label, confidence = top[0]
        yield Answer(label if confidence >= min_confidence else None, top, probabilities, not known)
