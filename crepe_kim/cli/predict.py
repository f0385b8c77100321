"""crepe-kim predict"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from crepe_kim.cli.models import MinConfidence, NetworkFile, open_model, reader_of
from crepe_kim.cli.options import AsJson, FileOptions, ModelFolder, Overwrite
from crepe_kim.cli.terminal import note, say_json, warn
from crepe_kim.datasets.files import open_texts, write_predictions
from crepe_kim.datasets.files.cells import cell_text
from crepe_kim.datasets.files.output import check_output
from crepe_kim.datasets.files.reader import Chunk
from crepe_kim.errors import InputError
from crepe_kim.progress import Progress
from crepe_kim.runtime.folder import read_description
from crepe_kim.runtime.predictor import Predictions
from crepe_kim.runtime.tasks import OneLabel, Task
from crepe_kim.wording import counted, valid_unicode


@dataclass(frozen=True)
class AnswerFormat:
    """How predictions are written: as cells, or as JSON."""

    task: Task
    top_k: int

    @property
    def ranks(self) -> range:
        """The ranks that get columns of their own."""
        label_is_first = isinstance(self.task, OneLabel) and not self.task.min_confidence
        if label_is_first or self.top_k == 1:
            return range(2, self.top_k + 1)
        return range(1, self.top_k + 1)

    @property
    def columns(self) -> list[str]:
        """The names of the columns that are added to the input's."""
        columns = [self.task.answer_key, "confidence"]
        for rank in self.ranks:
            columns += [f"label_{rank}", f"confidence_{rank}"]
        columns.append("no_known_token")
        if self.task.min_confidence:
            columns.append("answered")
        return columns

    def cells(self, predictions: Predictions) -> Iterator[tuple[Any, ...]]:
        """Give each text's cells, in the order of `columns`."""
        names = [str(label) for label in self.task.classes.tolist()]
        columns = [
            list(map(_as_text, _listed(predictions.labels))),
            _rounded(predictions.confidence),
        ]
        rankings = self._rankings(predictions) if self.ranks else []
        for rank in self.ranks:
            places = [ranking[rank - 1] for ranking in rankings]
            columns.append([names[place] for place in places])
            columns.append(_rounded(predictions.probabilities[range(len(places)), places]))
        columns.append((~predictions.known).tolist())
        if self.task.min_confidence:
            columns.append(predictions.answered.tolist())
        return zip(*columns, strict=True)

    def objects(self, predictions: Predictions) -> Iterator[dict[str, Any]]:
        """Give each text's JSON object."""
        classes = self.task.classes.tolist()
        names = list(map(str, classes))
        rankings = self._rankings(predictions)
        for row, answer in enumerate(_listed(predictions.labels)):
            chances = predictions.probabilities[row].tolist()
            yield {
                self.task.answer_key: answer,
                "confidence": float(predictions.confidence[row]),
                "answered": bool(predictions.answered[row]),
                "probabilities": dict(zip(names, chances, strict=True)),
                "top": [{"label": classes[n], "confidence": chances[n]} for n in rankings[row]],
                "no_known_token": not predictions.known[row],
            }

    def _rankings(self, predictions: Predictions) -> list[list[int]]:
        """Return the positions of each text's best classes, [texts, top_k]."""
        scores = predictions.scores.copy()
        scores[range(len(scores)), self.task.best(scores)] = float("inf")  # the answer comes first
        return (-scores).argsort(axis=1, kind="stable")[:, : self.top_k].tolist()


def _listed(labels: Any) -> list[Any]:
    return labels if isinstance(labels, list) else labels.tolist()


def _as_text(answer: Any) -> Any:
    if isinstance(answer, list):
        return list(map(str, answer))
    return None if answer is None else str(answer)


def _rounded(chances: Any) -> list[float]:
    return [round(chance, 6) for chance in chances.tolist()]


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
    min_confidence: MinConfidence = None,
    network: NetworkFile = None,
    overwrite: Overwrite = False,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Label texts: one output row for every input row."""
    if file is not None and " " in file and not os.path.lexists(file):
        raise InputError(
            f"There is no file {file!r}; to label this text itself, write --input before it."
        )
    if (file is None) == (not inputs):
        raise InputError("Give either a FILE (- for standard input) or --input TEXT.")
    if out is not None:
        check_output(out, overwrite=overwrite)
    rows = unanswered = unknown = 0

    saved = read_description(folder)
    with ExitStack() as stack:
        texts = [valid_unicode(text) for text in inputs or []]
        chunks: Iterable[Chunk] = [Chunk(texts, rows=[[text] for text in texts])]
        reader = None
        columns = ["text"]
        if file is not None:
            trained_on = saved.record.columns
            options = file_options.for_reader()
            reader = stack.enter_context(open_texts(file, options, trained_on=trained_on))
            chunks = reader.chunks()
            columns = reader.reading.columns
            note(reader.reading.describe())
        model = open_model(saved, network, file).with_min_confidence(min_confidence)
        answers = AnswerFormat(model.task, min(top_k, len(model.classes_)))

        write: Callable[..., None] | None = None
        if out is not None or not as_json:
            target = sys.stdout if out is None else out
            schema = None if reader is None else reader.schema
            write = stack.enter_context(
                write_predictions(
                    target, columns, answers.columns, overwrite=overwrite, schema=schema
                )
            )
        # A progress bar would tangle with answers on the same terminal.
        fills_terminal = sys.stdout.isatty() and (as_json or out is None)
        progress = stack.enter_context(Progress(not fills_terminal))
        progress.begin("Predicting")
        for chunk in chunks:
            predictions = model.score_texts(chunk.texts)
            if write is not None:
                write(chunk.rows, answers.cells(predictions))
            if as_json:
                for cells, answer in zip(chunk.rows, answers.objects(predictions), strict=True):
                    given = dict(zip(columns, map(cell_text, cells), strict=True))
                    say_json(answer | {"input": given})
            rows += len(chunk.texts)
            unanswered += int((~predictions.answered).sum())
            unknown += int((~predictions.known).sum())
            progress.advance(len(chunk.texts))

    if reader is not None:
        warn(*reader.reading.warnings)
    if unknown:
        how_many = counted(unknown, "text")
        warn(f"{reader_of(model)} knows no token in {how_many}; see no_known_token.")
    if unanswered:
        limit = "the model's threshold" if min_confidence is None else "--min-confidence"
        note(f"Gave no label to {unanswered:,} of {counted(rows, 'row')}, under {limit}.")
    if out is not None:
        note(f"Wrote {counted(rows, 'row')} to {out}.")
