"""The npm package, as it is written and as npm installs it."""

import json
import re
import subprocess
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny
from typer.testing import CliRunner

from crepe_kim import InputError, NgramClassifier
from crepe_kim.cli import make_app
from crepe_kim.formats.npm import export_npm

PROGRAM = """
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { load, selfCheck } from "@acme/tickets";

const model = await load();
await selfCheck(model);
await assert.rejects(selfCheck(await load(process.argv[2])), /not Python's/);
assert.throws(() => model.predict("my cat"), /pass \\[text\\]/);
assert.throws(() => model.predict(["my cat", null]), /Text 1 is not a string/);
assert.throws(() => model.predict(new Array(1)), /Text 0 is not a string/);
assert.deepEqual(model.predict([]), []);

const fileOf = (name) => new URL(import.meta.resolve(`@acme/tickets/${name}`));
const description = fileOf("model.json");
const weights = readFileSync(fileOf("weights.safetensors"));
const unaligned = Buffer.concat([Buffer.of(0), weights]).subarray(1);
await selfCheck(await load({ description, weights: unaligned }));
await selfCheck(await load({ description, weights: new Uint8Array(weights).buffer }));
await selfCheck(await load(new URL(".", description)));
await assert.rejects(load({ description, weights: weights.subarray(0, -4) }), /cut short/);
await assert.rejects(load({ description: Buffer.from("<html>"), weights }), /not JSON/);
const newer = Buffer.from('{"format_version": 5}');
await assert.rejects(load({ description: newer, weights }), /not of format 4/);
await assert.rejects(load(weights), /description, weights/);

const texts = ["my cat", ""];
console.log(JSON.stringify([model.classes, model.predict(texts), model.predictProba(texts)]));
"""
KIM = Path(__file__).parents[1] / "released" / "formats" / "4" / "kim"


def contents(path):
    with tarfile.open(path) as archive:
        return {x.name.removeprefix("package/"): archive.extractfile(x).read() for x in archive}


def test_npm_installs_what_a_classifier_exports(node, tmp_path):
    classifier = NgramClassifier().fit(*tiny.rows())
    classifier.export(tmp_path, format="npm", name="@acme/tickets", max_size=3, min_confidence=0.4)
    (package,) = tmp_path.glob("acme-tickets-*.tgz")
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "program.js").write_text(PROGRAM)
    install = ["npm", "install", "--offline", "--no-audit", "--cache", tmp_path / "cache", package]
    subprocess.run(install, cwd=tmp_path, check=True)

    printed = subprocess.check_output([node, "program.js", KIM], cwd=tmp_path)
    classes, labels, probabilities = json.loads(printed)
    assert classes == classifier.classes_.tolist()
    assert labels == ["animal", None]
    np.testing.assert_allclose(probabilities, classifier.predict_proba(["my cat", ""]), atol=1e-5)


def test_it_holds_little_code_and_nothing_private(released, tmp_path):
    model = released("kim")
    model = replace(model, record=replace(model.record, source="payroll.csv"))
    files = contents(export_npm(model, tmp_path, name="tickets").path)
    assert sum(len(files[name]) for name in files if name.endswith(".js")) < 30_000
    manifest = json.loads(files["package.json"])
    assert manifest["private"]
    assert not {"dependencies", "scripts"} & manifest.keys()
    everything = b"".join(files.values())
    assert b"payroll" not in everything
    assert model.fingerprints.hashes[0].tobytes() not in everything


def test_the_command_meets_the_least_size_that_it_names(tmp_path):
    def export(size, *options):
        given = [str(KIM), str(tmp_path), "--format=npm", "--name=tickets", f"--max-size={size}"]
        return CliRunner().invoke(make_app("export"), ["export", *given, *options])

    least = float(re.search(r"([\d.]+) MB", export(0.01).stderr)[1])
    assert not any(tmp_path.iterdir())
    facts = json.loads(export(least, "--json").stdout)
    size = sum(map(len, contents(facts["package"]).values()))
    assert size == round(facts["megabytes"] * 1e6) <= least * 1e6
    assert 'import { load } from "tickets"' in export(least, "--overwrite").stdout


def test_a_later_package_is_an_upgrade_and_the_others_stay(released, tmp_path):
    def export(model, **options):
        return export_npm(released(model), tmp_path, name="tickets", **options).path

    def version(path):
        written = json.loads(contents(path)["package.json"])["version"]
        assert re.fullmatch(r"[1-9]\d*(\.(0|[1-9]\d*)){2}", written)
        return tuple(map(int, written.split(".")))

    first = export("kim")
    assert version(first) < version(export("kim")) < version(export("ngrams"))
    (tmp_path / "tickets-9000.101.7.tgz").touch()
    assert version(export("kim")) == (9000, 101, 8)
    assert len(list(tmp_path.iterdir())) == 5


@pytest.mark.parametrize(
    "name", [None, "Tickets", "../up", "a/b", "_a", "é", "fs", "a\n", "a" * 215]
)
def test_a_name_that_cannot_be_imported_is_refused(released, tmp_path, name):
    with pytest.raises(InputError, match="--name"):
        export_npm(released("ngrams"), tmp_path, name=name)


def test_what_javascript_cannot_hold_is_refused_by_name(released, tmp_path):
    with pytest.raises(InputError, match="Crepe in the paper's layout, which an npm package"):
        export_npm(released("crepe"), tmp_path, name="tickets")
    model = released("ngrams")
    model = replace(model, task=replace(model.task, classes=np.array([1, 2, 2**53 + 1])))
    with pytest.raises(InputError, match="round the label 9007199254740993"):
        export_npm(model, tmp_path, name="tickets")
    assert not any(tmp_path.iterdir())
