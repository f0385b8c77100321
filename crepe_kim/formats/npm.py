"""A model and a JavaScript module as a package that npm installs. TensorFlow is not needed."""

import gzip
import io
import json
import re
import tarfile
from datetime import UTC, datetime
from importlib import resources
from pathlib import Path

from crepe_kim.errors import InputError
from crepe_kim.formats import self_check
from crepe_kim.formats.packaging import licence
from crepe_kim.formats.shipping import Package, ship, unpacked_size
from crepe_kim.runtime.description import DESCRIPTION, WEIGHTS, Description, Files
from crepe_kim.runtime.kinds import KINDS
from crepe_kim.storage import StrPath, atomic_file

CODE = ("index.js", "index.d.ts", "index.html", "page.js")  # in npm_package/
SELF_CHECK = "self-check.json"
LONGEST_VERSION = "9999.1231.235959999"  # a package is measured with this one
LARGEST_EXACT_INTEGER = 2**53 - 1  # in JavaScript

NAME = re.compile(r"(@[a-z0-9][a-z0-9._-]*/)?[a-z0-9][a-z0-9._-]*")
LONGEST_NAME = 214
# Node would import its own module in the package's place. npm refuses the last two.
TAKEN_NAMES = """
    assert async_hooks buffer child_process cluster console constants crypto dgram
    diagnostics_channel dns domain events fs http http2 https inspector module net os path
    perf_hooks process punycode querystring readline repl stream string_decoder sys timers tls
    trace_events tty url util v8 vm wasi worker_threads zlib node_modules favicon.ico
"""
README = """# {name}

A text classifier that was trained with crepe_kim. It runs in Node, in a browser and in a worker.

```js
import {{ load }} from "{name}";

const model = await load();
model.predict(["a text"]);
```

`index.d.ts` describes the rest. To try the model in a page, serve this folder, as with
`python -m http.server --bind 127.0.0.1`, and open the address that the server prints.
"""


def export_npm(
    model: Description,
    out: StrPath,
    *,
    name: str | None,
    max_size: float | None = None,
    overwrite: bool = False,
) -> Package:
    """Write an npm package that has no dependencies.

    Args:
        model: One whose every kind of part runs in JavaScript.
        out: The folder to put the package in. Other files there are left alone.
        name: The package's name, for npm and for `import`.
        max_size: The most megabytes that the package may take. The model is shrunk to fit.
        overwrite: Whether to replace a package of the very same version. Others are always kept.

    Returns:
        The package's path and size, and what shrinking changed.
    """
    name = _check_name(name)
    _check_model(model)
    out = Path(out)
    if out.is_file() or out.suffix == ".tgz":
        raise InputError(
            f"{out} is a file's name; name a folder, since a package is named for its version."
        )

    rest = unpacked_size(_package_files(name, LONGEST_VERSION, {})) + _most_for_self_check(model)
    shipment = ship(model, max_size, lambda model_files: rest + unpacked_size(model_files))
    outputs = self_check.expected_outputs(shipment.shipped)
    data = shipment.files | {SELF_CHECK: json.dumps(outputs).encode()}

    version = _version(name, out)
    files = _package_files(name, version, data)
    path = out / f"{_stem(name)}-{version}.tgz"
    with atomic_file(path, overwrite=overwrite) as draft:
        draft.write_bytes(_archive(files))
    return Package(path, unpacked_size(files), shipment)


def _check_name(name: str | None) -> str:
    if not name:
        raise InputError(
            "An npm package needs --name (name= in Python), which is what you will import."
        )
    if not NAME.fullmatch(name) or len(name) > LONGEST_NAME:
        raise InputError(
            f"--name cannot be {name!r}, which is not an npm package's name; use small letters, "
            "digits and hyphens, as in ticket-router or @acme/ticket-router."
        )
    if name in TAKEN_NAMES.split():
        raise InputError(f"--name cannot be {name!r}, which Node or npm keeps; choose another.")
    return name


def _check_model(model: Description) -> None:
    for part in model.parts.values():
        kind = KINDS[part.kind]
        if not kind.runs_in_javascript:
            raise InputError(
                f"{model.origin} has {kind.title}, which an npm package cannot run; "
                "choose another --format."
            )
    for label in model.task.classes.tolist():
        if isinstance(label, int) and abs(label) > LARGEST_EXACT_INTEGER:
            raise InputError(
                f"JavaScript would round the label {label}; train with the labels as strings."
            )


def _most_for_self_check(model: Description) -> int:
    """Return the most bytes that the self-check can take, however the model is shrunk."""
    classes = model.task.classes.tolist()
    longest = 0.1234567
    outputs = {
        "labels": classes,
        "confidence": longest,
        "answered": False,
        "probabilities": [longest] * len(classes),
    }
    return len(json.dumps([outputs | {"text": text} for text in self_check.TEXTS]))


def _package_files(name: str, version: str, data: Files) -> Files:
    """Return everything in the package, by its name there."""
    manifest = {
        "name": name,
        "version": version,
        "description": "A text classifier that was trained with crepe_kim",
        "private": True,  # so that a slip cannot publish the model
        "type": "module",
        "main": "./index.js",
        "types": "./index.d.ts",
        "exports": {
            ".": "./index.js",
            **{f"./{file}": f"./{file}" for file in (DESCRIPTION, WEIGHTS, SELF_CHECK)},
        },
        "engines": {"node": "^20.16 || >=22.3"},
    }
    code = resources.files("crepe_kim.formats") / "npm_package"
    files = {file: (code / file).read_bytes() for file in CODE}
    files["package.json"] = f"{json.dumps(manifest, indent=2)}\n".encode()
    files["README.md"] = README.format(name=name).encode()
    terms = licence()
    if terms:
        files["index.js.LICENSE.txt"] = terms  # of the code, and not of the user's model
    return files | data


def _version(name: str, out: Path) -> str:
    """Return the time of the export as a version, so that a later package is an upgrade."""
    now = datetime.now(UTC)
    versions = [(now.year, int(f"{now:%m%d}"), int(f"{now:%H%M%S%f}") // 1000)]

    # Another machine's clock may be ahead, so the version also follows those in the folder.
    pattern = re.compile(re.escape(_stem(name)) + r"-(\d+)\.(\d+)\.(\d+)\.tgz")
    for path in out.glob("*.tgz"):
        match = pattern.fullmatch(path.name)
        if match:
            year, day, time = map(int, match.groups())
            versions.append((year, day, time + 1))
    return ".".join(map(str, max(versions)))


def _stem(name: str) -> str:
    """Return the `name` as `npm pack` spells it in a file's name."""
    return name.removeprefix("@").replace("/", "-")


def _archive(files: Files) -> bytes:
    """Return a gzipped tar with no dates, so that the same files always give the same bytes."""
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as archive:
        for name, contents in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))
    return gzip.compress(tar.getbuffer(), compresslevel=1, mtime=0)  # weights hardly compress
