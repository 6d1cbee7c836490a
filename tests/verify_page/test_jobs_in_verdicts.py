"""Both verifiers tell declared, run, and fitted and run apart."""

import json

import pytest
from playwright.sync_api import expect

import holdout
from tests.proofs.forger import VAULT
from tests.proofs.job_histories import Jobs, fitted, hidden
from tests.verify_page.test_use import choose, give, verdict


@pytest.mark.heavy
def test_each_verdict_says_where_the_predictions_came_from(page, tmp_path):
    for document, in_python, on_page in [
        (fitted().receipt(3, 6), "Fitted and run: ", "The runner box fitted the bundle"),
        (Jobs().run(1, 1).receipt(3, 6), "Run: ", "The runner box ran the bundle"),
        (hidden().run(1, 1).export(), "only runners got them", "only runners got them"),
        (hidden().run(1, 1).receipt(3, 6), "with hidden inputs", "with hidden inputs"),
        (Jobs().bundled(1).sent(1, 1).receipt(), "Declared: ", "A file was sent"),
        (
            fitted().bundled(2).sent(2, 2).export(),
            "fitted and run: 1. Run: 0. Declared: 1.",
            "1 fitted and run, 0 run and 1 declared",
        ),
    ]:
        (tmp_path / "file").write_text(json.dumps(document))
        printed = str(holdout.verify(tmp_path / "file", key=VAULT.key))
        assert in_python in printed
        assert ("operator" in printed) == (in_python != "Declared: ")
        page.reload()
        give(page, VAULT.key)
        choose(page, file=document)
        expect(verdict(page)).to_contain_text(on_page)
