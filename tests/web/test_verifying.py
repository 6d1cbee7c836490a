"""From the vault's pages to the Verify page, with the files that a browser saved."""

import json
from hashlib import sha256

import pytest
from playwright.sync_api import expect

from tests.support.data import LABELS, score
from tests.web.steps import download, follow

REPORTS = ("HTML", "Markdown", "HTML, blind", "Markdown, blind")


@pytest.fixture
def churn(sqlite_vault, name):
    churn = sqlite_vault.seal(name, LABELS, metrics=["accuracy"], description="Zoë's\r\n\r\n— set")
    score(churn, 10, name="first")
    return churn


def test_downloaded_reports_verify_and_an_edited_one_does_not(sqlite_vault, churn, open_as):
    page = open_as(sqlite_vault)
    page.goto(f"/sets/{churn.name}/proof")
    files = {link: download(page, link.replace(",", " ,")).read_bytes() for link in REPORTS}
    logged = [entry["body"]["sha256"] for entry in churn.log(action="report")]
    assert logged == [sha256(content).hexdigest() for content in files.values()]
    export = download(page, "Export the history").read_bytes()

    def drop(contents, verdicts):
        page.get_by_label("Drop or choose").set_input_files(
            [{"name": name, "mimeType": "", "buffer": it} for name, it in contents.items()]
        )
        expect(page.locator("#verdict .tag")).to_have_text(verdicts)

    follow(page, "verify it")
    page.get_by_label("public key").fill(sqlite_vault.key())
    receipt = json.dumps(churn.receipt("first").raw).encode()
    drop(files | {"receipt": receipt}, [*["Not checked"] * len(REPORTS), "Verified"])
    expect(page.locator("#verdict")).to_contain_text("An export that was made after this report")
    expect(page.locator("#verdict")).not_to_contain_text("Not verified")
    drop({"history": export}, ["Verified"] * 6)
    drop({"edited": files["HTML"].replace(b"0.900", b"0.990")}, [*["Verified"] * 6, "Not verified"])
    expect(page.locator("[data-verdict=failed]")).to_contain_text("It was edited")


@pytest.mark.heavy
def test_in_firefox_too(sqlite_vault, churn, firefox, tmp_path):
    def saved(link, name):
        path = tmp_path / "downloads" / name
        firefox.press(link)
        firefox.wait_until(lambda: path.exists() and path.stat().st_size, f"no {name}")
        return path

    firefox.sign_in(sqlite_vault)
    firefox.goto(f"{sqlite_vault.url}/sets/{churn.name}/proof")
    report = saved("HTML", f"{churn.name}-report.html")
    markdown = saved("Markdown", f"{churn.name}-report.md")
    export = saved("Export the history", f"{churn.name}-history.json")
    edited = tmp_path / "edited.html"
    edited.write_bytes(report.read_bytes().replace(b"0.900", b"0.990"))
    firefox.press("verify it")

    for address in (None, saved("Save this page", "holdout-verify.html").as_uri()):
        if address:
            firefox.goto(address)
        firefox.fill("The vault's public key", sqlite_vault.key())
        firefox.choose("Drop or choose", report, markdown)
        firefox.says("Not checked: ", "#verdict")
        firefox.choose("Drop or choose", export)
        firefox.says("Each of the 3 files passes its checks", "#verdict")
        firefox.choose("Drop or choose", edited)
        firefox.says("It was edited", "[data-verdict=failed]")
