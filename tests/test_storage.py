import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from crepe_kim.errors import InputError
from crepe_kim.storage import atomic_file, atomic_folder, check_target, locked, sha256


def is_ours(folder):
    return (folder / "result").exists()


def save(folder, content, **options):
    with atomic_folder(folder, is_ours=is_ours, **options) as draft:
        (draft / "result").write_text(content)


def test_a_file_appears_only_when_whole(tmp_path):
    target = tmp_path / "new" / "best.weights.h5"
    with atomic_file(target) as draft:
        draft.write_text("abc")
        assert draft.name.endswith(".weights.h5")
        assert not target.exists()
    assert list(target.parent.iterdir()) == [target]
    assert sha256(target).startswith("ba7816bf8f01cfea")


def test_a_full_disk_leaves_earlier_results_and_no_litter(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("old")
    save(tmp_path / "folder", "old")

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"), atomic_file(tmp_path / "file") as draft:
        draft.write_text("new")
    with pytest.raises(OSError, match="No space"):
        save(tmp_path / "folder", "new", overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "folder"]
    assert (tmp_path / "file").read_text() == (tmp_path / "folder/result").read_text() == "old"


def test_replacing_needs_overwrite(tmp_path):
    save(tmp_path, "old")  # empty, so free to use
    with pytest.raises(InputError, match="--overwrite"):
        save(tmp_path, "new")
    with (
        pytest.raises(InputError, match="--overwrite"),
        atomic_file(tmp_path / "result", overwrite=False),
    ):
        pass
    (tmp_path / "stale").touch()
    save(tmp_path, "new", overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


def test_a_folder_that_is_not_ours_is_never_removed(tmp_path):
    (tmp_path / "thesis").write_text("years")
    with pytest.raises(InputError, match="other files"):
        save(tmp_path, "new", overwrite=True)
    with pytest.raises(InputError, match="is a file"):
        save(tmp_path / "thesis", "new", overwrite=True)
    assert (tmp_path / "thesis").read_text() == "years"


DIES_AT_RENAME = """
import os, sys
from crepe_kim.storage import atomic_folder, locked
rename, left = os.rename, int(sys.argv[2])
def dying_rename(*paths):
    global left
    if not left:
        os._exit(9)
    left -= 1
    rename(*paths)
os.rename = dying_rename
with locked(sys.argv[1]), atomic_folder(sys.argv[1], overwrite=True, is_ours=bool) as draft:
    (draft / "result").write_text("new")
"""


@pytest.mark.parametrize(("renames", "survivor"), [(0, "old"), (1, "old"), (2, "new")])
def test_a_kill_at_each_step_of_a_swap_leaves_a_result_and_no_lock(tmp_path, renames, survivor):
    folder = tmp_path / "run"
    save(folder, "old")
    assert subprocess.call([sys.executable, "-c", DIES_AT_RENAME, folder, str(renames)]) == 9
    with pytest.raises(InputError, match="already exists"):
        check_target(folder, overwrite=False, is_ours=is_ours)
    with locked(folder):
        assert (folder / "result").read_text() == survivor


TERMINATED = """
import pathlib, signal, sys
from crepe_kim.storage import atomic_file, atomic_folder

steps = int(sys.argv[2])

def step():
    global steps
    steps -= 1
    if steps == 0:
        signal.raise_signal(signal.SIGTERM)

def rename(path, target, usual=pathlib.Path.rename):
    renamed = usual(path, target)
    step()
    return renamed

pathlib.Path.rename = rename
with atomic_file(sys.argv[1] + ".txt") as file:
    file.write_text("new")
    with atomic_folder(sys.argv[1], overwrite=True, is_ours=bool) as draft:
        (draft / "result").write_text("new")
        step()
"""


@pytest.mark.skipif(os.name == "nt", reason="needs SIGTERM")
@pytest.mark.parametrize(("step", "survivor"), [(1, "old"), (2, "old"), (3, "new"), (4, "new")])
def test_sigterm_at_each_step_of_a_save_leaves_one_result_and_no_draft(tmp_path, step, survivor):
    usual = signal.getsignal(signal.SIGTERM)
    save(tmp_path / "run", "old")
    assert signal.getsignal(signal.SIGTERM) == usual
    command = [sys.executable, "-c", TERMINATED, tmp_path / "run", str(step)]
    assert subprocess.call(command) == -signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert (tmp_path / "run/result").read_text() == survivor


def look_from_another_thread(folder):
    def look():
        with locked(folder):
            return is_ours(folder)

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(look).result()


def test_a_lock_outlasts_a_swap_and_its_own_thread_may_enter_again(tmp_path):
    folder = tmp_path / "run"
    with locked(folder):
        with locked(folder):
            save(folder, "new")
        with pytest.raises(InputError, match="Another run"):
            look_from_another_thread(folder / ".." / "run")
    assert look_from_another_thread(folder)
    assert list(tmp_path.iterdir()) == [folder]


def test_a_lock_on_a_file_that_was_just_removed_does_not_count(tmp_path, monkeypatch):
    fcntl = pytest.importorskip("fcntl")
    flock, lock_file = fcntl.flock, tmp_path / ".run.lock"
    lock_file.touch()  # the first run's
    with (tmp_path / "third").open("w") as third:

        def overtaken(descriptor, operation):
            """Between our opening and our locking, the first run ends and a third one starts."""
            monkeypatch.undo()
            flock(third, fcntl.LOCK_EX)
            (tmp_path / "third").replace(lock_file)
            flock(descriptor, operation)

        monkeypatch.setattr(fcntl, "flock", overtaken)
        with pytest.raises(InputError, match="Another run"), locked(tmp_path / "run"):
            pass
        assert lock_file.exists()


def swallow_ctrl_c():
    with suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


@pytest.fixture
def handle_ctrl_c():
    usual = signal.getsignal(signal.SIGINT)
    yield lambda handler: signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGINT, usual)


def test_a_swallowed_ctrl_c_still_stops_a_save(tmp_path, handle_ctrl_c):
    handle_ctrl_c(signal.default_int_handler)
    save(tmp_path / "run", "old")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "run/result") as draft:
        draft.write_text("new")
        swallow_ctrl_c()
    saving = atomic_folder(tmp_path / "run", overwrite=True, is_ours=is_ours)
    with pytest.raises(KeyboardInterrupt), saving as draft:
        (draft / "result").write_text("new")
        swallow_ctrl_c()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["result", "run"]
    assert (tmp_path / "run/result").read_text() == "old"
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_program_that_handles_ctrl_c_itself_still_saves_and_so_do_threads(
    tmp_path, handle_ctrl_c
):
    heard = []
    handle_ctrl_c(lambda number, frame: heard.append(number))
    with atomic_file(tmp_path / "result") as draft:
        draft.write_text("new")
        signal.raise_signal(signal.SIGINT)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(save, tmp_path / "run", "new").result()
    assert heard == [signal.SIGINT]
    assert [path.read_text() for path in tmp_path.rglob("result")] == ["new", "new"]


def test_a_failed_write_names_its_file(tmp_path):
    with pytest.raises(OSError, match=r"answers\.csv"), atomic_file(tmp_path / "answers.csv"):
        raise OSError(28, "No space left on device")


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
def test_a_replaced_folder_and_its_files_stay_private(tmp_path):
    (folder := tmp_path / "model").mkdir(0o710)
    (folder / "weights").touch(0o600)
    with atomic_folder(folder, overwrite=True, is_ours=lambda _: True) as draft:
        assert draft.stat().st_mode & 0o077 == 0
        (draft / "weights").write_text("new")
    assert [path.stat().st_mode & 0o777 for path in (folder, folder / "weights")] == [0o710, 0o600]
    with atomic_file(folder / "weights") as draft:
        draft.write_text("newer")
        assert draft.stat().st_mode & 0o077 == 0
