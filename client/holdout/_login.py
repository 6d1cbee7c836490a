"""The saved login, and how it combines with arguments and the environment."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

from holdout._errors import HoldoutError, NotAllowed


def home() -> Path:
    """Where the client keeps what it remembers."""
    if folder := os.environ.get("HOLDOUT_HOME"):
        return Path(folder)
    try:
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "holdout"
    except RuntimeError:  # A container's user may have no home.
        return Path(os.devnull) / "holdout"


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, TypeError):
        raise HoldoutError(f"Cannot read {path}. Delete it, and log in again.") from None


def write_text(path: Path, text: str) -> None:
    """For its owner alone, and whole even if several processes write at once."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    with os.fdopen(descriptor, "wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(descriptor)  # An empty file after a crash would look like a forgery.
    Path(draft).replace(path)


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=2))


def _login_file() -> Path:
    return home() / "login.json"


def tidy_url(url: str) -> str:
    url = url.strip().rstrip("/").removesuffix("/api/v1")
    if not url.lower().startswith(("http://", "https://")):
        raise HoldoutError(f"{url!r} is not a vault's address. Start it with http:// or https://.")
    return url


def save_login(url: str, token: str) -> Path:
    """Make `url` the default vault. The tokens of others are kept."""
    tokens = read_json(_login_file()).get("tokens", {})
    write_json(_login_file(), {"url": url, "tokens": tokens | {url: token}})
    return _login_file()


def forget_login() -> None:
    _login_file().unlink(missing_ok=True)


def find_login(url: str | None, token: str | None) -> tuple[str, str]:
    """Arguments come first, then the environment, then the saved login."""
    url = url or os.environ.get("HOLDOUT_URL")
    token = token or os.environ.get("HOLDOUT_TOKEN")
    saved = {} if url and token else read_json(_login_file())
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
