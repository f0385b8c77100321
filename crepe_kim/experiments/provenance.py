"""Which code and which machine made a result."""

import platform
import re
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np

from crepe_kim import __version__

LIBRARIES = "tensorflow", "keras", "numpy", "scikit-learn"
# A virtual machine gives many processors one name. Linux lists these beside it, on x86 or Arm.
MODEL_NUMBERS = "cpu family", "model", "stepping", "CPU implementer", "CPU part"


def provenance() -> dict[str, Any]:
    """Return the time, the commit, the processor and the libraries' versions, for a record."""
    # Not our installed metadata, which an editable install keeps from an earlier version.
    versions = {"python": platform.python_version(), "crepe_kim": __version__}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):  # TensorFlow has other names, such as tensorflow-cpu
            versions[library] = version(library)
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": _commit(),
        "processor": _processor(),
        "instruction_set": _instruction_set(),
        "versions": versions,
    }


@cache
def _commit() -> str | None:
    """Return the commit of the package's clone, with "+changes" if its code has been edited."""
    package = Path(__file__).parents[1]
    if not (package.parent / ".git").exists():
        return None

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=package, text=True).strip()

    try:
        commit = git("rev-parse", "--short", "HEAD")
        edited = git("status", "--porcelain", ".")
    except (OSError, subprocess.CalledProcessError):
        return None
    return f"{commit}+changes" if edited else commit


def _processor() -> str:
    """Return the processor's name, with the numbers of its model."""
    listed = {}
    with suppress(OSError):  # on Linux, `platform` knows only the architecture
        listing = Path("/proc/cpuinfo").read_text("utf-8")
        listed = dict(re.findall(r"^(.+?)\t*: (.+)", listing, re.MULTILINE))
    name = listed.get("model name") or platform.processor() or platform.machine()
    numbers = [f"{key} {listed[key]}" for key in MODEL_NUMBERS if key in listed]
    return ", ".join([name, *numbers])


def _instruction_set() -> str:
    """Return the architecture and its vector extensions, which decide how sums are rounded."""
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    found = [*extensions.get("baseline", []), *extensions.get("found", [])]
    return " ".join([platform.machine(), *found])
