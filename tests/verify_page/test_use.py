"""The page as a reviewer uses it."""

import json

import httpx
import pytest
from playwright.sync_api import expect

from holdout._views.words import figures
from tests.proofs.forger import VAULT, Log, Signer
from tests.proofs.histories import scored_as
from tests.web.browsers import DESK, PHONE, serious_violations

expect.set_options(timeout=20_000)


def choose(page, **documents):
    page.get_by_label("Drop or choose").set_input_files(
        [
            {"name": f"{name}.json", "mimeType": "text/plain", "buffer": json.dumps(it).encode()}
            for name, it in documents.items()
        ]
    )


def give(page, key):
    page.get_by_label("public key").fill(key)


def verdict(page):
    return page.locator("#verdict")


def test_a_receipt_shows_its_scores_with_the_server_out_of_reach(page_on_disk, real, tmp_path):
    (documents, key), page = real, page_on_disk
    choose(page, receipt=documents["receipt"])
    expect(verdict(page)).to_have_text("Now give the vault's key.")
    (tmp_path / "vault.pub").write_text(f"{key}\r\n", encoding="utf-16")
    with page.expect_file_chooser() as dialog:
        page.get_by_role("button", name="Open a key file").press("Enter")
    dialog.value.set_files(tmp_path / "vault.pub")

    expect(page.get_by_role("heading", name="Verified", exact=True)).to_be_visible()
    public, private = (json.loads(it["body"]) for it in documents["receipt"]["entries"][2:])
    scores = public["scores"]["accuracy"], private["private_scores"]["accuracy"]
    assert page.locator("tbody tr").all_inner_texts() == [
        "\t".join(["accuracy", *figures(score), rows])
        for score, rows in zip(scores, ("public", "private"), strict=True)
    ]
    page.get_by_text("The pipeline, as declared").press("Enter")
    assert json.loads(page.locator("#verdict pre").inner_text()) == {"wrong": 3}


def test_a_score_reads_as_it_does_in_python(page):
    scores = {
        "padded": {"value": 0.9, "low": 0.825, "high": 1},
        "with a step": {"value": 0.4, "low": 0.352, "high": 0.46, "step": 0.02},
        "large": {"value": 1250.0, "low": -30.0, "high": 2530.0},
        "small": {"value": 0.00012, "low": 0.0001, "high": 0.000155},
    }
    give(page, VAULT.key)
    choose(page, receipt=scored_as(Log(), None, scores=scores).receipt())
    rows = [" ".join([name, *figures(score), "all"]) for name, score in scores.items()]
    expect(page.locator("tbody tr")).to_have_text(rows, use_inner_text=True)


def test_a_verdict_never_outlasts_its_files_or_its_key(page):
    log = Log().score(1, 1)
    give(page, VAULT.key)
    choose(page, history=log.export())
    expect(verdict(page)).to_contain_text("1 frozen and 1 scored, for 1 look")
    choose(page, later=log.score(2, 2).receipt())
    expect(verdict(page)).to_contain_text("later.json reaches further than history.json")
    give(page, Signer(2).key)
    expect(verdict(page)).to_contain_text("history.jsonNot verifiedCheck 2 (signature) fails")
    give(page, VAULT.key[:-4])
    expect(verdict(page)).to_contain_text("The key is mistyped")
    page.get_by_role("button", name="Remove the files").click()
    expect(verdict(page)).to_be_empty()
    expect(page.get_by_label("Drop or choose")).to_be_focused()


@pytest.mark.parametrize(("reads", "told"), [(1, "only an export can show"), (0, "They belong")])
def test_receipts_alone_are_one_history_only_if_their_proofs_show_it(page, reads, told):
    log = Log().score(1, 1)
    for _ in range(reads):
        log.add("show", "sam")
    first = log.receipt(2, 3)
    for _ in range(3):
        log.add("show", "sam")
    give(page, VAULT.key)
    choose(page, first=first, second=log.score(2, 2).receipt())
    expect(verdict(page)).to_contain_text(told)


def test_a_later_version_is_neither_verified_nor_forged(page):
    give(page, VAULT.key)
    choose(page, history=Log().add("refund", "cora", version=99).export())
    expect(verdict(page)).to_have_attribute("data-state", "upgrade")
    expect(verdict(page)).to_contain_text("Needs an upgrade")
    expect(verdict(page)).not_to_contain_text("fails")


def test_signed_text_stays_text(page):
    markup = "<img src=x><b>\u202e"
    log = Log(name=markup).grant(markup, "submitter").score(1, 1, by=markup)
    give(page, VAULT.key)
    choose(page, **{"<i>": log.receipt()})
    expect(verdict(page)).to_contain_text("Receipt of <img src=x><b>\\u202e<i>.json")
    expect(verdict(page).locator("img, b, i")).to_have_count(0)


def test_it_needs_no_sign_in_and_its_policy_allows_no_connection(served):
    reply = httpx.get(served)
    policy = reply.headers["content-security-policy"]
    assert reply.status_code == 200
    assert policy.startswith("default-src 'none'; script-src 'sha256-")
    assert not any(it in policy for it in ("unsafe", "self", "connect-src"))
    assert policy.removesuffix("; frame-ancestors 'none'").replace("'", "&#39;") in reply.text


@pytest.mark.parametrize(
    ("size", "scheme"), [(PHONE, "dark"), pytest.param(DESK, "light", marks=pytest.mark.heavy)]
)
def test_it_fits_and_has_no_serious_violation(page, real, size, scheme):
    documents, key = real
    page.set_viewport_size(size)
    page.emulate_media(color_scheme=scheme)
    choose(page, receipt=documents["receipt"], history=documents["export with labels"])
    for typed, told in ((key, "one history"), (VAULT.key, "Not verified")):
        give(page, typed)
        expect(verdict(page)).to_contain_text(told)
        for summary in page.locator("summary").all():
            summary.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert serious_violations(page) == []
