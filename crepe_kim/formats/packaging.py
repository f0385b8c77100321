"""A Python package around a model's files: its name, its code, and a wheel's metadata."""

import base64
import hashlib
import keyword
import re
import sys
import zipfile
from contextlib import suppress
from importlib import metadata, resources
from pathlib import Path

from crepe_kim import __version__
from crepe_kim.errors import InputError
from crepe_kim.runtime.description import WEIGHTS, Files

FOR_FOLDERS = {"__init__.py", "folder.py", "upgrade.py"}  # which a wheel has no use for
TAG = "py3-none-any"
REQUIREMENTS = ("numpy>=2.0", "regex>=2024.11.6")
# Modules that the wheel is likely to meet where it goes, even if they are not installed here.
COMMON_MODULES = """
    attr boto3 bs4 crepe_kim cv2 dateutil django dotenv fastapi flask google jwt numpy pil pip
    pkg_resources pydantic regex requests setuptools sitecustomize sklearn test tests torch
    transformers usercustomize wheel yaml
"""
ENTRANCE = '''"""A text classifier. `load().predict(["a text"])` gives its labels."""

from importlib import resources

from .errors import InputError
from .runtime.description import DESCRIPTION, WEIGHTS, Description
from .runtime.predictor import Predictor

__all__ = ["InputError", "load"]
__version__ = "{version}"


def load() -> Predictor:
    """The model, with `predict`, `predict_proba`, `score_texts`, `explain` and `classes_`."""
    folder = resources.files(__name__) / "model"  # it may lie in an archive
    files = {{name: (folder / name).read_bytes() for name in (DESCRIPTION, WEIGHTS)}}
    return Description.from_files(files, __name__).predictor()
'''


def check_name(name: str | None) -> str:
    """Return the `name` if both pip and `import` accept it, and else raise."""
    if not name:
        raise InputError("A wheel needs --name (name= in Python), which is what you will import.")
    if not re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", name, re.ASCII):
        raise InputError(
            f"--name cannot be {name!r}, which is not a package's name; use letters, digits and "
            "underscores, starting with a letter, as in ticket_router."
        )
    if keyword.iskeyword(name):
        raise InputError(f"--name cannot be {name!r}, which is a word of Python's; choose another.")
    if distribution(name) in map(distribution, _taken_names()):
        raise InputError(f"--name cannot be {name!r}, which another package has; choose another.")
    return name


def _taken_names() -> set[str]:
    """Name the modules that a wheel would shadow, and the libraries that pip would replace."""
    names = {*sys.stdlib_module_names, *sys.builtin_module_names, *COMMON_MODULES.split()}
    with suppress(metadata.PackageNotFoundError):
        names |= {re.split(r"[^\w.-]", line)[0] for line in metadata.requires("crepe_kim") or []}
    for library in metadata.distributions():
        is_earlier_export = "Generator: crepe_kim" in (library.read_text("WHEEL") or "")
        if not is_earlier_export:
            files = (library.read_text("RECORD") or "") + (library.read_text("top_level.txt") or "")
            names |= {library.name or "", *re.findall(r"^\w+", files, re.MULTILINE)}
    return names


def distribution(name: str) -> str:
    """Return the `name` as the files of a wheel spell it."""
    return re.sub("[-_.]+", "_", name.lower())


def package_files(name: str, version: str, model: Files) -> Files:
    """Return everything in the wheel, by its path there. RECORD comes last."""
    ours = resources.files("crepe_kim")
    files = {f"{name}/errors.py": (ours / "errors.py").read_bytes()}
    for module in sorted(entry.name for entry in (ours / "runtime").iterdir()):
        if module.endswith(".py") and module not in FOR_FOLDERS:
            files[f"{name}/runtime/{module}"] = (ours / "runtime" / module).read_bytes()
    files[f"{name}/runtime/__init__.py"] = b""
    files[f"{name}/__init__.py"] = ENTRANCE.format(version=version).encode()
    files[f"{name}/py.typed"] = b""
    terms = licence()
    if terms:
        files[f"{name}/runtime/LICENSE"] = terms
    files |= {f"{name}/model/{path}": data for path, data in model.items()}

    about = f"{distribution(name)}-{version}.dist-info"
    files[f"{about}/METADATA"] = _lines(
        "Metadata-Version: 2.1",
        f"Name: {name}",
        f"Version: {version}",
        "Summary: A text classifier that was trained with crepe_kim",
        "Requires-Python: >=3.11",
        *(f"Requires-Dist: {requirement}" for requirement in REQUIREMENTS),
    )
    files[f"{about}/WHEEL"] = _lines(
        "Wheel-Version: 1.0",
        f"Generator: crepe_kim ({__version__})",
        "Root-Is-Purelib: true",
        f"Tag: {TAG}",
    )
    listed = [f"{path},sha256={_digest(data)},{len(data)}" for path, data in files.items()]
    return files | {f"{about}/RECORD": _lines(*listed, f"{about}/RECORD,,")}


def licence() -> bytes:
    """Return the licence of the code that a package copies, or nothing if we are not installed."""
    try:
        return (metadata.distribution("crepe_kim").read_text("licenses/LICENSE") or "").encode()
    except metadata.PackageNotFoundError:
        return b""


def write_zip(path: Path, files: Files) -> None:
    """Write an archive with no dates, so that the same files always give the same bytes."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            is_dense = name.endswith(WEIGHTS)
            archive.writestr(entry, data, zipfile.ZIP_STORED if is_dense else zipfile.ZIP_DEFLATED)


def _lines(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
