import json
import re
import subprocess
import sys
import zipfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import tiny
from packaging.version import Version
from typer.testing import CliRunner

from crepe_kim import DataWarning, InputError
from crepe_kim.cli import make_app
from crepe_kim.formats import wheel as wheels
from crepe_kim.formats.shrinking import Plan, shrink
from crepe_kim.runtime.arrays import expand
from crepe_kim.runtime.folder import read_description

TEXTS = ["my cat", "a RED one", "", "word5999"]


def export_wheel(folder, out, min_confidence=0, **options):
    model = read_description(folder)
    model = replace(model, task=model.task.with_min_confidence(min_confidence))
    return wheels.export_wheel(model, out, **options)


@pytest.mark.skipif(not find_spec("pip"), reason="needs pip")
def test_pip_installs_wheels_that_need_only_numpy_and_regex(saved, tmp_path):
    whole = export_wheel(saved.folder, tmp_path, name="Tickets", min_confidence=0.01)
    small = export_wheel(saved.folder, tmp_path, name="small", max_size=0.25)
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([*pip, "--target", site, whole.path], check=True)
    for name in "numpy", "regex":
        package = Path(find_spec(name).origin).parent
        for found in filter(Path.exists, [package, package.with_suffix(".libs")]):
            (site / found.name).symlink_to(found)

    program = f"""
import json, sys
sys.path += [{str(site)!r}, {str(small.path)!r}]  # an archive too, as Spark adds one
import Tickets, small
model, texts = Tickets.load(), {TEXTS!r}
answers = model.predict(texts), model.predict_proba(texts), small.load().predict_proba(texts)
print(json.dumps([model.explain("my cat").label, *(found.tolist() for found in answers)]))
"""
    printed = subprocess.check_output([sys.executable, "-I", "-S", "-c", program], cwd=site.anchor)
    explained, labels, probabilities, shrunken = json.loads(printed)
    assert (explained, labels[:3]) == ("animal", ["animal", "colour", None])
    np.testing.assert_allclose(probabilities, saved.classifier.predict_proba(TEXTS), atol=1e-5)
    np.testing.assert_allclose(shrunken, small.model.shipped.predict_proba(TEXTS), atol=1e-6)
    with zipfile.ZipFile(whole.path) as archive:
        (about,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
        assert re.findall(rb"Requires-Dist: (\w+)", archive.read(about)) == [b"numpy", b"regex"]


def test_the_least_size_that_is_named_can_be_met(saved, tmp_path):
    with pytest.raises(InputError, match="the least") as refusal:
        export_wheel(saved.folder, tmp_path, name="tickets", max_size=0.01)
    assert not any(tmp_path.iterdir())
    least = float(re.search(r"([\d.]+) MB", str(refusal.value))[1])
    wheel = export_wheel(saved.folder, tmp_path, name="tickets", max_size=least)
    assert wheel.path.stat().st_size <= wheel.size <= least * 1e6
    assert wheel.model.kept["words"][0] < wheel.model.kept["words"][1]
    assert "keeps all 9 words." in replace(wheel.model, kept={"words": (9, 9)}).changes
    texts, _ = tiny.rows(seed=1)
    assert wheel.model.shipped.predict(texts).tolist() == wheel.model.whole.predict(texts).tolist()


def test_the_command_says_how_much_shrinking_changed(saved, tmp_path):
    def export(*options):
        given = [
            saved.folder,
            tmp_path,
            "--name=tickets",
            "--max-size=0.25",
            "--overwrite",
            *options,
        ]
        return CliRunner().invoke(
            make_app("export"), ["export", *map(str, given)], catch_exceptions=False
        )

    assert "--format wheel" in export().stderr
    assert "made-up texts" in export("--format=wheel").stdout
    careful = "--format=wheel", "--min-confidence=0.5"
    assert "threshold does not carry over" in export(*careful).stdout
    texts, labels = tiny.rows(seed=1)
    (rows := tmp_path / "rows.csv").write_text(
        "\n".join(map(",".join, [("text", "label"), *zip(texts, labels, strict=True)]))
    )
    assert (
        "The wheel: At its threshold of 0.5, it answers" in export(*careful, "--test", rows).stdout
    )
    found = json.loads(export("--format=wheel", "--test", rows, "--json").stdout)
    assert Path(found["wheel"]).stat().st_size < 0.25e6
    assert (found["agreement"], found["test"]["rows"]) == (1.0, 48)
    assert found["test"]["accuracy"] == pytest.approx(
        np.mean(saved.classifier.predict(texts) == labels)
    )


def test_python_says_so_too(saved, tmp_path):
    with pytest.warns(DataWarning, match=r"keeps [\d,]+ of 6,021 words .* Agreement") as said:
        saved.classifier.export(tmp_path, format="wheel", name="tickets", max_size=0.25)
    assert said[0].filename == __file__
    with pytest.raises(InputError, match="for a package"):
        saved.classifier.export(tmp_path / "other", max_size=0.25)


def test_rounding_moves_no_weight_by_more_than_half_a_step(saved):
    whole = read_description(saved.folder)

    def shrunk(name, room):
        return expand(shrink(whole, Plan(levels=127, room=room)).parts[name].arrays)

    for name, array in shrunk("cnn", np.inf).items():
        was = whole.parts["cnn"].arrays[name]
        assert np.abs(array - was).max() <= np.abs(was).max() / 253
    keys = whole.parts["ngrams"].arrays["keys"]
    np.testing.assert_array_equal(shrunk("ngrams", np.inf)["keys"], keys)
    assert len(shrunk("ngrams", 1_200)["keys"]) == 100 < len(keys)


@pytest.mark.parametrize("name", [None, "my-model", "1st", "class", "json", "NumPy", "../up", "é"])
def test_a_name_that_cannot_be_imported_is_refused(saved, tmp_path, name):
    with pytest.raises(InputError, match="--name"):
        export_wheel(saved.folder, tmp_path, name=name)


@pytest.mark.parametrize("name", ["test", "cProfile", "sklearn", "yaml", "scikit_learn", "pluggy"])
def test_a_name_that_would_shadow_a_module_is_refused(saved, tmp_path, name):
    with pytest.raises(InputError, match="another package has"):
        export_wheel(saved.folder, tmp_path, name=name)


@pytest.mark.skipif(not find_spec("pip"), reason="needs pip")
def test_a_later_wheel_is_an_upgrade_and_the_others_stay(saved, tmp_path, monkeypatch):
    def export(least, out=tmp_path / "dist", **options):
        return export_wheel(saved.folder, out, name="tickets", min_confidence=least, **options).path

    first = export(0.5)
    elsewhere = export(0.7, tmp_path / "elsewhere")
    paths = [first, export(0.5), export(0.7, overwrite=True)]
    versions = [Version(path.name.split("-")[1]) for path in (first, elsewhere, *paths[1:])]
    assert versions == sorted(set(versions))
    assert len(set(paths)) == 3 and set(paths) == set(first.parent.iterdir())

    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile"]
    site = tmp_path / "site"
    subprocess.run([*pip, "--target", site, "--find-links", first.parent, "tickets"], check=True)
    assert (site / f"tickets-{paths[-1].name.split('-')[1]}.dist-info").is_dir()
    monkeypatch.syspath_prepend(site)
    assert export(0.9).exists()  # an installed export does not take its own name
