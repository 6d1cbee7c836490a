"""The HTTP client: requests, errors, replies, `Vault` and `TestSet`."""

import sys

# httpx loads its own command, with rich, click and pygments, wherever those are installed. That
# would be a quarter of a script's import time. It does without, if that import fails.
if "httpx" not in sys.modules:
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    import httpx  # noqa: F401

    del sys.modules["httpx._main"]
