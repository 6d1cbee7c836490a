"""Signing in through OpenID Connect."""

import re
import secrets
import shutil
import time

import pytest
from joserfc.jwk import ECKey
from playwright.sync_api import expect

import holdout
from holdout_service.testing import temporary_vault
from tests.support.databases import KINDS, empty_database
from tests.support.operating import operate, serving
from tests.support.servers import free_port
from tests.web.provider import running_provider
from tests.web.visitors import Visitor


@pytest.fixture(scope="module")
def _provider():
    with running_provider() as provider:
        yield provider


@pytest.fixture
def provider(_provider):
    _provider.reset()
    email = f"ada-{secrets.token_hex(4)}@example.org"
    _provider.claims = {"sub": secrets.token_hex(), "email": email, "email_verified": True}
    return _provider


@pytest.fixture(scope="module")
def company(_provider):
    with temporary_vault(**_provider.settings, oidc_name="Example") as vault:
        yield vault


@pytest.fixture
def ada(company, provider):
    return company.users.add(provider.claims["email"])["name"]


def through_provider(vault):
    """The last page, and whom the browser is then signed in as."""
    with Visitor(vault.url) as visitor:
        page = visitor.get("/sign-in/provider", follow_redirects=True)
        found = re.search(r"<h1>(.*)</h1>", visitor.get("/account").text)
        return page, found and found[1]


def test_a_user_signs_in_lands_where_they_were_going_and_makes_a_lasting_token(
    company, provider, ada, open_as
):
    page = open_as(company, signed_in=False, hosts=[provider.issuer])
    page.goto("/account")
    page.get_by_role("link", name="Sign in with Example").click()
    page.get_by_role("link", name="Continue").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(ada)
    page.get_by_role("button", name="Make the token").click()

    with holdout.Vault(company.url, page.locator(".notice code").inner_text()) as script:
        identity = script.whoami()
    assert (identity["name"], identity["token"]["expires_at"]) == (ada, None)
    [entry] = company.log(action="sign_in", actor=ada)
    assert entry["issuer"] == provider.issuer


@pytest.mark.parametrize(
    "wrong",
    [
        {"aud": "another client"},
        {"iss": "http://127.0.0.1/another"},
        {"nonce": "another"},
        {"exp": 1},
        {"email_verified": False},
        {"email_verified": None},
        {"email": None},
    ],
    ids=str,
)
def test_an_id_token_with_a_wrong_claim_signs_nobody_in(company, provider, ada, wrong):
    right = provider.claims
    provider.claims = right | wrong
    page, user = through_provider(company)
    assert (page.status_code, user) == (401, None)

    provider.claims = right
    assert through_provider(company)[1] == ada


def test_an_id_token_under_another_key_signs_nobody_in(company, provider, ada):
    provider.key = ECKey.generate_key("P-256", {"kid": provider.key.kid})
    page, user = through_provider(company)
    assert (page.status_code, user) == (401, None)


def test_the_provider_can_change_its_key_under_any_id_and_withdraw_it(company, provider, ada):
    assert through_provider(company)[1] == ada
    for kid in (provider.key.kid, None, None):
        withdrawn = provider.key
        provider.rotate_key(kid)
        assert through_provider(company)[1] == ada
    provider.rotate_key()
    provider.key = withdrawn
    assert through_provider(company)[1] is None


@pytest.mark.parametrize(
    ("offers", "setting"),
    [
        ("client_secret_post", None),
        ("client_secret_basic client_secret_post", "client_secret_post"),
    ],
)
def test_the_secret_is_posted_where_the_provider_or_the_operator_says(provider, offers, setting):
    provider.offers, provider.takes = offers, "client_secret_post"
    with temporary_vault(**provider.settings, oidc_client_auth=setting) as vault:
        ada = vault.users.add(provider.claims["email"])["name"]
        assert through_provider(vault)[1] == ada


@pytest.mark.parametrize(("seconds_ahead", "is_taken"), [(60, True), (600, False)])
def test_the_providers_clock_may_be_a_little_off(company, provider, ada, seconds_ahead, is_taken):
    provider.claims["iat"] = int(time.time()) + seconds_ahead
    assert (through_provider(company)[1] == ada) == is_taken


def test_only_the_browser_that_left_can_come_back(company, ada):
    with Visitor(company.url) as first, Visitor(company.url) as second:
        back = first.get(first.get("/sign-in/provider").headers["location"]).headers["location"]
        assert second.get(back).status_code == 401
        assert not second.is_signed_in
        first.get(back)
        assert first.is_signed_in


@pytest.mark.parametrize(
    ("error", "shown"), [("access_denied", "access_denied"), ("Call this number", "error")]
)
def test_the_providers_refusal_is_named_only_by_its_code(company, provider, error, shown):
    provider.error = error
    page, user = through_provider(company)
    assert f"did not sign you in (<code>{shown}</code>)" in page.text
    assert user is None


@pytest.mark.parametrize("in_id_token", [["sub"], ["sub", "email"]], ids=str)
def test_details_may_come_from_the_userinfo_endpoint(company, provider, ada, in_id_token):
    provider.userinfo = provider.claims
    provider.claims = {name: provider.claims[name] for name in in_id_token}
    assert through_provider(company)[1] == ada


@pytest.mark.parametrize("other", [{"sub": "another"}, {"email": "bo@example.org"}], ids=str)
def test_userinfo_about_someone_else_verifies_no_address(company, provider, ada, other):
    provider.userinfo = provider.claims | other
    del provider.claims["email_verified"]
    page, user = through_provider(company)
    assert (page.status_code, user) == (401, None)


