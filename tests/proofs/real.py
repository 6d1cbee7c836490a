"""Evidence from a real vault, with most that can happen to a test set in it."""

import json
import secrets
from contextlib import ExitStack, suppress

import pytest

import holdout
from tests.support.data import LABELS, predictions, score


def real_files(admin, folder):
    """A receipt, an extract and two exports of one competition, as documents."""
    suffix, found = secrets.token_hex(4), {}

    def exported(test_set, **options):
        return json.loads(test_set.export(folder / "real.json", **options).read_text())

    with ExitStack() as stack:
        users = {it: admin.users.add(f"{it}-{suffix}") for it in ("zoë", "rival")}
        clients = {
            it: stack.enter_context(holdout.Vault(admin.url, users[it]["token"])) for it in users
        }
        admin.teams.add(f"owls-{suffix}", members=[users["zoë"]["name"]])
        host = admin.seal(
            f"cup-{suffix}", LABELS, metrics=["accuracy"], competition=True, private=0.5, looks=1
        )
        host.grant([f"owls-{suffix}", users["rival"]["name"]], "submitter")
        own, rival = (clients[it].test_set(host.name) for it in users)
        score(rival, 9)
        score(own, 3, name="first")
        own.submit(own.freeze({"same": "prédictions"}), predictions(3))
        with suppress(holdout.BudgetSpent):
            score(own, 4)
        host.top_up(1, reason="a second try")
        found["extract"], found["sealed export"] = exported(own), exported(host)
        host.close()
        host.reveal()
        found["receipt"] = own.receipt("first").raw
        host.retire()
        found["export with labels"] = exported(host, labels=True)
    return found


@pytest.fixture(scope="session")
def real(_vault_on, tmp_path_factory):
    """A real vault's documents by kind, and its key."""
    folder, admin = tmp_path_factory.mktemp("real"), _vault_on("sqlite")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOLDOUT_HOME", str(folder))
        return real_files(admin, folder), admin.key()
