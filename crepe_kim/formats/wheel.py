"""A model and the runtime as a package that pip installs. TensorFlow is not needed."""

from datetime import UTC, datetime
from pathlib import Path

from crepe_kim.errors import InputError
from crepe_kim.formats import packaging
from crepe_kim.formats.shipping import Package, ship, unpacked_size
from crepe_kim.runtime.description import Description, Files
from crepe_kim.storage import StrPath, atomic_file

LONGEST_VERSION = "9999.12.31.235959.999999"  # a package is measured with this one


def export_wheel(
    model: Description,
    out: StrPath,
    *,
    name: str | None,
    max_size: float | None = None,
    overwrite: bool = False,
) -> Package:
    """Write a wheel that depends on NumPy and `regex` alone.

    Args:
        model: One that NumPy can run.
        out: The folder to put the wheel in. Other files there are left alone.
        name: The package's name, for pip and for `import`.
        max_size: The most megabytes that the package may take. The model is shrunk to fit.
        overwrite: Whether to replace a wheel of the very same version. Others are always kept.

    Returns:
        The wheel's path and size, and what shrinking changed.
    """
    name = packaging.check_name(name)
    out = Path(out)
    if out.is_file() or out.suffix == ".whl":
        raise InputError(
            f"{out} is a file's name; name a folder, since pip dictates the name of a wheel."
        )

    def size_of(model_files: Files) -> int:
        return unpacked_size(packaging.package_files(name, LONGEST_VERSION, model_files))

    shipment = ship(model, max_size, size_of)
    version = _version()
    files = packaging.package_files(name, version, shipment.files)
    path = out / f"{packaging.distribution(name)}-{version}-{packaging.TAG}.whl"
    with atomic_file(path, overwrite=overwrite) as draft:
        packaging.write_zip(draft, files)
    return Package(path, unpacked_size(files), shipment)


def _version() -> str:
    """Return the time of the export as a version, so that a later wheel is an upgrade."""
    now = datetime.now(UTC)
    return f"{now.year}.{now.month}.{now.day}.{int(f'{now:%H%M%S}')}.{now.microsecond}"
