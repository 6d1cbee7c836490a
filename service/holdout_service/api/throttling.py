"""Limits on load: a few slots for requests that hold a file or a set, and a rate per token."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, Request, Response
from starlette.types import Receive, Scope, Send

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service import work
from holdout_service.accounts.callers import Caller
from holdout_service.api.admission import Job
from holdout_service.messages import Refusal


@asynccontextmanager
async def slot(request: Request) -> AsyncIterator[Job]:
    """Admit the request, unless it has been. The work inside reports to its job."""
    if job := getattr(request.state, "job", None):
        yield job
        return
    async with request.app.state.admission.admit(request.state.caller.name) as job:
        request.state.job = job
        with work.serving(job):
            yield job


async def _hold_slot(request: Request) -> AsyncIterator[None]:
    async with slot(request) as job:
        job.watch(request.receive)
        yield


SLOT = Depends(_hold_slot, scope="function")  # for a route without an upload

_LONG_REPLY_BYTES = 2**20


class _CountedReply(Response):
    """A reply whose body stays in the budget of memory while the caller reads it."""

    def __init__(self, response: Response) -> None:
        vars(self).update(vars(response))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        with scope["app"].state.admission.replying(scope["state"]["caller"].name, len(self.body)):
            await send({"type": "http.response.start", **start})
            await send({"type": "http.response.body", "body": self.body, "more_body": True})
            await send({"type": "http.response.body"})  # It waits until the rest has gone.


def counted_until_read(response: Response) -> Response:
    is_long = len(getattr(response, "body", b"")) > _LONG_REPLY_BYTES
    return _CountedReply(response) if is_long else response


_BURST_SECONDS = 2


class RateLimit:
    """A request rate per token, as a token bucket in each worker. Use it from the event loop."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._burst = max(1.0, per_second * _BURST_SECONDS)
        self._buckets: dict[str, tuple[float, float]] = {}

    def admit(self, caller: Caller) -> None:
        if not self._per_second:
            return
        now = time.monotonic()
        left, since = self._buckets.get(caller.token.id, (self._burst, now))
        left = min(self._burst, left + (now - since) * self._per_second)
        if left < 1:
            caller.runtime.tally.count(Action.RATE_LIMITED, caller.name)
            raise Refusal(
                Code.RATE_LIMITED,
                f"This token is over {self._per_second:g} requests a second. "
                "Slow down, or ask the vault's operator to raise HOLDOUT_RATE_LIMIT.",
                limit="HOLDOUT_RATE_LIMIT",
            )
        self._buckets[caller.token.id] = left - 1, now
