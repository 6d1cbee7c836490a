"""`holdout-server run`."""

import shlex
import sys
from typing import Annotated

import typer
import uvicorn

from holdout_service.ops.options import Data, DatabaseUrl, settings_or_exit
from holdout_service.ops.server_log import LOGGING
from holdout_service.vault.opening import open_vault

# Longer than clients and proxies keep a connection, or one may close just as it is used.
KEEP_ALIVE_SECONDS = 75


def run(
    data: Data = None,
    database: DatabaseUrl = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Server processes.")] = 1,
) -> None:
    """Serve the vault. The first start creates it, with its key file and an admin's token."""
    with settings_or_exit(data, database) as settings:
        open_vault(settings).database.close()
    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    url = f"http://{shown}:{port}"
    lines = [f"Holdout is starting at {url}"]
    if settings.admin_token_file.exists():
        token_file = shlex.quote(str(settings.admin_token_file))
        lines.append(f"  Log in as its admin:  holdout login {url} < {token_file}")
        lines.append(f"  Or open {url}/ in a browser, and sign in with the token in that file.")
    lines.append(f"  Keep a copy of {settings.key_file}: without it, no test set can be read.")
    print("\n".join(lines), file=sys.stderr, flush=True)
    uvicorn.run(
        "holdout_service.app:create_app",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        access_log=False,  # the vault's own logs hold every access
        log_config=LOGGING,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_worker_healthcheck=60,
    )
