"""Each notebook runs offline at a small size, and finds what notebook_checks.py expects."""

import os
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

ROOT = Path(__file__).parents[1]
FIGURE = re.compile(r"\d+\.\d+")
each_notebook = pytest.mark.parametrize(
    "path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem
)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """The notebooks share it, so that TensorFlow is imported once."""
    folder = tmp_path_factory.mktemp("clone")
    shutil.copytree(ROOT / "data", folder / "data")
    (folder / "notebooks").mkdir()
    environment = os.environ | {
        "CREPE_KIM_DATA": str(folder / "empty"),
        "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests"), os.environ["PYTHONPATH"]]),
    }
    manager = AsyncKernelManager()
    run_sync(manager.start_kernel)(cwd=folder / "notebooks", env=environment)
    yield manager
    run_sync(manager.shutdown_kernel)(now=True)


@each_notebook
def test_it_runs_and_finds_what_it_should(path, kernel):
    notebook, name = nbformat.read(path, 4), path.stem.replace("-", "_")
    committed = pictures(notebook)
    (parameters,) = (c for c in notebook.cells if "parameters" in c.metadata.get("tags", []))
    parameters.source = f"globals().update(notebook_checks.{name}_parameters())"
    notebook.cells.insert(0, new_code_cell("%reset -f\nimport notebook_checks"))
    variables = "{name: value for name, value in globals().items() if name[0] != '_'}"
    notebook.cells.append(new_code_cell(f"notebook_checks.check_{name}(**{variables})"))

    client = NotebookClient(notebook, kernel, timeout=600)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()
    assert pictures(notebook) == committed > 0


@each_notebook
def test_it_was_committed_after_one_clean_run(path):
    notebook = nbformat.read(path, 4)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    kinds = {output.get("name", output.output_type) for output in outputs(notebook)}
    assert not kinds & {"error", "stderr"}


@each_notebook
def test_a_score_in_its_prose_is_in_its_outputs(path):
    """Scores are set in bold, which tells them from the paper's constants."""
    notebook = nbformat.read(path, 4)
    prose = " ".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    quoted = set(FIGURE.findall(" ".join(re.findall(r"\*\*(.+?)\*\*", prose, re.DOTALL))))
    shown = (o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs(notebook))
    assert quoted
    assert quoted - set(FIGURE.findall(" ".join(shown))) == set()
