"""Limits on load: a few slots for requests that hold a file or a set, and a rate per token."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from fastapi import Depends, Request

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Refusal


@asynccontextmanager
async def slot(request: Request) -> AsyncIterator[None]:
    slots: anyio.Semaphore = request.app.state.slots
    with anyio.move_on_after(request.app.state.settings.slot_wait_seconds) as wait:
        await slots.acquire()
    if wait.cancelled_caught:
        raise Refusal(Code.BUSY, "The vault is busy with other files. Send the request again.")
    try:
        yield
    finally:
        slots.release()


async def _hold_slot(request: Request) -> AsyncIterator[None]:
    async with slot(request):
        yield


SLOT = Depends(_hold_slot, scope="function")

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
