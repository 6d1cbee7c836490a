"""The saved login, and how it combines with arguments and the environment."""

import json
import os
from pathlib import Path
from typing import Any

from holdout._client.errors import HoldoutError, NotAllowed
from holdout._client.files import local_path, save_file


def home() -> Path:
    """Return the folder for the login, pinned keys and checkpoints."""
    if folder := os.environ.get("HOLDOUT_HOME"):
        return local_path(folder)
    try:
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "holdout"
    except RuntimeError:  # A container's user may have no home.
        return Path(os.devnull) / "holdout"


def _login_file() -> Path:
    return home() / "login.json"


def _saved_login() -> dict[str, Any]:
    try:
        return dict(json.loads(_login_file().read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, TypeError):
        raise HoldoutError(f"Cannot read {_login_file()}. Delete it, and log in again.") from None


def tidy_url(url: str) -> str:
    url = url.strip().rstrip("/").removesuffix("/api/v1")
    if not url.lower().startswith(("http://", "https://")):
        raise HoldoutError(f"{url!r} is not a vault's address. Start it with http:// or https://.")
    return url


def save_login(url: str, token: str) -> Path:
    """Make `url` the default vault. The tokens of others are kept."""
    tokens = _saved_login().get("tokens", {})
    login = json.dumps({"url": url, "tokens": tokens | {url: token}}, indent=2)
    return save_file(_login_file(), login.encode(), private=True)


def forget_login() -> None:
    _login_file().unlink(missing_ok=True)


def find_login(url: str | None, token: str | None) -> tuple[str, str]:
    """Return the URL and the token: from the arguments, the environment, or the saved login."""
    url = url or os.environ.get("HOLDOUT_URL")
    token = token or os.environ.get("HOLDOUT_TOKEN")
    saved = {} if url and token else _saved_login()
    url = url or saved.get("url")
    if not url:
        raise NotAllowed(
            "You are not logged in. Run `holdout login URL`, or set HOLDOUT_URL and HOLDOUT_TOKEN."
        )
    url = tidy_url(url)
    # A saved token goes only to the vault that it was saved for.
    token = (token or saved.get("tokens", {}).get(url) or "").strip()
    if not token:
        raise NotAllowed(f"You have no token for {url}. Run `holdout login {url}`.")
    if not (token.isascii() and token.isprintable()):
        raise NotAllowed("That is not a token: a token is one line that starts with holdout_.")
    return url, token
