"""Printed and documented commands mean the same in a POSIX shell and in PowerShell."""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from holdout.protocol import shell
from tests.support.operating import serving
from tests.support.processes import forked_server
from tests.support.shells import SHELLS, shell_command

ROOT = Path(__file__).parents[2]
ORDINARY = ["it's mine", "Ada\u2019s", r"C:\Users\O'Brien\a b.csv", "a,b", "@team", "#3", "--x=a.b"]
ORDINARY += ["0.10", "1e5", "50%", "", "http://[::1]:8000", "$5", "a;b", "日本語", "'tis"]
ODD = " '\"\u2018\u2019\u201c\u201d$`\\!;&|<>(){}#@,=-:.a"


def paste(name, script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "stdin": subprocess.DEVNULL}
    done = subprocess.run([*shell_command(name), script], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", SHELLS)
def test_a_quoted_word_arrives_as_it_was(name, tmp_path):
    draw = random.Random(0)
    drawn = ("".join(draw.choices(ODD, k=draw.randrange(8))) for _ in range(400))
    words = [*ORDINARY, *(draw.choice(["/", "--name=", "C:"]) + rest for rest in drawn)]
    echo = "import json, sys; print(json.dumps(sys.argv[1:]))"

    assert json.loads(paste(name, shell.join(["python", "-c", echo, *words]), tmp_path)) == words


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["sh", "pwsh"])
def test_the_logins_of_the_greeting_and_the_manual_work(name, tmp_path):
    folder = tmp_path / "Ada's $5 vault"
    with forked_server(tmp_path, data=folder / "holdout-data") as server:
        pages = (server.output, ROOT / "README.md", ROOT / "docs/running.md")
        for page in pages:
            login = re.search("holdout login .*", page.read_text())[0]
            script = login.replace("http://127.0.0.1:8000", server.url)
            assert "You are admin" in paste(name, script, folder)


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["sh", "pwsh"])
def test_the_manuals_backup_and_restore_work(name, tmp_path):
    manual = (ROOT / "docs/running.md").read_text().partition("\n## Backups\n")[2]
    script = "".join(re.findall(r"```sh\n(.*?)```", manual, re.DOTALL)[:2])
    script = re.sub("holdout-server run.*", "", script).replace("/safe/", "holdout-data/")
    with serving(tmp_path / "holdout-data"):
        assert "is sound" in paste(name, script, tmp_path)


@pytest.mark.heavy
def test_powershell_can_parse_all_of_the_operators_commands(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/running.md").read_text(), re.DOTALL)
    (tmp_path / "all.ps1").write_text("".join(blocks))
    paste("pwsh", "[scriptblock]::Create((Get-Content -Raw all.ps1))", tmp_path)
