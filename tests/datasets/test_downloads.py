import io
import socket
import sys
import tarfile
import zipfile

import pytest

from crepe_kim.datasets import downloads
from crepe_kim.datasets.downloads import Download, fetch
from crepe_kim.errors import InputError

MEMBERS = {"corpus/train.csv": b"train rows", "corpus/test.csv": b"test rows"}


def archive(suffix):
    buffer = io.BytesIO()
    members = MEMBERS | {"corpus/readme.txt": b"not wanted"}
    if suffix == "zip":
        with zipfile.ZipFile(buffer, "w") as zipped:
            for name, content in members.items():
                zipped.writestr(name, content)
    else:
        with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
            for name, content in members.items():
                info = tarfile.TarInfo(name)
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def test_a_file_is_downloaded_once(server, data_folder):
    download = server.publish("rows.txt", b"some rows")
    for _ in range(2):
        assert fetch("mr", "rows.txt", download) == data_folder / "mr" / "rows.txt"
    assert (data_folder / "mr" / "rows.txt").read_bytes() == b"some rows"
    assert server.requests == ["/rows.txt"]


def test_the_cache_is_the_default_folder(server, tmp_path, monkeypatch):
    monkeypatch.delenv("CREPE_KIM_DATA")
    path = fetch("mr", "rows.txt", server.publish("rows.txt", b"some rows"))
    assert path == tmp_path / "cache" / "mr" / "rows.txt"


def test_a_read_only_folder_is_read_and_the_rest_goes_to_the_cache(server, data_folder, tmp_path):
    (data_folder / "mr").mkdir()
    (data_folder / "mr" / "here.txt").write_bytes(b"here")
    data_folder.chmod(0o555)
    here, away = server.publish("here.txt", b"here"), server.publish("away.txt", b"away")
    assert fetch("mr", "here.txt", here) == data_folder / "mr" / "here.txt"
    for _ in range(2):
        assert fetch("mr", "away.txt", away) == tmp_path / "cache" / "mr" / "away.txt"
    assert server.requests == ["/away.txt"]
    assert files_in(data_folder) == ["here.txt"]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_bar_goes_to_standard_error_only_on_a_terminal(server, monkeypatch, capfd, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    fetch("mr", "rows.txt", server.publish("rows.txt", b"x" * 200_000))
    output, errors = capfd.readouterr()
    assert output == ""
    assert ("rows.txt" in errors and "100%" in errors) if is_terminal else errors == ""


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("cut", "broke off"), ("silent", "broke off"), ("changed", "checksum"), ("gone", "404")],
)
def test_a_failed_download_leaves_nothing(server, data_folder, monkeypatch, fault, cause):
    download = server.publish("rows.txt", b"some rows")
    server.fault = fault
    server.files["/rows.txt"] = {"changed": b"a login page", "gone": None}.get(fault, b"some rows")
    with monkeypatch.context() as patch, pytest.raises(InputError, match=cause):
        if fault == "silent":
            patch.setattr(downloads, "TIMEOUT", 0.1)
        fetch("mr", "rows.txt", download)
    assert files_in(data_folder) == []
    assert len(server.requests) == (1 if fault == "gone" else 3)

    server.fault = None
    server.publish("rows.txt", b"some rows")
    assert fetch("mr", "rows.txt", download).read_bytes() == b"some rows"


@pytest.mark.parametrize("faults", [["cut", 503], [429, "garbled"]])
def test_a_passing_fault_is_tried_again(server, faults):
    server.passing_faults = list(faults)
    path = fetch("mr", "rows.txt", server.publish("rows.txt", b"some rows"))
    assert (path.read_bytes(), len(server.requests)) == (b"some rows", 3)


def test_a_download_gets_the_permissions_of_any_new_file(server, tmp_path):
    (tmp_path / "usual").touch()
    path = fetch("mr", "rows.txt", server.publish("rows.txt", b"some rows"))
    assert path.stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_offline_the_error_says_which_file_to_put_where(data_folder):
    with socket.socket() as deaf:  # bound, but not listening
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/rows.txt"
        with pytest.raises(InputError) as raised:
            fetch("mr", "rows.txt", Download(url, "md5:0"))
    assert str(raised.value) == (
        f"Could not get rows.txt (no connection, or it broke off); download {url} yourself "
        f"and save it as {data_folder / 'mr' / 'rows.txt'}."
    )


def test_a_damaged_file_is_neither_used_nor_overwritten(server):
    download = server.publish("rows.txt", b"some rows")
    path = fetch("mr", "rows.txt", download)
    path.write_bytes(b"some")
    with pytest.raises(InputError, match=r"checksum differs.*delete it"):
        fetch("mr", "rows.txt", download)
    assert path.read_bytes() == b"some"


@pytest.mark.parametrize("suffix", ["zip", "tgz"])
def test_an_archive_leaves_only_the_wanted_files(server, data_folder, suffix):
    download = server.publish(f"corpus.{suffix}", archive(suffix), dict.fromkeys(MEMBERS))
    assert fetch("corpus", "train.csv", download).read_bytes() == b"train rows"
    assert fetch("corpus", "test.csv", download).read_bytes() == b"test rows"
    assert len(server.requests) == 1
    assert files_in(data_folder) == ["test.csv", "train.csv"]


def test_an_archive_saved_by_hand_is_verified_unpacked_and_kept(server, data_folder):
    content = archive("zip")
    download = server.publish("corpus.zip", content, dict.fromkeys(MEMBERS))
    saved = data_folder / "corpus" / "corpus.zip"
    saved.parent.mkdir()
    saved.write_bytes(content[:-9])
    with pytest.raises(InputError, match=r"corpus\.zip is damaged"):
        fetch("corpus", "test.csv", download)
    saved.write_bytes(content)
    assert fetch("corpus", "test.csv", download).read_bytes() == b"test rows"
    assert saved.exists()
    assert server.requests == []
