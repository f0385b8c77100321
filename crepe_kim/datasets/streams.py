"""Read a file's bytes as lines, and lines as CSV records, within the limits."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import Any

from crepe_kim.datasets import limits
from crepe_kim.errors import InputError


def read_lines(
    path: Path, encoding: str = "utf-8", name: str | None = None, *, in_pieces: bool = False
) -> Iterator[str]:
    """Yield lines with their ends, which are LF, CRLF or CR. A `.gz` file is expanded.

    A line over the limit is refused, unless it may come `in_pieces`.
    """
    if name is None:
        name = str(path)
    compressed = path.suffix.lower() == ".gz"
    try:
        size = path.stat().st_size
        expanded = 0
        opener: Any = gzip.open if compressed else io.open
        with opener(path, "rt", encoding=encoding, newline="") as file:
            for number in count(1):
                line = file.readline(limits.MAX_CELL_CHARACTERS + 1)
                if not line:
                    return
                if len(line) > limits.MAX_CELL_CHARACTERS and not in_pieces:
                    raise limits.too_long(f"{name}, line {number}")
                if number == 1 and line.count("\0") > len(line) / 3:  # UTF-16 with no BOM
                    raise UnicodeError
                if compressed:
                    expanded += len(line)
                    limits.check_expansion(name, size, expanded)
                yield line.removeprefix("\ufeff")  # files joined with `cat` have several
    except UnicodeError:
        raise InputError(
            f"{name} is not {encoding.upper()} text; name its encoding with --encoding, "
            "such as --encoding windows-1252 or --encoding utf-16."
        ) from None
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a known text encoding.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name} is cut short or is not gzip; fetch it again.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None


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
