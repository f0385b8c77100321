"""Each notebook runs offline and at a small size, once its `parameters` cell is replaced."""

import os
import shutil
from pathlib import Path

import nbformat
import pytest
import tiny
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
TINY_KIM = "classifier = ck.KimClassifier(epochs=2, filters=4, embedding_dim=8, filter_widths=(1,))"
SMALL = {
    "kim": 'options = {"train_file": "mr", "epochs": 2, "filters": 4}',
    "crepe": 'texts, labels, epochs, filters = ["cat", "red"] * 20, ["a", "b"] * 20, 1, 4',
    "your-data": f'file, out = "../data/example.csv", "runs"\n{TINY_KIM}',
    "search": f'file, max_trials = "../data/example.csv", 2\n{TINY_KIM}',
}
each_notebook = pytest.mark.parametrize(
    "path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem
)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def pictures(notebook):
    outputs = (output for cell in code_cells(notebook) for output in cell.outputs)
    return sum("image/png" in output.get("data", {}) for output in outputs)


@each_notebook
def test_it_runs_and_draws_what_was_committed(path, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    (tmp_path / "notebooks/mr").mkdir(parents=True)
    for side in ("pos", "neg"):
        (tmp_path / f"notebooks/mr/rt-polarity.{side}").write_text("\n".join(tiny.rows(20)[0]))
    notebook = nbformat.read(path, 4)
    committed = pictures(notebook)
    (parameters,) = (c for c in notebook.cells if "parameters" in c.metadata.get("tags", []))
    parameters.source = SMALL[path.stem]

    NotebookClient(notebook, timeout=600).execute(
        cwd=tmp_path / "notebooks", env=os.environ | {"CREPE_KIM_DATA": str(tmp_path / "empty")}
    )
    assert pictures(notebook) == committed > 0


@each_notebook
def test_it_was_committed_after_one_clean_run(path):
    cells = code_cells(nbformat.read(path, 4))
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell.outputs]
    assert [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"] == []
