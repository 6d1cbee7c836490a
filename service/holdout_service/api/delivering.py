"""Posting notices. Waiting for a receiver holds no thread, lock or database connection."""

import asyncio
import base64
import ssl
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import cache
from typing import Any, TypeVar

import anyio
from fastapi import FastAPI

from holdout_service.api.problems import log_error
from holdout_service.runtime import Runtime
from holdout_service.settings import Settings
from holdout_service.vault.notices import outbox
from holdout_service.vault.notices.messages import Message
from holdout_service.vault.notices.outbox import Reply

POLL_SECONDS = 1.0
_MOST_AT_ONCE = 256  # subscriptions, in each worker
_THREADS = 3  # so that notices never take more of the database's connections

Done = TypeVar("Done")


@asynccontextmanager
async def delivering(app: FastAPI) -> AsyncIterator[None]:
    """Deliver notices while the app runs. A vault that may call no host never looks for any."""
    with ThreadPoolExecutor(_THREADS, "notices") as threads:
        async with anyio.create_task_group() as tasks:
            if app.state.settings.notice_hosts:
                tasks.start_soon(_Courier(app.state.runtime, app.state.settings, threads).run)
            yield
            tasks.cancel_scope.cancel()


class _Courier:
    def __init__(self, runtime: Runtime, settings: Settings, threads: ThreadPoolExecutor) -> None:
        self._runtime, self._settings, self._threads = runtime, settings, threads
        self._busy: set[str] = set()

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            while True:
                await anyio.sleep(POLL_SECONDS)
                try:
                    due = await self._ask(outbox.due)
                except Exception as error:
                    log_error(error)
                    await anyio.sleep(10 * POLL_SECONDS)
                    continue
                for subscription in due:
                    if subscription not in self._busy and len(self._busy) < _MOST_AT_ONCE:
                        self._busy.add(subscription)
                        tasks.start_soon(self._deliver_all, subscription)

    async def _deliver_all(self, subscription: str) -> None:
        try:
            while delivery := await self._ask(outbox.take, subscription):
                reply = await post(delivery.message, self._settings)
                await self._ask(outbox.settle, delivery, reply)
        except Exception as error:
            log_error(error)
            try:
                await self._ask(outbox.hold_back, subscription)
            except Exception as second:
                log_error(second)
        finally:
            self._busy.remove(subscription)

    async def _ask(self, work: Callable[..., Done], *arguments: Any) -> Done:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads, work, self._runtime, *arguments)


@cache
def _tls() -> ssl.SSLContext:
    import httpx

    return httpx.create_ssl_context()


async def post(message: Message, settings: Settings) -> Reply:
    """Post once, and hang up after the reply's headers.

    It uses a bare transport: a client would log the address, and knows redirects and cookies.
    """
    import httpx

    url, headers = httpx.URL(message.address), dict(message.headers)
    if url.userinfo:
        credentials = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        headers["authorization"] = f"Basic {credentials}"
    request = httpx.Request("POST", url, headers=headers, content=message.body)
    tls = await anyio.to_thread.run_sync(_tls)
    proxy = str(settings.notice_proxy) if settings.notice_proxy else None
    try:
        async with httpx.AsyncHTTPTransport(verify=tls, proxy=proxy) as transport:
            with anyio.fail_after(settings.notice_timeout_seconds):
                response = await transport.handle_async_request(request)
            await response.aclose()
    except TimeoutError:
        return Reply("timeout")
    except (httpx.HTTPError, OSError, anyio.EndOfStream) as error:
        return Reply("certificate" if "CERTIFICATE_VERIFY_FAILED" in str(error) else "unreachable")
    if response.is_success:
        return Reply()
    wait = response.headers.get("retry-after", "")
    seconds = int(wait) if wait.isdecimal() and len(wait) < 10 else 0
    return Reply(f"status_{response.status_code}", seconds)
