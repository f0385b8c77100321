"""Read a file's bytes as lines, and lines as CSV records, within the limits."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import IO, Any

import webencodings

from crepe_kim.datasets import limits
from crepe_kim.errors import InputError

_UNMARKED = "x-user-defined"  # an encoding that no mark names
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")  # what surrogateescape leaves of a faulty byte


def read_lines(
    path: Path, encoding: str = "utf-8", name: str | None = None, *, in_pieces: bool = False
) -> Iterator[str]:
    """Yield lines with their ends, which are LF, CRLF or CR. A `.gz` file is expanded.

    A line over the limit is refused, unless it may come `in_pieces`.
    """
    if name is None:
        name = str(path)
    encoding = encoding_of(path, encoding)
    try:
        size = path.stat().st_size
        expanded = 0
        with _open(path, "rt", encoding=encoding, newline="") as file:
            for number in count(1):
                line = file.readline(limits.MAX_CELL_CHARACTERS + 1)
                if not line:
                    return
                if len(line) > limits.MAX_CELL_CHARACTERS and not in_pieces:
                    raise limits.too_long(f"{name}, line {number}")
                if number == 1 and line.count("\0") > len(line) / 3:  # UTF-16 with no BOM
                    raise UnicodeError
                if _is_compressed(path):
                    expanded += len(line)
                    limits.check_expansion(name, size, expanded)
                yield line.removeprefix("\ufeff")  # files joined with `cat` have several
    except UnicodeError:
        raise _undecodable(path, encoding, name) from None
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a known text encoding.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name} is cut short or is not gzip; fetch it again.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None


def encoding_of(path: Path, encoding: str) -> str:
    """Return the encoding to read a file in: that of its byte-order mark, or else `encoding`."""
    if re.match(r"(?i)utf.?32", encoding):  # its mark begins as UTF-16's does
        return encoding
    _, marked = webencodings.decode(_first_bytes(path), _UNMARKED)
    return encoding if marked.name == _UNMARKED else marked.name


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path, mode: str, **how: Any) -> IO[Any]:
    opener: Any = gzip.open if _is_compressed(path) else io.open
    return opener(path, mode, **how)


def _first_bytes(path: Path) -> bytes:
    """Return the start of a file, or nothing if it cannot be read; reading its lines says why."""
    with suppress(OSError, EOFError, zlib.error), _open(path, "rb") as file:
        return file.read(1024)
    return b""


def _undecodable(path: Path, encoding: str, name: str) -> InputError:
    """Return the error for a file that is not text in `encoding`, with a remedy that is new."""
    start = _first_bytes(path)
    is_wide = codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))
    if b"\0" in start and not is_wide:
        zeros = max(start[::2].count(0), start[1::2].count(0))
        if zeros > 0.45 * len(start):  # nearly every other byte
            return InputError(
                f"{name} is not {encoding.upper()} text; if it is UTF-16 with no byte-order mark, "
                "pass --encoding utf-16-le or --encoding utf-16-be."
            )
        return InputError(
            f"{name} is a binary file, not text; save it as CSV, or if it is Parquet or xlsx, "
            "say so with --format."
        )
    line = _first_undecodable_line(path, encoding)
    where = name if line is None else f"{name}, line {line}"
    if codecs.lookup(encoding).name.startswith("utf-8"):
        remedy = "name the file's encoding with --encoding, such as --encoding windows-1252"
    else:
        remedy = "mend it, or give --encoding the one that the file was saved in"
    return InputError(f"{where} is not {encoding.upper()} text; {remedy}.")


def _first_undecodable_line(path: Path, encoding: str) -> int | None:
    """Find the line by reading again, because the decoder fails on a block of many lines."""
    with (
        suppress(UnicodeError, OSError, EOFError, zlib.error),
        _open(path, "rt", encoding=encoding, errors="surrogateescape") as file,
    ):
        number = 1
        for piece in iter(lambda: file.readline(2**20), ""):
            if _ESCAPED_BYTE.search(piece):
                return number
            number += piece.count("\n")
    return None


def refuse_lfs_pointer(path: Path, name: str) -> None:
    """Refuse the small file that Git LFS leaves in the place of data that it has not fetched."""
    with suppress(OSError), path.open("rb") as file:
        if re.match(rb"version https://git-lfs\.", file.read(100)):
            raise InputError(f"{name} is a Git LFS pointer, not the data; run git lfs pull.")


def read_records(
    lines: Iterable[str],
    name: str,
    separator: str = ",",
    quote: str | None = '"',
    *,
    padded: bool = False,
    strict: bool = True,
) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's first line number and its cells. `padded` drops leading spaces."""
    reader = csv.reader(
        lines,
        delimiter=separator,
        quotechar=quote,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=padded,
        strict=strict,
    )
    line = 1
    while True:
        batch = []
        # The limit belongs to the whole process, so it is put back before anyone else runs.
        usual_limit = csv.field_size_limit(limits.MAX_CELL_CHARACTERS)
        try:
            for cells in islice(reader, 64):
                batch.append((line, cells))
                line = reader.line_num + 1
        except csv.Error as error:
            if "field limit" in str(error):
                raise limits.too_long(f"{name}, line {line}") from None
            raise InputError(
                f"{name}, line {line} has a quote ({quote}) that is not closed at the end of its "
                "cell; mend it, or pass --quote none if quotes are ordinary text."
            ) from None
        finally:
            csv.field_size_limit(usual_limit)
        if not batch:
            return
        yield from batch
