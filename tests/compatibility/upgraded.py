"""A fixture: the vault that version 0.1.0 made of `faulty.py`, opened by this version."""

import gzip
import json
import shutil
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

import holdout
from tests.support.operating import serving

KEPT = Path(__file__).parent / "sealed-by-0.1.0"


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """Has a client for its custodian, a submitter and a reviewer."""
    data = tmp_path_factory.mktemp("upgraded")
    for name in ("vault.key", "admin.token"):
        shutil.copyfile(KEPT / name, data / name)
    (data / "vault.db").write_bytes(gzip.decompress((KEPT / "vault.db.gz").read_bytes()))
    tokens = json.loads((KEPT / "tokens.json").read_text())
    with serving(data) as custodian, ExitStack() as clients:
        submitter, reviewer = (
            clients.enter_context(holdout.Vault(custodian.url, tokens[user]))
            for user in ("ada", "rev")
        )
        yield SimpleNamespace(
            custodian=custodian, submitter=submitter, reviewer=reviewer, data=data
        )
