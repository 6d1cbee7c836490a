"""The Verify page in a second browser, whose streams and cryptography are its own."""

import json

import pytest

pytestmark = pytest.mark.heavy


def test_the_page_is_reached_from_the_vault_and_verifies_a_receipt(
    firefox, sqlite_vault, real, tmp_path
):
    documents, key = real
    (tmp_path / "receipt.json").write_text(json.dumps(documents["receipt"]))
    firefox.sign_in(sqlite_vault)
    firefox.press("Verify")
    firefox.fill("The vault's public key", key)
    firefox.choose("Drop or choose", tmp_path / "receipt.json")
    firefox.says("Verified", "#verdict")
    firefox.back()
    firefox.says("Sign out")
