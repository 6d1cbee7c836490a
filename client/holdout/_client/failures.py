"""What a failed request means: which error to raise, and whether to send it again."""

import json
import ssl
from contextlib import suppress
from dataclasses import dataclass

import httpx

from holdout._client.errors import HoldoutError, InvalidFile, Unreachable, error_for
from holdout.protocol.codes import Code

_TEMPORARY = (429, 502, 503, 504)
_LONGEST_RETRY_AFTER = 60
# httpx raises these before any of the request has left.
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_CHECK_FIRST = "It may have taken effect: check before you repeat it."


@dataclass(frozen=True)
class Failure:
    error: HoldoutError
    can_retry: bool = False
    retry_after: int = 0  # seconds


def of_reply(url: str, response: httpx.Response, *, once: bool) -> Failure:
    """Judge a reply that is no success. With `once`, the request must not take effect twice."""
    error, status = _error_in(url, response), response.status_code
    if status not in _TEMPORARY:
        return Failure(error)
    # These two come before any work. Otherwise a proxy may have given up on an answer, or the
    # vault may have lost its database in mid-commit.
    did_nothing = status == 429 or error.code == Code.BUSY
    if once and not did_nothing:
        cause = _status_line(response)
        if error.code == Code.UNAVAILABLE:  # Its first sentence says why, and the next to retry.
            cause += f": {str(error).partition('. ')[0]}"
        return Failure(
            Unreachable(
                f"The vault at {url} failed ({cause}). {_CHECK_FIRST}", cause="outcome_unknown"
            )
        )
    retry_after = response.headers.get("retry-after", "")
    return Failure(
        error, True, min(int(retry_after), _LONGEST_RETRY_AFTER) if retry_after.isdecimal() else 0
    )


def of_connection(url: str, error: httpx.RequestError, *, once: bool) -> Failure:
    """Judge a request that got no reply, or only a part of one."""
    if refusal := _certificate_refusal(error):
        return Failure(
            Unreachable(
                f"The certificate of {url} is not trusted ({refusal.verify_message}). If your own "
                "authority signed it, set SSL_CERT_FILE to a file of that authority's certificate.",
                cause="certificate",
            )
        )
    message = f"The vault at {url} did not answer ({str(error) or type(error).__name__})."
    if once and not isinstance(error, _NOT_SENT):
        return Failure(Unreachable(f"{message} {_CHECK_FIRST}", cause="outcome_unknown"))
    advice = "Check that it is running; sending the same again is safe."
    return Failure(Unreachable(f"{message} {advice}", cause="no_answer"), can_retry=True)


def not_a_vault(url: str, answer: str) -> HoldoutError:
    return HoldoutError(f"{url} answered with {answer}. Is that a Holdout vault's address?")


def _error_in(url: str, response: httpx.Response) -> HoldoutError:
    content, status = response.read(), _status_line(response)
    if response.headers.get("content-type", "").startswith("application/problem+json"):
        with suppress(ValueError, KeyError, TypeError):  # A gateway may send problems of its own.
            return error_for(json.loads(content))
    if response.has_redirect_location:
        # It is not followed: labels go only to the address that was given.
        target = response.headers["location"].partition("/api/v1")[0].partition("?")[0]
        return HoldoutError(
            f"{url} redirects to {target or '/'} ({status}). If the vault is there, log in with "
            "that address. A proxy with its own sign-in page has to let /api/ through."
        )
    if response.status_code == 413:
        return InvalidFile(f"A proxy refused the upload ({status}). Ask to raise its limit.")
    if response.status_code in _TEMPORARY:
        return Unreachable(f"The vault at {url} is not available ({status}). Try later.")
    return not_a_vault(url, status)


def _status_line(response: httpx.Response) -> str:
    return f"{response.status_code} {response.reason_phrase}"


def _certificate_refusal(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    """Find a failed certificate check among the causes. To httpx it is a plain ConnectError."""
    if error is None or isinstance(error, ssl.SSLCertVerificationError):
        return error
    return _certificate_refusal(error.__cause__ or error.__context__)