def test_a_provider_that_verifies_no_address_is_named_as_the_cause(company, provider, ada):
    del provider.claims["email_verified"]
    provider.userinfo = provider.claims
    assert "HOLDOUT_OIDC_USER_CLAIM" in through_provider(company)[0].text


def test_an_address_matches_in_any_letter_case_but_no_other_spelling(company, provider):
    company.users.add("grace@strasse.example")
    provider.claims["email"] = "grace@straße.example"
    assert through_provider(company)[1] is None
    provider.claims["email"] = "Grace@Strasse.example"
    assert through_provider(company)[1] == "grace@strasse.example"


def test_a_stranger_is_told_to_ask_an_admin(company, provider):
    page, user = through_provider(company)
    assert f"no user called {provider.claims['email']}" in page.text
    assert user is None


def test_a_user_stays_with_their_subject_when_an_address_passes_on(company, provider, ada):
    first = provider.claims
    assert through_provider(company)[1] == ada

    provider.claims = first | {"sub": "the next holder of the address"}
    assert through_provider(company)[1] is None
    provider.claims = first | {"email": "a-new-address@example.org"}
    assert through_provider(company)[1] == ada


def test_an_admin_unbinds_a_user_whose_subject_has_changed(company, provider, ada, visit_as):
    with Visitor(company.url) as before:
        before.get("/sign-in/provider", follow_redirects=True), before.open("/account")
        before.send_form("/tokens", label="made there")
        old, provider.claims["sub"] = provider.claims["sub"], "a new account"
        assert "unbind" in through_provider(company)[0].text
        admin, action = visit_as(company), f"/admin/users/{ada}/unbind"
        assert action in admin.get("/admin/users").text

        admin.send_form(action)

        assert not before.is_signed_in
    assert action not in admin.get("/admin/users").text
    assert [it["label"] for it in company.tokens.list(user=ada) if not it["revoked_at"]] == [None]
    entry = list(company.log(action="unbind_user"))[-1]
    assert entry["actor"] == "admin"
    assert entry["body"] == {"user": ada, "subjects": {provider.issuer: old}}
    assert through_provider(company)[1] == ada
    assert company.users.unbind(ada)["issuers"] == [provider.issuer]
    assert company.users.unbind(ada)["issuers"] == []


def test_revoking_ends_these_sign_ins_and_disabling_shuts_the_user_out(company, ada):
    with Visitor(company.url) as visitor:
        visitor.get("/sign-in/provider", follow_redirects=True)
        assert visitor.is_signed_in
        [token] = [it for it in company.tokens.list(user=ada) if it["label"] == "single sign-on"]
        company.tokens.revoke(token["id"])
        assert not visitor.is_signed_in
    assert through_provider(company)[1] == ada

    company.users.change(ada, disabled=True)
    assert through_provider(company)[1] is None


@pytest.mark.parametrize("kind", KINDS)
def test_users_can_be_added_by_a_claim_that_never_takes_over_an_admin(provider, kind, tmp_path):
    settings = provider.settings | {"oidc_add_users": True, "oidc_user_claim": "login"}
    settings["oidc_domains"] = "example.org"
    settings["oidc_issuer"] += "/"  # how it is typed must not decide who is known
    with empty_database(kind, tmp_path) as url, temporary_vault(database=url, **settings) as vault:
        provider.claims["login"] = "Admin"
        assert through_provider(vault)[1] is None
        provider.claims["login"] = "grace"
        assert through_provider(vault)[1] == "grace"
        provider.claims |= {"sub": "a stranger", "login": "eve", "email": "eve@elsewhere.example"}
        assert through_provider(vault)[1] is None
        users = {it["name"]: it["admin"] for it in vault.users.list()}
        assert users == {"admin": True, "grace": False}
        [entry] = vault.log(action="sign_in")
        assert entry["issuer"] == provider.issuer


@pytest.mark.parametrize("is_down", [True, False])
def test_a_provider_that_is_down_or_is_none_leaves_the_token_form(provider, is_down):
    issuer = f"http://127.0.0.1:{free_port()}" if is_down else f"{provider.issuer}/a-web-page"
    settings = provider.settings | {"oidc_issuer": issuer}
    with temporary_vault(**settings) as vault, Visitor(vault.url) as visitor:
        page = visitor.get("/sign-in/provider")
        assert page.status_code == 503
        assert "cannot reach the provider" in page.text
        assert visitor.sign_in(vault.token).is_signed_in


def test_an_issuer_that_is_not_the_providers_own_is_named_as_the_cause(provider):
    issuer = provider.issuer.replace("localhost", "127.0.0.1")
    settings = provider.settings | {"oidc_issuer": issuer}
    with temporary_vault(**settings) as vault, Visitor(vault.url) as visitor:
        assert "HOLDOUT_OIDC_ISSUER" in visitor.get("/sign-in/provider").text


def test_after_a_restore_a_user_waits_for_an_admin(provider, tmp_path):
    """The backup may be from before they were disabled."""
    old, new, backup = tmp_path / "old", tmp_path / "new", tmp_path / "vault.backup"
    with serving(old, **provider.settings) as vault:
        ada = vault.users.add(provider.claims["email"])["name"]
        assert through_provider(vault)[1] == ada
        operate("backup", "--out", backup, data=old)
    new.mkdir(), shutil.copy(old / "vault.key", new)
    operate("restore", backup, data=new)

    with serving(new, **provider.settings) as vault:
        page, user = through_provider(vault)
        assert (user, "restored" in page.text) == (None, True)
        vault.tokens.create(user=ada)
        assert through_provider(vault)[1] == ada
