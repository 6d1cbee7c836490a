"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version

import anyio
from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from holdout_service import web
from holdout_service.api import ROUTERS, monitoring, problems
from holdout_service.api.admission import Admission
from holdout_service.api.throttling import RateLimit
from holdout_service.audit.tally import FLUSH_SECONDS, Tally
from holdout_service.ops.memory import free_memory, memory_budget
from holdout_service.runtime import Clock, Runtime, system_clock
from holdout_service.settings import Settings
from holdout_service.vault.startup import open_vault


def create_app(settings: Settings | None = None, clock: Clock = system_clock) -> FastAPI:
    """Open the vault and serve it. Without `settings`, they come from the environment."""
    settings = settings or Settings()
    return app_for(settings, open_vault(settings, clock))


def app_for(settings: Settings, runtime: Runtime) -> FastAPI:
    app = FastAPI(
        title="Holdout",
        summary="A test-set vault: sealed labels, one score per frozen pipeline, a provable log.",
        version=version("holdout-vault"),
        lifespan=_lifespan,
        exception_handlers={HTTPException: web.unrouted},
        docs_url=None,  # FastAPI's own would load scripts from other hosts
        redoc_url=None,
        # Telemetry would export exception messages and request bodies.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.settings = settings
    app.state.runtime = runtime
    app.state.rate_limit = RateLimit(settings.rate_limit)
    budget = memory_budget(settings.max_memory)
    app.state.admission = Admission(settings.slots, settings.slot_wait_seconds, budget, free_memory)
    app.add_middleware(monitoring.MonitoringMiddleware)
    # Not `include_router`, which would build each route again, and match each request twice.
    app.router.routes += [
        route for router in (monitoring.router, *ROUTERS) for route in router.routes
    ]
    web.add_pages(app, settings)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    runtime = app.state.runtime

    async def flush_each_minute() -> None:
        while True:
            await anyio.sleep(FLUSH_SECONDS)
            await _flush(runtime.tally)

    async with anyio.create_task_group() as tasks, AsyncExitStack() as routers:
        for router in (*ROUTERS, *web.ROUTERS):
            await routers.enter_async_context(router.lifespan_context(app))
        tasks.start_soon(flush_each_minute)
        yield
        tasks.cancel_scope.cancel()
    await _flush(runtime.tally)
    runtime.database.close()


async def _flush(tally: Tally) -> None:
    try:
        await run_in_threadpool(tally.flush)
    except Exception as error:
        problems.log_error(error)
