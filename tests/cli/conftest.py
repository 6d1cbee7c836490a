"""The command, run in this process against a real vault, in a folder of the test's own."""

import base64
import hashlib
import io
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from holdout.cli import main
from tests.support.data import LABELS, predictions


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        """Each line of the output as its cells, which two or more spaces part."""
        return [re.split(r" {2,}", line.strip()) for line in self.out.splitlines()]


class Holdout:
    def __init__(self, capsys, monkeypatch):
        self._capsys, self._monkeypatch = capsys, monkeypatch
        self.is_at_terminal = False

    def __call__(self, *words, status=0, stdin=b""):
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        if self.is_at_terminal:
            for stream in (sys.stdin, sys.stderr):
                self._monkeypatch.setattr(stream, "isatty", lambda: True)
        run = Run(main([str(word) for word in words]), *self._capsys.readouterr())
        assert run.status == status, run
        return run

    def json(self, *words, **options):
        run = self(*words, "--json", **options)
        assert run.err == ""
        return run.json

    def be(self, client):
        self._monkeypatch.setenv("HOLDOUT_URL", client.url)
        self._monkeypatch.setenv("HOLDOUT_TOKEN", client.token)

    def score(self, name, wrong, *options):
        """Submit predictions with accuracy 1 − wrong/100, under a spec named `w<wrong>`."""
        Path(f"{wrong}.yaml").write_text(f"wrong: {wrong}\n")
        file = write_table(f"{wrong}.csv", predictions(wrong))
        spec = ["--spec", f"{wrong}.yaml", "--freeze", "--name", f"w{wrong}"]
        return self("submit", name, file, *spec, *options)


def write_table(path, values):
    Path(path).write_text("id,y\n" + "".join(f"{key},{it}\n" for key, it in values.items()))
    return path


@pytest.fixture
def logged_out(capsys, monkeypatch, tmp_path):
    """Its folder has labels.csv, pipeline.yaml, and good.csv and worse.csv (accuracy 0.9, 0.6)."""
    monkeypatch.chdir(tmp_path)
    for variable in ("FORCE_COLOR", "TTY_COMPATIBLE", "COLUMNS"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOLDOUT_DEBUG", "1")
    write_table("labels.csv", LABELS)
    write_table("good.csv", predictions(10))
    write_table("worse.csv", predictions(40))
    Path("pipeline.yaml").write_text("model: knn\nparams: {k: 5}\n")
    return Holdout(capsys, monkeypatch)


@pytest.fixture
def cli(logged_out, sqlite_vault):
    """As the admin."""
    logged_out.be(sqlite_vault)
    return logged_out


@pytest.fixture
def sealed(cli, sqlite_vault, name):
    """The name of a shared set with three looks."""
    sqlite_vault.seal(name, Path("labels.csv"), metrics=["accuracy", "f1"], looks=3)
    return name


@pytest.fixture
def narrow_terminal(logged_out, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture
def other_key():
    """A well-formed verifier key that no vault has."""
    public = b"\x01" + Ed25519PrivateKey.generate().public_key().public_bytes_raw()
    key_id = hashlib.sha256(b"other\n" + public).hexdigest()[:8]
    return f"other+{key_id}+{base64.b64encode(public).decode()}"


@pytest.fixture(scope="session")
def shared_set(_vault_on):
    """The name of a set for tests that spend nothing."""
    return _vault_on("sqlite").seal("cli-shared", LABELS).name
