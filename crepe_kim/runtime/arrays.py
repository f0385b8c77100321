"""Reading arrays from files that may claim anything. A false claim is a ValueError."""

import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

Arrays = dict[str, np.ndarray]


def read_npz(path: Path) -> Arrays:
    """Read an archive's arrays in no more memory than its size, whatever its headers say."""
    arrays, room = {}, path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                npy.read_magic(member)
                shape, _, dtype = npy.read_array_header_1_0(member)
                room -= abs(math.prod(shape)) * max(dtype.itemsize, 1)
                if room < 0:
                    raise ValueError(f"{name} is larger than {path.name}")
                member.seek(0)
                arrays[name.removesuffix(".npy")] = npy.read_array(member, allow_pickle=False)
    return arrays


def read_placed(path: Path, places: dict[str, Any]) -> Arrays:
    """Read arrays of float32 that lie in a file, each at an `offset` and with a `shape`."""
    arrays, room = {}, path.stat().st_size
    for name, place in places.items():
        count = math.prod(map(int, place["shape"]))
        room -= 4 * count
        if room < 0 or count < 1 or not 0 <= place["offset"] < path.stat().st_size:
            raise ValueError(f"{name} does not fit in {path.name}")
        arrays[name] = np.fromfile(path, "<f4", count, offset=place["offset"]).reshape(
            place["shape"]
        )
    return arrays


def shaped(arrays: Arrays, name: str, *shape: int | None, dtype: str = "f4") -> np.ndarray:
    """Return the named array if it has this `shape`, in which None stands for any length."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    if not fits or array.dtype != dtype:
        raise ValueError(f"{name} is {array.dtype} of shape {array.shape}")
    return array
