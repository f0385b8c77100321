"""Set sizes well above real use, past which a file is refused. docs/files.md lists them."""

from crepe_kim.errors import InputError

MAX_CELL_CHARACTERS = 10_000_000
MAX_CLASSES = 10_000
MAX_COLUMNS = 16_384
MAX_EXPANDED_BYTES = 16 * 2**30
MAX_EXPANSION = 1_000  # times the compressed size; text shrinks about 3 to 10 times
ALWAYS_ALLOWED_BYTES = 64 * 2**20


def check_expansion(name: str, compressed: int, expanded: int) -> None:
    """Refuse a compressed file that expands further than real data does."""
    allowed = min(MAX_EXPANDED_BYTES, max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * compressed))
    if expanded > allowed:
        raise InputError(
            f"{name} expands to more than {allowed:,} bytes, the limit for a compressed file of "
            "its size; if that is right, save it as a plain CSV."
        )


def too_long(where: str) -> InputError:
    """Return the error for a cell or a line that is over the limit."""
    return InputError(
        f"{where} is over the limit of {MAX_CELL_CHARACTERS:,} characters; "
        "shorten the text, or look for a quote that is never closed."
    )
