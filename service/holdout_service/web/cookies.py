"""The browser's cookies, and the form token that shows a form to be one of our own pages'."""

import hmac
from typing import Literal

from fastapi import Request, Response

from holdout.protocol.codes import Code
from holdout_service.messages import Refusal
from holdout_service.settings import Settings

# A visitor's cookie guards the sign-in form, before there is a sign-in to do so.
Kind = Literal["sign-in", "visitor", "provider"]


def is_secure(request: Request) -> bool:
    settings: Settings = request.app.state.settings
    return (settings.public_url or request.url).scheme == "https"


def name_of(request: Request, kind: Kind) -> str:
    """Return a cookie's name. It holds the vault's, since cookies ignore ports."""
    prefix = "__Host-" if is_secure(request) else ""
    return f"{prefix}{request.app.state.runtime.signer.key.name}-{kind}"


def read(request: Request, kind: Kind) -> str | None:
    return request.cookies.get(name_of(request, kind))


def write(
    request: Request, response: Response, kind: Kind, value: str, seconds: int | None
) -> None:
    """Set a cookie for `seconds`: None lasts until the browser closes, and 0 removes it."""
    name, secure = name_of(request, kind), is_secure(request)
    response.set_cookie(name, value, seconds, secure=secure, httponly=True, samesite="lax")


def form_token(secret: str) -> str:
    return hmac.new(secret.encode(), b"form", "sha256").hexdigest()


def require_own_form(request: Request, kind: Kind, sent: str | None) -> None:
    secret = read(request, kind)
    is_from_here = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    matches = secret and sent and hmac.compare_digest(form_token(secret).encode(), sent.encode())
    if not (is_from_here and matches):
        raise Refusal(
            Code.NOT_ALLOWED,
            "This form is from another site or an earlier sign-in, so nothing was done. "
            "Allow cookies, load the page again, and send it from there.",
        )
