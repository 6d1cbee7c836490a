"""A request rate per token, as a token bucket in each worker."""

import time

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Refusal

_BURST_SECONDS = 2


class RateLimit:
    """For the event loop's thread alone."""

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
