"""Named arrays as a safetensors file. A file may claim anything, and a false claim is a ValueError.

The format is eight bytes that give the length of a JSON header, the header, and the arrays' bytes.
"""

import json
import zlib

import numpy as np

Arrays = dict[str, np.ndarray]

DTYPES = {"F32": "<f4", "F64": "<f8", "I64": "<i8", "U64": "<u8", "I8": "|i1", "U8": "|u1"}
# A shrunken model stores an array as small whole numbers with scales, or as its differences.
CODES = ".codes"
SCALES = ".scales"
GAPS = ".gaps"
DEFLATED = "deflated"  # the only array of a compressed file, which is another file in zlib's format


def write_arrays(arrays: Arrays, *, compress: bool = False) -> bytes:
    """Return the safetensors file of some `arrays`, or to `compress`, one that holds it."""
    if compress:
        deflated = zlib.compress(write_arrays(arrays))
        return write_arrays({DEFLATED: np.frombuffer(deflated, np.uint8)})

    type_names = {dtype: name for name, dtype in DTYPES.items()}
    header = {}
    contents = []
    start = 0
    # The widest types come first, so that every array is aligned.
    for name in sorted(arrays, key=lambda name: -arrays[name].itemsize):
        array = np.ascontiguousarray(arrays[name], arrays[name].dtype.newbyteorder("<"))
        header[name] = {
            "dtype": type_names[array.dtype.str],
            "shape": arrays[name].shape,
            "data_offsets": [start, start + array.nbytes],
        }
        contents.append(array.data)
        start += array.nbytes
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return b"".join([len(text).to_bytes(8, "little"), text, *contents])


def read_arrays(file: bytes) -> Arrays:
    """Return the arrays of a `file` that `write_arrays` made, at their full size."""
    stored = _views(file)
    if DEFLATED in stored:
        stored = _views(zlib.decompress(stored[DEFLATED].data))
    return expand(stored)


def _views(file: bytes) -> Arrays:
    """Return a safetensors `file`'s arrays, which share its memory and so cannot be changed."""
    header_end = 8 + int.from_bytes(file[:8], "little")
    header = json.loads(file[8:header_end])
    header.pop("__metadata__", None)
    contents = memoryview(file)[header_end:]
    arrays = {}
    position = 0
    for name in sorted(header, key=lambda name: header[name]["data_offsets"]):
        start, end = header[name]["data_offsets"]
        if start != position or min(header[name]["shape"], default=0) < 0:
            raise ValueError(f"{name} is out of place")
        flat = np.frombuffer(contents[start:end], DTYPES[header[name]["dtype"]])
        arrays[name] = flat.reshape(header[name]["shape"])
        position = end
    return arrays


def expand(stored: Arrays) -> Arrays:
    """Turn any codes and gaps among the `stored` arrays into the arrays that they stand for."""
    arrays = {}
    for name, array in stored.items():
        if name.endswith(CODES):
            base = name.removesuffix(CODES)
            arrays[base] = np.multiply(array, stored[base + SCALES], dtype=np.float32)
        elif name.endswith(GAPS):
            arrays[name.removesuffix(GAPS)] = array.cumsum()
        elif not name.endswith(SCALES):
            arrays[name] = array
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
