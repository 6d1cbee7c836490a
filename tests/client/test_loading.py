"""A script loads only the parts of the client that it uses."""

import json
import os
import subprocess
import sys

import pytest

import holdout
from tests.support.data import LABELS

SCRIPT = """
import json, sys
import httpx

of_httpx = set(sys.modules)  # With its own command's rich and click, where those are installed.
import holdout

imported = list(sys.modules.keys() - of_httpx)
result = holdout.Vault().test_set(sys.argv[1]).submit("frozen", sys.argv[2])
str(result), result._repr_html_()
submitted = list(sys.modules.keys() - of_httpx)
print(json.dumps([imported, submitted, result.look, result.receipt is not None]))
"""
NOT_FOR_A_FILE = (
    *("holdout._models.evaluate", "holdout._models.freeze", "holdout._models.describe"),
    *("holdout._models.estimators", "holdout._models.checks"),
    *("holdout._proofs.verify", "holdout.cli", "typer", "rich", "numpy", "pandas"),
)


def test_submitting_a_file_loads_no_model_code_verifier_or_command(sqlite_vault, name, tmp_path):
    sqlite_vault.seal(name, LABELS, metrics=["accuracy"]).freeze({"model": "m"}, name="frozen")
    file = tmp_path / "predictions.csv"
    file.write_text("id,y\n" + "".join(f"{key},1\n" for key in LABELS))
    home = tmp_path / "home"
    login = {"HOLDOUT_URL": sqlite_vault.url, "HOLDOUT_TOKEN": sqlite_vault.token}

    printed = subprocess.check_output(
        [sys.executable, "-c", SCRIPT, name, file],
        env=os.environ | login | {"HOLDOUT_HOME": str(home)},
    )

    imported, submitted, look, has_receipt = json.loads(printed)
    on_first_use = ("holdout._models", "holdout._proofs", "holdout.cli", "cryptography")
    assert [module for module in imported if module.startswith(on_first_use)] == []
    assert [module for module in submitted if module.startswith(NOT_FOR_A_FILE)] == []
    assert (look, has_receipt) == (1, True)
    assert list(home.glob(f"checkpoints/*/{name}-*/*")), "the log was not witnessed"


def test_every_public_name_loads():
    assert all(callable(getattr(holdout, name)) for name in holdout.__all__)
    with pytest.raises(AttributeError):
        holdout.absent  # noqa: B018
