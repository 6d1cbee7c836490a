"""Who may sign in through a provider. No provider is asked: the claims are given."""

from contextlib import closing
from datetime import timedelta

import pytest
from pydantic import ValidationError

from holdout_service.accounts.identities import Provider, sign_in_by_provider
from holdout_service.messages import Refusal
from holdout_service.settings import Settings
from holdout_service.vault.startup import open_vault

GOOGLE, OTHER = "https://accounts.google.com", "https://login.example.org"
ENTRA = "https://login.microsoftonline.com"
TENANT = "aaaabbbb-0000-cccc-1111-dddd2222eeee"


def settings(issuer, **more):
    named = {f"oidc_{key}": value for key, value in more.items()}
    return Settings(**{"oidc_issuer": issuer, "oidc_client_id": "holdout", **named})


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    opened = open_vault(Settings(data=tmp_path_factory.mktemp("domains"), database=None))
    with closing(opened.database):
        yield opened


def signs_in(runtime, issuer, domains, email, **claims):
    provider = Provider("email", True, settings(issuer, domains=domains).oidc_domains)
    claims = {"iss": issuer, "sub": email, "email": email, "email_verified": True, **claims}
    try:
        sign_in_by_provider(runtime, provider, claims, timedelta(hours=1))
    except Refusal as refusal:
        assert refusal.code == "unauthenticated"  # noqa: PT017
        return False
    return True


@pytest.mark.parametrize(
    ("issuer", "domains", "email", "claims", "is_taken"),
    [
        (GOOGLE, "example.org", "a@example.org", {"hd": "example.org"}, True),
        (GOOGLE, "example.org", "b@example.org", {}, False),
        (GOOGLE, "example.org", "c@example.org", {"iss": "accounts.google.com"}, False),
        (GOOGLE, "example.org", "d@example.org", {"hd": "other.example"}, False),
        (GOOGLE, "example.org", "e@gmail.com", {}, False),
        (GOOGLE, "example.org,gmail.com", "f@gmail.com", {}, True),
        (GOOGLE, "*", "g@gmail.com", {}, True),
        (GOOGLE, "*", "h@other.example", {"hd": "other.example"}, True),
        (GOOGLE, "*", "i@example.org", {}, False),
        (OTHER, "@Example.org; lab.example", "j@EXAMPLE.org", {}, True),
        (OTHER, "example.org", "k@example.org", {"email_verified": False}, False),
        (OTHER, "example.org", "l@sub.example.org", {}, False),
        (OTHER, "example.org", "m@notexample.org", {}, False),
        (OTHER, "example.org", "n@example.org@other.example", {}, False),
        (OTHER, "example.org", "o@other.example", {"hd": "example.org"}, False),
        (OTHER, "*", "p@other.example", {}, True),
    ],
)
def test_only_allowed_domains_sign_in(runtime, issuer, domains, email, claims, is_taken):
    assert signs_in(runtime, issuer, domains, email, **claims) == is_taken


def test_a_bound_user_is_shut_out_with_their_domain(runtime):
    assert signs_in(runtime, OTHER, "*", "stranger@other.example")
    assert not signs_in(runtime, OTHER, "example.org", "stranger@other.example")


@pytest.mark.parametrize(
    ("issuer", "more", "field"),
    [
        (GOOGLE, {}, "domains"),
        (f"{GOOGLE}/", {"domains": " , "}, "domains"),
        (OTHER, {"add_users": True}, "domains"),
        (OTHER, {"user_claim": "preferred_username"}, "domains"),
        (OTHER, {"domains": "*.example.org"}, "domains"),
        (OTHER, {"domains": "example.org,*"}, "domains"),
        (OTHER, {"user_claim": "nickname", "domains": "*"}, "user_claim"),
        (OTHER, {"client_id": None}, "client_id"),
        ("http://localhost.example.org", {}, "issuer"),
        (f"{ENTRA}/common/v2.0", {}, "issuer"),
        (f"{ENTRA}/example.onmicrosoft.com/v2.0", {}, "issuer"),
        (f"{ENTRA}/{TENANT}", {}, "issuer"),
        (f"{ENTRA}/9188040d-6c67-4c5b-b112-36a304b66dad/v2.0", {}, "issuer"),
    ],
)
def test_settings_that_are_unsafe_or_cannot_work_are_refused(issuer, more, field):
    with pytest.raises(ValidationError) as refusal:
        settings(issuer, **more)
    assert [fault["loc"] for fault in refusal.value.errors()] == [(f"oidc_{field}",)]


def test_safe_settings_meet_no_question(monkeypatch):
    assert settings(OTHER).oidc_domains is None
    settings(f"{ENTRA}/{TENANT}/v2.0", user_claim="preferred_username", domains="*")
    monkeypatch.setenv("HOLDOUT_OIDC_DOMAINS", "example.org, lab.example.org")
    assert settings(GOOGLE).oidc_domains == {"example.org", "lab.example.org"}
