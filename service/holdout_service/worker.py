"""A process of `holdout-server run`. It takes connections while it is still loading its routes."""

import gc
import os
import sys
import traceback
from typing import TYPE_CHECKING

import anyio
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from holdout_service.lazy import import_libraries
from holdout_service.ops.memory import tune_memory
from holdout_service.settings import Settings
from holdout_service.vault.startup import open_vault

if TYPE_CHECKING:
    from fastapi import FastAPI

_CANNOT_START = 3  # as uvicorn exits
# A read gives up the GIL some thirty times, and beside a busy thread it would wait 5 ms each time.
# But every waiting thread wakes up once a turn, so among many requests short turns cost too much.
_SHORT_TURN, _USUAL_TURN = 0.0002, 0.005  # seconds
_MANY_REQUESTS = 16


class Worker:
    """The ASGI application. Until it has loaded, it answers /health, and other requests wait."""

    def __init__(self) -> None:
        self._settings = Settings()
        self._runtime = open_vault(self._settings)
        self._is_loaded = anyio.Event()
        self._requests = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        if not self._is_loaded.is_set():
            if scope["path"] == "/health" and scope["method"] in ("GET", "HEAD"):
                return await JSONResponse({"status": "ok"})(scope, receive, send)
            await self._is_loaded.wait()
        self._requests += 1
        sys.setswitchinterval(_SHORT_TURN if self._requests < _MANY_REQUESTS else _USUAL_TURN)
        try:
            return await self._app(scope, receive, send)
        finally:
            self._requests -= 1

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "lifespan.startup.complete"})
        self._app = await anyio.to_thread.run_sync(self._load)
        async with self._app.router.lifespan_context(self._app):
            self._is_loaded.set()
            await anyio.sleep(0.1)  # Requests that have waited go first.
            await anyio.to_thread.run_sync(import_libraries)
            gc.freeze()
            await receive()
        await send({"type": "lifespan.shutdown.complete"})

    def _load(self) -> "FastAPI":
        gc.disable()  # Imports leave little garbage, and searching for it would slow them.
        try:
            from holdout_service.app import app_for

            app = app_for(self._settings, self._runtime)
        except BaseException:
            # A broken installation. No request has been served, so the message holds no label.
            traceback.print_exc()
            os._exit(_CANNOT_START)
        tune_memory()
        gc.enable()
        return app
