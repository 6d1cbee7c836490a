"""Both verifiers accept the logs of sets that a real vault erased, beside their earlier files."""

import pytest

from tests.erasing.marked import erase, marked_classes, marked_jobs
from tests.proofs.forgeries import Case
from tests.verify_page.judges import disagreements


@pytest.mark.heavy
def test_erased_logs_verify_with_earlier_files(sqlite_vault, name, page, tmp_path):
    key, path = sqlite_vault.key(), tmp_path / "file.json"
    test_set, first = marked_classes(sqlite_vault, name)
    earlier = [first.receipt.save(path).read_text(), test_set.export(path).read_text()]
    test_set.erase(reason="asked to", confirm=name)
    with marked_jobs(sqlite_vault, f"{name}-jobs") as bench:
        paths = [f"/test-sets/{name}-jobs{version}/export" for version in ("", "-2")]
        before = [bench.cora.send("GET", export).text for export in paths]
        erase(bench.cora)
        cases = [
            Case(export, [text, bench.cora.send("GET", export).text], key, verifies=True)
            for export, text in zip(paths, before, strict=True)
        ]
    cases.append(Case(name, [*earlier, test_set.export(path).read_text()], key, verifies=True))

    assert disagreements(page, cases, tmp_path) == []
    assert "The set was erased" in page.locator("body").text_content()
