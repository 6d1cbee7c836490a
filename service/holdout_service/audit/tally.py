"""Failed logins and rate-limited requests, logged as counts so that they cannot fill the disk."""

import threading
from collections import Counter

from holdout.protocol.actions import Action, Outcome
from holdout_service.audit.appending import VAULT_LOG, Event
from holdout_service.audit.recorder import Recorder

FLUSH_SECONDS = 60


class Tally:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._counts: Counter[tuple[Action, str | None]] = Counter()
        self._guard = threading.Lock()

    def count(self, action: Action, actor: str | None = None) -> None:
        with self._guard:
            self._counts[action, actor] += 1

    def flush(self) -> None:
        """Log what was counted. A count that cannot be written is kept for the next time."""
        with self._guard:
            counts = self._counts.copy()
        for (action, actor), count in counts.items():
            event = Event(action, Outcome.REFUSED, {"count": count}, actor=actor)
            self._recorder.record(VAULT_LOG, event)
            with self._guard:
                self._counts -= Counter({(action, actor): count})
