import os
import stat

import pytest

from holdout._client.files import save_file


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    def cut_short():
        yield b"half"
        raise OSError

    file = save_file(tmp_path / "new" / "labels.csv", b"whole")
    with pytest.raises(OSError):  # noqa: PT011
        save_file(file, cut_short())
    assert [it.read_bytes() for it in file.parent.iterdir()] == [b"whole"]


def test_a_link_stays_a_link_and_its_file_keeps_its_mode(tmp_path):
    file, link = save_file(tmp_path / "labels.csv", b"old", private=True), tmp_path / "link.csv"
    link.symlink_to(file)
    save_file(link, b"new")
    assert (link.is_symlink(), file.read_bytes(), mode(file)) == (True, b"new", 0o600)


def test_a_secret_does_not_inherit_an_open_mode(tmp_path):
    (tmp_path / "tokens.csv").touch(0o644)
    assert mode(save_file(tmp_path / "tokens.csv", b"secret", private=True)) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    save_file(tmp_path / "pipe", b"rows")
    assert os.read(reader, 10) == b"rows"
    os.close(reader)


def test_a_tilde_is_the_home_folder_only_where_a_shell_would_say_so(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    assert save_file("~/board.csv", b"") == tmp_path / "home" / "board.csv"
    assert save_file("~$board.csv", b"").resolve() == tmp_path / "~$board.csv"
