"""Both verifiers accept the logs of a set that was examined, and of its successor."""

import pytest

from tests.compatibility.faulty import HITS
from tests.compatibility.upgraded import upgraded  # noqa: F401 (a fixture)
from tests.proofs.forgeries import Case
from tests.verify_page.judges import disagreements


@pytest.mark.heavy
def test_examinations_tries_and_other_settings_verify(upgraded, page, tmp_path):  # noqa: F811
    old = upgraded.custodian.test_set("renamed")
    settings = {"drop": "outcome", "metrics": ["roc_auc", "accuracy"], "allow_unscored": True}
    request = {"fixes": {"r000": 1 - HITS[0]}, "name": "next", "reason": "why", **settings}
    old.preview_amendment(**request)
    new, key, path = old.amend(**request), upgraded.custodian.key(), tmp_path / "file.json"

    cases = []
    for client in (upgraded.custodian, upgraded.submitter):
        for name in (old.name, new.name):
            client.test_set(name).export(path)
            cases.append(Case(name, [path.read_text()], key, verifies=True))
    new.receipt("copy").save(path)
    cases.append(Case("receipt", [path.read_text()], key, verifies=True))

    assert disagreements(page, cases, tmp_path) == []
    assert "before an amendment dropped outcome" in page.locator("body").text_content()
