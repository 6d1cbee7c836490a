"""Signing in with a token, and what ends a sign-in."""

import re
from contextlib import ExitStack

import httpx
import pytest

import holdout
from holdout_service.testing import temporary_vault
from tests.support.data import LABELS
from tests.support.databases import dump
from tests.web.provider import running_provider
from tests.web.visitors import Visitor


def test_a_page_leads_to_the_sign_in_and_back(sqlite_vault):
    with Visitor(sqlite_vault.url) as visitor:
        door = visitor.get("/admin/log?action=seal").headers["location"]
        visitor.open(door)
        reply = visitor.send_form(door, token=f" {sqlite_vault.token}\n")
    assert reply.headers["location"] == "/admin/log?action=seal"


@pytest.mark.parametrize(
    "elsewhere", ["//example.org", "/\\example.org", "/\t/example.org", "https://example.org"]
)
def test_the_sign_in_leads_to_no_other_site(sqlite_vault, elsewhere):
    with Visitor(sqlite_vault.url) as visitor:
        visitor.open("/sign-in")
        form = {"csrf": visitor.csrf, "token": sqlite_vault.token}
        reply = visitor.post("/sign-in", params={"next": elsewhere}, data=form)
    assert reply.headers["location"] == "/"


def test_a_wrong_token_is_refused_and_not_repeated(sqlite_vault):
    with Visitor(sqlite_vault.url) as visitor:
        visitor.open("/sign-in")
        page = visitor.send_form("/sign-in", token="holdout_misspelt")
        assert not visitor.is_signed_in
    assert page.status_code == 401
    assert "does not know that token" in page.text
    assert "misspelt" not in page.text


def test_the_sign_in_form_needs_its_own_token(sqlite_vault):
    with Visitor(sqlite_vault.url) as visitor, Visitor(sqlite_vault.url) as other:
        visitor.open("/sign-in"), other.open("/sign-in")
        reply = visitor.send_form("/sign-in", token=sqlite_vault.token, csrf=other.csrf)
        assert (reply.status_code, visitor.is_signed_in) == (403, False)


def test_the_cookie_is_no_token_and_opens_no_api(vault, new_user, visit_as):
    ada = new_user(vault)
    visitor = visit_as(ada)
    [cookie] = [it for it in visitor.cookies.jar if it.name.endswith("sign-in")]

    assert cookie.has_nonstandard_attr("HttpOnly")
    assert ada.token not in cookie.value
    assert cookie.value.encode() not in dump(vault.database)
    assert visitor.get("/api/v1/me").status_code == 401


def test_behind_https_cookies_are_secure_and_addresses_are_the_public_one():
    public = "https://vault.example.org"
    with (
        running_provider() as provider,
        temporary_vault(public_url=public, **provider.settings) as vault,
        Visitor(vault.url) as visitor,
    ):
        leaving = visitor.get("/sign-in/provider").headers
        given = visitor.open("/sign-in").headers["set-cookie"]
        visitor.headers["Cookie"] = given.partition(";")[0]
        given = visitor.send_form("/sign-in", token=vault.token).headers["set-cookie"]
        visitor.headers["Cookie"] = given.partition(";")[0]
        assert f"holdout login {public}\n" in visitor.get("/").text

    assert httpx.URL(leaving["location"]).params["redirect_uri"] == f"{public}/sign-in/callback"
    for cookie in (given, leaving["set-cookie"]):
        assert cookie.startswith("__Host-")
        assert {"secure", "httponly", "samesite=lax"} <= set(cookie.lower().split("; "))


_REASONS = {
    "sign out": "sign-in has ended",
    "revoke": "was revoked",
    "disable": "is disabled",
    "time": "ran out at",
    "admin": "ended on the account page",
}


@pytest.mark.parametrize("ending", _REASONS)
def test_a_sign_in_ends_and_says_why(vault, new_user, visit_as, clock, ending):
    ada = new_user(vault)
    visitor = visit_as(ada)
    kept = dict(visitor.cookies)
    assert visitor.is_signed_in

    match ending:
        case "sign out":
            visitor.send_form("/sign-out")
        case "revoke":
            ada.tokens.revoke(ada.whoami()["token"]["id"])
        case "disable":
            vault.users.change(ada.name, disabled=True)
        case "time":
            clock.advance(days=7, seconds=1)
        case "admin":
            admin = visit_as(vault)
            [end] = endings(admin.open("/account", params={"user": ada.name}))
            assert visit_as(new_user(vault)).send_form(end).status_code == 404
            assert visitor.is_signed_in
            admin.send_form(end)

    with Visitor(vault.url, cookies=kept) as same_cookie:
        assert not same_cookie.is_signed_in
        door = same_cookie.get("/account?user=bo", follow_redirects=True)
    assert _REASONS[ending] in door.text
    assert 'action="/sign-in?next=%2Faccount%3Fuser%3Dbo"' in door.text


def endings(page):
    return re.findall(r'action="(/sign-ins/\w+/end)"', page.text)


def test_a_limited_token_signs_in_to_its_set_alone(sqlite_vault, new_user, visit_as, name):
    ada = new_user(sqlite_vault)
    for each in (name, f"{name}-other"):
        ada.seal(each, LABELS, metrics=["accuracy"])
    visit_as(ada)
    [end] = endings(visit_as(ada).get("/account"))
    with holdout.Vault(ada.url, ada.tokens.create(test_set=name)["token"]) as limited:
        screen = visit_as(limited)

    statuses = [screen.get(it).status_code for it in (f"/sets/{name}", f"/sets/{name}-other")]
    assert statuses == [200, 404]
    assert f"{name}-other" not in screen.get("/").text
    assert "opens only" in screen.get("/account").text
    assert screen.send_form("/tokens").status_code == 403
    assert screen.send_form(end).status_code == 404


def test_replicas_share_sign_ins_and_their_end(database, tmp_path):
    with ExitStack() as stack:
        one, other = (
            stack.enter_context(temporary_vault(database=database, data=tmp_path)) for _ in "ab"
        )
        visitor = stack.enter_context(Visitor(one.url)).sign_in(one.token)
        there = stack.enter_context(Visitor(other.url, cookies=dict(visitor.cookies)))
        assert there.is_signed_in

        assert there.send_form("/sign-out", csrf=visitor.csrf).is_redirect
        assert not visitor.is_signed_in
