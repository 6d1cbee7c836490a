"""`holdout-server run`."""

import os
import socket
import sys
import tempfile
from contextlib import ExitStack
from typing import Annotated

import typer
import uvicorn

from holdout.protocol import shell
from holdout_service.ops.connections import KEEP_ALIVE_SECONDS, CappedProtocol
from holdout_service.ops.memory import available_memory
from holdout_service.ops.options import Data, DatabaseUrl, settings_or_exit
from holdout_service.ops.runner import require_sandbox, runner_beside
from holdout_service.ops.server_log import logging_config
from holdout_service.settings import SHARED_METRICS, Settings
from holdout_service.store.database import Database
from holdout_service.vault.startup import open_vault

SHUTDOWN_SECONDS = 100  # for the requests in progress at a SIGTERM


def run(
    data: Data = None,
    database: DatabaseUrl = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Server processes.")] = 1,
    with_runner: Annotated[
        bool, typer.Option("--with-runner", help="Also run every set's jobs, on this machine.")
    ] = False,
) -> None:
    """Serve the vault. The first start creates it, with its key file and an admin's token."""
    # uvicorn would meet a port in use or a wrong key only after the greeting.
    _require_free(host, port)
    with settings_or_exit(data, database) as settings:
        if with_runner:
            require_sandbox(settings.data)
        runtime = open_vault(settings)
        opened = runtime.database
        opened.close()
    print(_greeting(settings, opened, host, port), file=sys.stderr, flush=True)
    with ExitStack() as stack:
        if with_runner:
            from holdout_service.vault.jobs.stopping import give_back_all
            from holdout_service.vault.jobs.vault_runner import runner_token

            stack.callback(opened.close)
            token = stack.enter_context(runner_token(runtime))
            stack.callback(give_back_all, runtime, token)
            opened.close()  # Its connections come back when the token is revoked.
            stack.enter_context(runner_beside(_reached_at(host), port, token, settings.data))
        if workers > 1:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="holdout-metrics-"))
            os.environ.setdefault(SHARED_METRICS, folder)
            os.environ["HOLDOUT_CONNECTIONS"] = str(max(2, settings.connections // workers))
            memory = settings.max_memory or available_memory()
            os.environ["HOLDOUT_MAX_MEMORY"] = str(max(1, memory // workers))
        uvicorn.run(
            "holdout_service.worker:Worker",
            factory=True,
            ws="none",
            host=host,
            port=port,
            workers=workers,
            http=CappedProtocol,
            access_log=False,  # it would hold whatever users put in a URL
            log_config=logging_config(settings.log_level),
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            timeout_worker_healthcheck=60,  # a worker that is busy scoring is not hung
        )


def _require_free(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        why = str(error.strerror).partition(" (while")[0]
        sys.exit(f"Cannot listen on port {port} of {host}: {why}. Give another --port or --host.")


def _reached_at(host: str) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)


def _greeting(settings: Settings, database: Database, host: str, port: int) -> str:
    url = f"http://{_reached_at(host)}:{port}"
    lines = [f"Holdout is starting at {url}"]
    if settings.admin_token_file.exists():
        token_file = shell.quote(settings.admin_token_file)
        lines.append(f"  Log in as its admin:  holdout login {url} --token-file {token_file}")
        lines.append(f"  Or open {url}/ in a browser, and sign in with the token in that file.")
    # Without its --database, a start makes an empty vault, and the operator has to see that.
    kind = "SQLite file" if database.is_sqlite else "PostgreSQL database"
    lines.append(f"  The vault is in the {kind} {database.url.database}.")
    lines.append(f"  Keep a copy of {settings.key_file}: without it, no test set can be read.")
    return "\n".join(lines)
