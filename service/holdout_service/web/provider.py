"""Signing in through the company's OpenID Connect provider."""

import logging
import re
from collections.abc import Awaitable
from functools import cached_property
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client.errors import MismatchingIssuerError
from authlib.integrations.starlette_client import OAuth
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from httpx2 import HTTPError, create_ssl_context
from starlette.middleware.sessions import SessionMiddleware
from starlette.routing import Route, request_response
from starlette.types import Receive, Scope, Send

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts.identities import Provider, sign_in_by_provider
from holdout_service.messages import Refusal
from holdout_service.settings import Settings
from holdout_service.store.keys import fingerprint
from holdout_service.web import cookies
from holdout_service.web.rendering import HEADERS, public_url
from holdout_service.web.signin import Endpoint, next_url, or_the_form, signed_in

_SECONDS_AT_PROVIDER = 600

logger = logging.getLogger("holdout")


def routes(issuer: str, settings: Settings) -> list[Route]:
    flow = _Flow(issuer, settings)
    return [
        Route("/sign-in/provider", _WithSession(flow.leave), methods=["GET"]),
        Route("/sign-in/callback", _WithSession(flow.come_back), methods=["GET"]),
    ]


class _WithSession:
    """Authlib keeps state, nonce and PKCE verifier in a signed cookie that any replica can read."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._app = request_response(or_the_form(endpoint))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        await SessionMiddleware(
            self._app,
            secret_key=fingerprint(request.app.state.runtime.fingerprint_key, "provider").hex(),
            session_cookie=cookies.name_of(request, "provider"),
            max_age=_SECONDS_AT_PROVIDER,
            same_site="lax",  # a strict cookie would not come back from the provider's site
            https_only=cookies.is_secure(request),
        )(scope, receive, send)


class _Flow:
    """The authorization code flow, with PKCE.

    Authlib checks the state, and the ID token's signature, issuer, audience, nonce and times (give
    or take two minutes).
    """

    def __init__(self, issuer: str, settings: Settings) -> None:
        self._issuer, self._settings = issuer.rstrip("/"), settings
        self._provider = Provider(
            settings.oidc_user_claim, settings.oidc_add_users, settings.oidc_domains
        )

    @cached_property
    def _client(self) -> Any:
        return OAuth().register(
            "provider",
            client_id=self._settings.oidc_client_id,
            client_secret=self._settings.oidc_client_secret,
            server_metadata_url=f"{self._issuer}/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid email profile",
                "code_challenge_method": "S256",
                # Or each call to the provider would load the certificates, on the event loop.
                "verify": create_ssl_context(),
            },
        )

    async def leave(self, request: Request) -> Response:
        request.session["next"] = next_url(request)
        callback = f"{public_url(request)}/sign-in/callback"
        response: Response = await _asking(
            request, self._client.authorize_redirect(request, callback)
        )
        response.headers.update(HEADERS)
        return response

    async def come_back(self, request: Request) -> Response:
        state = request.app.state
        claims = await _asking(request, self._claims(request))
        secret = await run_in_threadpool(
            sign_in_by_provider, state.runtime, self._provider, claims, state.settings.sign_in_lasts
        )
        return signed_in(request, secret, request.session.pop("next", "/"))

    async def _claims(self, request: Request) -> dict[str, Any]:
        metadata = await self._client.load_server_metadata()
        self._client.client_kwargs["token_endpoint_auth_method"] = self._auth_method(metadata)
        # Kept keys would miss one that was withdrawn, or was changed under the same `kid`. They are
        # fetched only once the provider has answered with an ID token.
        metadata.pop("jwks", None)
        token = await self._client.authorize_access_token(request)
        if "id_token" not in token:
            raise AuthlibBaseError("no_id_token")
        claims = dict(token["userinfo"])
        # Some providers give details, or only `email_verified`, at their UserInfo endpoint. The
        # two are not mixed, or one address could pass as verified on the word for another.
        is_whole = self._provider.needed_claims <= claims.keys()
        if not is_whole and "userinfo_endpoint" in metadata:
            return dict(await self._client.userinfo(token=token), iss=claims["iss"])
        return claims

    def _auth_method(self, metadata: dict[str, Any]) -> str:
        """Return how to send the secret. OpenID Connect Discovery makes Basic the default."""
        if not self._client.client_secret:
            return "none"
        offered = metadata.get("token_endpoint_auth_methods_supported") or ()
        only_post = "client_secret_post" in offered and "client_secret_basic" not in offered
        default = "client_secret_post" if only_post else "client_secret_basic"
        return self._settings.oidc_client_auth or default


async def _asking(request: Request, step: Awaitable[Any]) -> Any:
    """Run a step that talks to the provider, and turn its failure into a refusal."""
    try:
        return await step
    except (HTTPError, ValueError) as error:  # the latter, if its reply is not JSON
        kind = type(error).__name__
        logger.error("No usable reply from the provider at HOLDOUT_OIDC_ISSUER: %s", kind)
        raise Refusal(
            Code.UNAVAILABLE, "The vault cannot reach the provider. Try again, or use a token."
        ) from None
    except MismatchingIssuerError:
        raise Refusal(
            Code.UNAVAILABLE,
            "The provider calls itself by another address. Ask the vault's operator to set "
            "HOLDOUT_OIDC_ISSUER to the `issuer` in its openid-configuration, or use a token.",
        ) from None
    except AuthlibBaseError as error:
        request.app.state.runtime.tally.count(Action.FAILED_LOGINS)
        # Its code can come from the URL, so anything but a plain word is left out.
        code = error.error if re.fullmatch(r"[a-z_]{1,40}", error.error or "") else "error"
        raise Refusal(
            Code.UNAUTHENTICATED,
            f"The provider did not sign you in (`{code}`). Try again. "
            "If it keeps happening, give the vault's operator that code.",
        ) from None
