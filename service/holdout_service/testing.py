"""A real, throwaway vault for tests."""

import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import uvicorn

import holdout
from holdout._proofs.pins import forget_vault
from holdout_service.app import create_app
from holdout_service.ops.connections import KEEP_ALIVE_SECONDS
from holdout_service.runtime import Clock, system_clock
from holdout_service.settings import Settings
from holdout_service.vault.jobs.vault_runner import runner_token

__all__ = ["temporary_vault"]


@contextmanager
def temporary_vault(
    *,
    database: str | None = None,
    clock: Clock = system_clock,
    with_runner: bool = False,
    **settings: Any,
) -> Iterator[holdout.Vault]:
    """Serve a new vault on loopback, and give a client that is logged in as its admin.

    `database` is the URL of an empty database; by default it is SQLite in a temporary folder.
    `clock` gives the vault's time, with a time zone. Other `settings` are the server's, such as
    `max_rows`. `with_runner` starts a runner for every set, which needs bubblewrap. The client's
    `url` and `token` serve other programs.

    >>> with temporary_vault() as vault:
    ...     pets = vault.seal("pets", ["cat", "dog", "dog", "cat"], metrics=["accuracy"])
    ...     spec = pets.freeze({"model": "always a dog"})
    ...     pets.submit(spec, ["dog"] * 4).scores["accuracy"].value
    0.5
    """
    with tempfile.TemporaryDirectory(prefix="holdout-") as folder, ExitStack() as stack:
        # Every field is given, so that no HOLDOUT_DATABASE leads a test to a real vault.
        defaults = {name: field.default for name, field in Settings.model_fields.items()}
        chosen = Settings(**{**defaults, "data": Path(folder), "database": database, **settings})
        app = create_app(chosen, clock)
        stack.callback(forget_vault, app.state.runtime.signer.key)
        config = uvicorn.Config(
            app, log_config=None, access_log=False, timeout_keep_alive=KEEP_ALIVE_SECONDS
        )
        url = stack.enter_context(_serving(uvicorn.Server(config)))
        if with_runner:
            token = stack.enter_context(runner_token(app.state.runtime))
            stack.enter_context(_running(url, token, chosen.data))
        yield stack.enter_context(holdout.Vault(url, chosen.admin_token_file.read_text().strip()))


@contextmanager
def _running(url: str, token: str, data: Path) -> Iterator[None]:
    from holdout._runner.leases import logger
    from holdout._runner.runner import open_runner

    with (
        tempfile.TemporaryDirectory(prefix="holdout-runner-") as folder,
        open_runner(url, token, Path(folder), private=[data]) as runner,
    ):

        def serve() -> None:
            with suppress(KeyboardInterrupt):  # which is how `stop` ends a job
                while not runner.stop.is_set():
                    try:
                        runner.run_next(wait=0.5)
                    except Exception:
                        # Whoever waits for the job would wait for ever. So it fails in five tries.
                        logger.exception("The runner could not do its job.")
                        runner.stop.wait(1)

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield
        finally:
            runner.stop.set()
            thread.join()


@contextmanager
def _serving(server: uvicorn.Server) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            while not server.started:
                if not thread.is_alive():
                    raise RuntimeError("The temporary vault did not start.")
                time.sleep(0.005)
            yield url
        finally:
            server.should_exit = True
            thread.join()
