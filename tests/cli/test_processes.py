"""The installed command as a process: terminals, pipes, signals and imports."""

import os
import pty
import select
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

HOLDOUT = Path(sys.executable).with_name("holdout")


@contextmanager
def at_a_terminal(*words):
    """Its stdin and stderr are a terminal, and its stdout is a pipe."""
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [HOLDOUT, *words],
        stdin=theirs,
        stderr=theirs,
        stdout=subprocess.PIPE,
        start_new_session=True,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        os.close(theirs)
        try:
            yield process, ours
        finally:
            process.kill()
            os.close(ours)


def read_until(terminal, wanted=None):
    """Without `wanted`, until the process ends."""
    seen = b""
    while not (wanted and wanted in seen):
        assert select.select([terminal], [], [], 60)[0], seen
        try:
            chunk = os.read(terminal, 4096)
        except OSError:
            chunk = b""
        if not chunk:
            assert wanted is None, seen
            break
        seen += chunk
    return seen


def test_the_prompt_hides_the_token(logged_out, sqlite_vault):
    with at_a_terminal("login", sqlite_vault.url) as (process, terminal):
        read_until(terminal, b"(hidden)")
        os.write(terminal, f"{sqlite_vault.token}\n".encode())

        assert b"holdout_" not in read_until(terminal)
        assert process.wait() == 0
    assert logged_out.json("whoami")["name"] == "admin"


@pytest.mark.parametrize(("answer", "status", "state"), [(b"\n", 1, "open"), (b"Y\n", 0, "closed")])
def test_a_person_is_asked_before_closing(cli, sealed, answer, status, state):
    with at_a_terminal("close", sealed, "--json") as (process, terminal):
        read_until(terminal, b"[y/N]")
        os.write(terminal, answer)

        assert process.stdout.read().startswith(b"{")
        assert process.wait() == status
    assert cli.json("show", sealed)["state"] == state


@pytest.mark.heavy
def test_a_silent_pipe_does_not_hold_up_a_login(cli, sqlite_vault):
    with subprocess.Popen([HOLDOUT, "login", sqlite_vault.url], stdin=subprocess.PIPE) as process:
        assert process.wait(60) == 0


@pytest.mark.heavy
def test_yes_skips_the_question(cli, sealed):
    with at_a_terminal("close", sealed, "--yes") as (process, terminal):
        assert read_until(terminal) == b""
        assert process.wait() == 0


@pytest.mark.heavy
def test_a_long_upload_shows_a_bar_on_a_terminal_only(cli, sealed):
    blank_lines = (b" " * 1023 + b"\n") * 9 * 2**10
    Path("long.csv").write_bytes(Path("good.csv").read_bytes() + blank_lines)

    with at_a_terminal("check", sealed, "long.csv", "--json") as (process, terminal):
        assert b"Uploading" in read_until(terminal)
        assert process.stdout.read().startswith(b"{")
    assert "Uploading" not in str(cli("check", sealed, "long.csv"))


def test_ctrl_c_leaves_no_traceback(logged_out, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("HOLDOUT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("HOLDOUT_TOKEN", "holdout_x")
        silent.settimeout(60)
        with at_a_terminal("list") as (process, terminal), silent.accept()[0] as connection:
            connection.recv(1)
            process.send_signal(signal.SIGINT)

            said = read_until(terminal)
            assert process.wait() == 130
    assert b"Interrupted" in said
    assert b"Traceback" not in said


@pytest.mark.parametrize("words", [["show"], ["log", "--json"]])
def test_a_closed_pipe_ends_quietly(cli, sealed, words):
    reader, writer = os.pipe()
    os.close(reader)

    run = subprocess.run([HOLDOUT, *words, sealed], stdout=writer, stderr=subprocess.PIPE)

    os.close(writer)
    assert (run.returncode, run.stderr) == (0, b"")


@pytest.mark.heavy
def test_an_ascii_console_and_closed_streams_do_no_harm(cli, sealed):
    cli("set-description", sealed, "-", stdin="Règles".encode())
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}

    run = subprocess.run(
        ["sh", "-c", '"$0" close "$1" <&- >&- && "$0" show "$1"', HOLDOUT, sealed],
        env=environment,
        capture_output=True,
    )

    assert (run.returncode, run.stderr) == (0, b"")
    assert rb"R\xe8gles" in run.stdout


def test_a_score_needs_no_heavy_library(cli, sealed):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["numpy", "pandas", "polars", "pyarrow", "pydantic"]))
from holdout.cli import main
assert main("download {sealed} template --out template.csv".split()) == 0
assert main("submit {sealed} good.csv --spec pipeline.yaml --freeze --receipt r.json".split()) == 0
assert main(["verify", "r.json"]) == 0
assert "holdout_service" not in sys.modules
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    assert "0.900" in run.stdout
