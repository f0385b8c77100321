"""Public files: found in the data folder, or downloaded into it once and verified."""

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
        return self.url.rpartition("/")[2]

    @property
    def files(self) -> dict[str, str | None]:
        """The names that it leaves in the data folder, with their checksums."""
        unpacked = {Path(member).name: checksum for member, checksum in self.members.items()}
        return unpacked or {self.name: self.checksum}


class _WrongChecksumError(OSError):
    pass


def cache_folder() -> Path:
    """Return where copies are kept that can be made again."""
    return Path(
        os.environ.get("CREPE_KIM_CACHE") or platformdirs.user_cache_dir("crepe_kim")
    ).expanduser()


def data_folders() -> list[Path]:
    """Return where files are looked for, in order. Downloads go to the last."""
    cache = cache_folder()
    if not (chosen := os.environ.get("CREPE_KIM_DATA")):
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
    if checksum := download.files[name]:
        verify(path, checksum)
    return path


def verify(path: Path, checksum: str) -> None:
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
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    return error.strerror or "no connection, or it broke off"


def _provide(download: Download, folders: list[Path]) -> None:
    target = folders[-1]
    if not download.members:
        _retrieve(download, target)
    elif archive := _find(download.name, folders):
        verify(archive, download.checksum)
        _unpack(archive, download, target)
    else:
        archive = _retrieve(download, target)
        _unpack(archive, download, target)
        archive.unlink(missing_ok=True)


def _retrieve(download: Download, folder: Path) -> Path:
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
            progress.begin(download.name, int(reply.headers.get("Content-Length", 0)) or None)
            with draft.open("wb") as file:
                for chunk in reply.iter_content(2**16):
                    progress.advance(file.write(chunk))
        if not _matches(draft, download.checksum):
            raise _WrongChecksumError(0, "what arrived had the wrong checksum and was discarded")
    return target


def _may_pass(error: OSError) -> bool:
    """Return whether a fault may pass, as a busy server's does and a full disk's does not."""
    if (response := getattr(error, "response", None)) is not None:
        return response.status_code in (408, 429) or response.status_code >= 500
    return isinstance(error, requests.RequestException | _WrongChecksumError)


def _unpack(archive: Path, download: Download, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for member, source in _files_in(archive):
        if member in download.members and not (target := folder / Path(member).name).exists():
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
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name.removeprefix("./"), content
