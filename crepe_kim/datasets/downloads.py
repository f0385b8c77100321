"""Public files: found in the data folder, or downloaded into it once and verified.

pooch does a like job, but breaks three promises that are kept here. It downloads over a file whose
checksum differs, which may be the user's own. It keeps an archive beside its unpacked files, and
that is gigabytes for Zhang's. And it looks in one folder, where a read-only data folder needs a
second. Working around these would leave it only the loop in `_retrieve`.
"""

import hashlib
import logging
import os
import shutil
import tarfile
import time
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import platformdirs
import requests

from crepe_kim.errors import InputError
from crepe_kim.progress import Progress
from crepe_kim.storage import atomic_file

logger = logging.getLogger(__name__)

TIMEOUT = (5, 30)  # seconds to connect, and seconds of silence afterwards
PAUSES = (1.0, 4.0)  # seconds before each further attempt


@dataclass(frozen=True)
class Download:
    """A file on the web. A checksum is "md5:..." or "sha256:..."."""

    url: str
    checksum: str
    # Of an archive: the path of each wanted file inside it, with its checksum where one is known.
    members: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The name of the file at the address."""
        return self.url.rpartition("/")[2]

    @property
    def files(self) -> dict[str, str | None]:
        """The names that it leaves in the data folder, with their checksums."""
        if not self.members:
            return {self.name: self.checksum}
        return {Path(member).name: checksum for member, checksum in self.members.items()}


class _WrongChecksumError(OSError):
    pass


def cache_folder() -> Path:
    """Return where copies are kept that can be made again."""
    folder = os.environ.get("CREPE_KIM_CACHE")
    if not folder:
        folder = platformdirs.user_cache_dir("crepe_kim")
    return Path(folder).expanduser()


def data_folders() -> list[Path]:
    """Return where files are looked for, in order. Downloads go to the last."""
    cache = cache_folder()
    chosen = os.environ.get("CREPE_KIM_DATA")
    if not chosen:
        return [cache]
    folder = Path(chosen).expanduser()
    return [folder, cache] if _is_read_only(folder) else [folder]


def fetch(subfolder: str, name: str, download: Download) -> Path:
    """Return the verified path of `name`, one of the files of `download`."""
    folders = [folder / subfolder for folder in data_folders()]
    path = _find(name, folders)
    if path is None:
        path = folders[-1] / name
        try:
            _provide(download, folders)
        except OSError as error:  # includes every error of requests
            raise InputError(
                f"Could not get {download.name} ({_cause(error)}); download {download.url} "
                f"yourself and save it as {folders[0] / download.name}."
            ) from error
    checksum = download.files[name]
    if checksum:
        verify(path, checksum)
    return path


def verify(path: Path, checksum: str) -> None:
    """Raise an `InputError` unless the file has this checksum."""
    try:
        is_whole = _matches(path, checksum)
    except OSError as error:
        raise InputError(f"Cannot read {path} ({_cause(error)}); check its permissions.") from error
    if not is_whole:
        raise InputError(
            f"{path} is damaged or is not the published file (its checksum differs); "
            "delete it, and it will be downloaded again."
        )


def _matches(path: Path, checksum: str) -> bool:
    algorithm, _, expected = checksum.partition(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == expected


def _is_read_only(folder: Path) -> bool:
    # The mode counts too, so that a folder marked read-only is respected when running as root.
    return folder.is_dir() and not (os.access(folder, os.W_OK) and folder.stat().st_mode & 0o222)


def _find(name: str, folders: list[Path]) -> Path | None:
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def _cause(error: OSError) -> str:
    response = getattr(error, "response", None)
    if response is not None:
        return f"the server answered {response.status_code}"
    return error.strerror if error.strerror else "no connection, or it broke off"


def _provide(download: Download, folders: list[Path]) -> None:
    """Put a download's files in the last folder. An archive that the user saved is kept."""
    target = folders[-1]
    if not download.members:
        _retrieve(download, target)
        return
    archive = _find(download.name, folders)
    if archive is not None:
        verify(archive, download.checksum)
        _unpack(archive, download, target)
    else:
        archive = _retrieve(download, target)
        _unpack(archive, download, target)
        archive.unlink(missing_ok=True)


def _retrieve(download: Download, folder: Path) -> Path:
    """Download a file, trying again after faults that may pass."""
    logger.info("Downloading %s to %s", download.url, folder)
    for pause in PAUSES:
        try:
            return _attempt(download, folder / download.name)
        except OSError as error:
            if not _may_pass(error):
                raise
            logger.info("That failed (%s); trying again.", _cause(error))
            time.sleep(pause)
    return _attempt(download, folder / download.name)


def _attempt(download: Download, target: Path) -> Path:
    with atomic_file(target) as draft, Progress(1) as progress:
        with requests.get(download.url, stream=True, timeout=TIMEOUT) as reply:
            reply.raise_for_status()
            size = int(reply.headers.get("Content-Length", 0))
            progress.begin(download.name, size if size else None)
            with draft.open("wb") as file:
                for chunk in reply.iter_content(2**16):
                    progress.advance(file.write(chunk))
        if not _matches(draft, download.checksum):
            raise _WrongChecksumError(0, "what arrived had the wrong checksum and was discarded")
    return target


def _may_pass(error: OSError) -> bool:
    """Return whether a fault may pass, as a busy server's does and a full disk's does not."""
    response = getattr(error, "response", None)
    if response is not None:
        return response.status_code in (408, 429) or response.status_code >= 500
    return isinstance(error, requests.RequestException | _WrongChecksumError)


def _unpack(archive: Path, download: Download, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for member, source in _files_in(archive):
        target = folder / Path(member).name
        if member in download.members and not target.exists():
            with atomic_file(target) as partial, partial.open("wb") as file:
                shutil.copyfileobj(source, file)


def _files_in(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for name in zipped.namelist():
                with zipped.open(name) as source:
                    yield name, source
    else:
        with tarfile.open(archive) as tar:
            for member in tar:
                content = tar.extractfile(member) if member.isfile() else None
                if content is not None:
                    yield member.name.removeprefix("./"), content
