"""Failed logins and rate-limited requests, logged as counts so that they cannot fill the disk."""

import threading
from collections import Counter
from dataclasses import dataclass

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout_service.audit.appending import VAULT_LOG, Event
from holdout_service.audit.recorder import Recorder
from holdout_service.store.schema import Token

FLUSH_SECONDS = 60


@dataclass(frozen=True)
class _Kind:
    """Requests of one kind share an entry."""

    log_id: str
    action: Action
    actor: str | None
    token: str | None = None
    issuer: str | None = None
    cause: str | None = None

    def event(self, count: int) -> Event:
        refusal = {"code": Code.UNAUTHENTICATED, "cause": self.cause} if self.cause else {}
        return Event(
            self.action,
            Outcome.REFUSED,
            {**refusal, "count": count},
            actor=self.actor,
            token=self.token,
            issuer=self.issuer,
        )


class Tally:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._counts: Counter[_Kind] = Counter()
        self._guard = threading.Lock()

    def count(self, action: Action, actor: str | None = None) -> None:
        """For the vault's own log."""
        self._add(_Kind(VAULT_LOG, action, actor))

    def count_on_set(self, set_id: str, action: Action, token: Token, cause: str) -> None:
        """For a set's log: `action` was tried with a token that no longer works."""
        self._add(_Kind(set_id, action, token.user, token.id, token.issuer, cause))

    def flush(self) -> None:
        """Log what was counted. A count that cannot be written is kept for the next time."""
        with self._guard:
            counts = self._counts.copy()
        for kind, count in counts.items():
            self._recorder.record(kind.log_id, kind.event(count))
            with self._guard:
                self._counts -= Counter({kind: count})

    def _add(self, kind: _Kind) -> None:
        with self._guard:
            self._counts[kind] += 1
