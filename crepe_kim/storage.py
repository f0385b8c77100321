"""Files and folders that appear whole or not at all."""

import hashlib
import os
import secrets
import shutil
import signal
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType

from .errors import InputError

StrPath = str | os.PathLike[str]

READ_ATTEMPTS = 1_000
_OVERWRITE = "pass --overwrite (overwrite=True in Python) to replace it, or choose another name"
_CLEAN_UPS: list[Callable[[], object]] = []  # of the drafts that the main thread is writing


@contextmanager
def atomic_file(path: StrPath, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` when the block ends well."""
    check_file(path, overwrite=overwrite)
    target = Path(path).resolve()
    draft = _draft_beside(target)
    with _cleaning_up(lambda: draft.unlink(missing_ok=True)):
        with _naming(path), _keeping_interrupts():
            if target.exists():
                draft.touch(0o600)  # private, until it takes the target's permissions
            yield draft
            _sync(draft)
        check_file(path, overwrite=overwrite)  # it may have appeared meanwhile
        _copy_permissions(target, draft)
        draft.replace(target)
        _sync(target.parent)


@contextmanager
def atomic_folder(
    path: StrPath, *, overwrite: bool = False, is_ours: Callable[[Path], bool]
) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `path` when the block ends well."""
    check_target(path, overwrite=overwrite, is_ours=is_ours)
    target = Path(path).resolve()
    draft = _draft_beside(target)

    def clean_up() -> None:
        shutil.rmtree(draft, ignore_errors=True)
        _finish_swap(target, trash=draft)

    with _cleaning_up(clean_up):
        draft.mkdir(0o700 if target.exists() else 0o777)
        with _naming(path), _keeping_interrupts():
            yield draft
            for written in [*draft.rglob("*"), draft]:
                _sync(written)
                _copy_permissions(target / written.relative_to(draft), written)
        check_target(path, overwrite=overwrite, is_ours=is_ours)
        if target.exists():
            target.rename(_set_aside(target))
        draft.rename(target)
        _sync(target.parent)


def check_file(path: StrPath, *, overwrite: bool) -> None:
    """Raise the error that `atomic_file` would, before any long work."""
    if Path(path).exists() and not Path(path).is_file():
        raise InputError(f"{path} is a folder or a device; give the name of a file.")
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path} already exists; {_OVERWRITE}.")


def check_target(path: StrPath, *, overwrite: bool, is_ours: Callable[[Path], bool]) -> None:
    """Raise the error that `atomic_folder` would, before any long work."""
    target = Path(path).resolve()
    recover(target)
    if not target.exists():
        return
    if not target.is_dir():
        raise InputError(f"{path} is a file; give the name of a folder.")
    if Path.cwd().is_relative_to(target):
        raise InputError(f"{path} holds the current folder; name a new folder inside it.")
    if not any(target.iterdir()):
        return
    if not is_ours(target):
        raise InputError(
            f"{path} holds other files, which not even --overwrite (overwrite=True in Python) "
            "will remove; choose a new or empty folder."
        )
    if not overwrite:
        raise InputError(f"{path} already exists; {_OVERWRITE}.")


def recover(path: StrPath) -> None:
    """Finish a swap: put the earlier folder back if the new one never arrived, else delete it.

    A swap is two renames, and a kill can fall between them. Only a writer may call this.
    """
    target = Path(path).resolve()
    if _set_aside(target).exists():
        _finish_swap(target, trash=_draft_beside(target))


def _finish_swap(target: Path, *, trash: Path) -> None:
    earlier = _set_aside(target)
    if not earlier.exists():
        return
    if _has_entries(target):
        # Renamed first, so that a half-deleted folder can never be put back.
        shutil.rmtree(earlier.rename(trash), ignore_errors=True)
    else:
        earlier.replace(target)


def read_folder(path: StrPath, names: Collection[str]) -> dict[str, bytes]:
    """Read the files of these `names` from one version of a folder, even while it is replaced.

    It changes nothing and takes no lock, so it never disturbs a writer. Missing files are left out.
    """
    target = Path(path).resolve()
    for _ in range(READ_ATTEMPTS):
        before = _versions(target)
        # Between a swap's two renames, or after a kill there, the folder is set aside.
        is_set_aside = before[1] is not None and not _has_entries(target)
        source = _set_aside(target) if is_set_aside else target
        with ExitStack() as stack:
            files = {}
            for name in names:
                with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                    files[name] = stack.enter_context((source / name).open("rb"))
            if _versions(target) == before:  # an open file outlasts its folder
                return {name: file.read() for name, file in files.items()}
    raise InputError(f"{path} is replaced faster than it can be opened; try again.")


def _versions(target: Path) -> list[tuple[int, int] | None]:
    """Return what tells the folder at `target`, and any that is set aside, from other versions."""
    versions: list[tuple[int, int] | None] = []
    for folder in target, _set_aside(target):
        try:
            status = folder.stat()
            versions.append((status.st_ino, status.st_ctime_ns))
        except (FileNotFoundError, NotADirectoryError):
            versions.append(None)
    return versions


def _has_entries(folder: Path) -> bool:
    try:
        return any(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return False


@contextmanager
def locked(folder: StrPath, *, wait: bool = False) -> Iterator[None]:
    """Keep other runs out of `folder`. The lock lies beside it, so it outlasts a swap."""
    from filelock import FileLock, Timeout  # the runtime uses this module, and never locks

    target = Path(folder).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(_lock_beside(target), is_singleton=True)  # re-entrant
    try:
        lock.acquire(timeout=-1 if wait else 0)
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}; wait for it or choose another folder."
        ) from None
    try:
        recover(target)
        yield
    finally:
        # Removed while it is held. A run that had already opened it is turned away by filelock,
        # which does not count a lock on a removed file. On Windows, filelock removes it itself.
        if lock.lock_counter == 1:
            with suppress(OSError):
                Path(lock.lock_file).unlink()
        lock.release()


def is_locked(folder: StrPath) -> bool:
    """Say whether another run holds the lock on `folder`. A killed one leaves only its file."""
    path = _lock_beside(Path(folder).resolve())
    if not path.exists():
        return False
    from filelock import FileLock, Timeout

    lock = FileLock(path, is_singleton=True)
    try:
        with lock.acquire(timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # it is not ours to open
        return False


def sha256(path: StrPath) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _naming(path: StrPath) -> Iterator[None]:
    """Add the `path` to the error of a write that fails, as on a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and error.filename is None:
            error.filename = os.fspath(path)
        raise


@contextmanager
def _cleaning_up(clean_up: Callable[[], object]) -> Iterator[None]:
    """Call `clean_up` when the block ends, or when SIGTERM would end the process within it."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    # A program's own handler decides what follows, and the outermost block installs ours.
    installs = is_main_thread and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if is_main_thread:
        _CLEAN_UPS.append(clean_up)
    if installs:
        signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    finally:
        try:
            clean_up()
        finally:
            if is_main_thread:
                _CLEAN_UPS.remove(clean_up)
            if installs and signal.getsignal(signal.SIGTERM) is _terminate:
                signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _terminate(number: int, frame: FrameType | None) -> None:
    """Remove the drafts, and then end as the signal would have made the process end."""
    for clean_up in reversed(_CLEAN_UPS):
        with suppress(OSError):
            clean_up()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process outlives a signal that it does not handle


@contextmanager
def _keeping_interrupts() -> Iterator[None]:
    """Raise a Ctrl-C again if the block swallowed it, as a bare `except` in Keras's saving does."""
    usual = signal.getsignal(signal.SIGINT)
    if not callable(usual) or threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupts: list[BaseException] = []

    def remember(number: int, frame: FrameType | None) -> None:
        try:
            usual(number, frame)
        except BaseException as interrupt:
            interrupts.append(interrupt)
            raise

    try:
        signal.signal(signal.SIGINT, remember)
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if interrupts:
            raise interrupts[0]


def _copy_permissions(earlier: Path, draft: Path) -> None:
    """Give `draft` the mode of what it replaces, if anything, and its group where we may."""
    if earlier.exists():
        if hasattr(os, "chown"):
            with suppress(OSError):
                os.chown(draft, -1, earlier.stat().st_gid)
        shutil.copymode(earlier, draft)


def _draft_beside(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.parent / f".partial-{secrets.token_hex(4)}-{target.name}"


def _lock_beside(target: Path) -> Path:
    return target.parent / f".{target.name}.lock"


def _set_aside(target: Path) -> Path:
    return target.parent / f".{target.name}.crepe-kim-earlier"


def _sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
