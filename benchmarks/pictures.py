"""Make the README's pictures: Kim's table, the report, and the npm package's page.

    python benchmarks/pictures.py

The last two are of a model of data/example.csv. They need Chromium, and `npm ci`.
"""

import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure
from tables import ROOT, kim_cells

from crepe_kim.experiments.protocols import DATASETS, PUBLISHED

DOCS = ROOT / "docs"
COLOURS = ("#777777", "#2563a8", "#d9662b", "#2e8b57")  # one for each variant


def draw_kims_table():
    """Draw how far each recorded cell lies from the paper's, in a column for each data set."""
    cells = {(cell.dataset, cell.variant): cell for cell in kim_cells(scaled=True)}
    datasets = list(DATASETS["kim"])

    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.subplots()
    for place, (variant, colour) in enumerate(zip(PUBLISHED["kim"], COLOURS, strict=True)):
        row = [cells[dataset, variant] for dataset in datasets]
        gaps = [cell.accuracy - cell.published for cell in row]
        columns = [column + 0.2 * (place - 1.5) for column in range(len(datasets))]
        axes.bar(columns, gaps, width=0.18, color=colour, label=variant)

    axes.axhline(0, color="black", linewidth=1)
    axes.set_xticks(range(len(datasets)), [dataset.upper() for dataset in datasets])
    axes.set_ylabel("Our accuracy less Kim's, in points")
    axes.set_title("Kim's 28 results, replicated with scaled GloVe in place of word2vec")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.set_axisbelow(True)
    figure.legend(frameon=False, ncols=len(COLOURS), loc="outside lower center")
    figure.savefig(DOCS / "kim.png", dpi=100)


def crepe_kim(*arguments):
    subprocess.run([sys.executable, "-m", "crepe_kim", *arguments], check=True, cwd=ROOT)


def take_screenshots(folder):
    """Train and export a model in the `folder`, and photograph its report and its page."""
    model = folder / "support"
    crepe_kim("train", "data/example.csv", "--out", model, "--test-fraction", "0.2")
    crepe_kim("export", model, folder / "dist", "--format", "npm", "--name", "support")
    with tarfile.open(next(folder.glob("dist/*.tgz"))) as archive:
        archive.extractall(folder, filter="data")

    script = Path(__file__).with_name("screenshots.js")
    subprocess.run(["node", script, model / "report.html", folder / "package", DOCS], check=True)


if __name__ == "__main__":
    draw_kims_table()
    with TemporaryDirectory() as temporary:
        take_screenshots(Path(temporary))
