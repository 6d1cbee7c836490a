"""Spotting a credential in a pipeline, before it reaches a log that nobody can edit."""

import re
from typing import Any

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

# Matched against a key's lower-case words, joined by spaces. "Key" and "token" mostly mean other
# things in machine learning (`sort_key`, `pad_token`), so they need a telling word in front.
_CREDENTIAL_KEY = re.compile(
    r"""
    ^token$ | ^pwd$
    | (?: password | passwd | passphrase | \bsecret | \bcredential | \bauthorization
        | \b(?:api|access|account|auth|client|encryption|license|private|secret|signing
              |subscription|anthropic|openai|wandb) \ ?key
        | \b(?:api|access|auth|oauth|bearer|bot|refresh|secret|security|session|tracking
              |databricks|gh|github|gitlab|hf|holdout|hub|huggingface|slack|vault) \ ?token
      ) s?$
    """,
    re.VERBOSE,
)

# Nothing, an environment variable's name, or a marker such as [CLS] or <your key>.
_PLACEHOLDER = re.compile(r"|\$\{.+\}|\$[A-Z_]+|<.+>|\[.+\]")


def credential_path(pipeline: Any) -> str | None:
    """The path of the first text whose key looks like a credential's, if there is one.

    >>> credential_path({"judges": [{"max_tokens": 5, "apiKey": "abc123"}]})
    'judges[0].apiKey'
    >>> credential_path({"pad_token": "pad", "api_key": None, "use_auth_token": True})
    """
    pending: list[tuple[str, str, Any]] = [("", "", pipeline)]
    while pending:
        path, key, value = pending.pop()
        if isinstance(value, dict):
            prefix = f"{path}." if path else ""
            pending += [(f"{prefix}{name}", str(name), value[name]) for name in reversed(value)]
        elif isinstance(value, list):
            pending += [(f"{path}[{i}]", key, value[i]) for i in reversed(range(len(value)))]
        elif isinstance(value, str) and _is_credential(key, value):
            return path
    return None


def _is_credential(key: str, value: str) -> bool:
    words = _WORD.findall(key)
    if not _CREDENTIAL_KEY.search(" ".join(words).lower()) or _PLACEHOLDER.fullmatch(value):
        return False
    # A sentence under a longer key is a prompt's text: {"reset_password": "The user is locked out"}
    return len(words) == 1 or len(value.split(maxsplit=2)) < 3
