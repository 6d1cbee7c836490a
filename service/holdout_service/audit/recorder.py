"""Durable entries for requests that change nothing else."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime

from holdout.protocol.codes import Code
from holdout_service.audit.appending import DraftEntry, Event, draft_entry, lock_and_append
from holdout_service.messages import Refusal
from holdout_service.store.database import CONNECTIONS, Database

_Batch = list[tuple[DraftEntry, Future[bool]]]


class Recorder:
    """Requests that arrive during one commit share the next, since the wait is for the disk."""

    def __init__(self, database: Database, clock: Callable[[], datetime]) -> None:
        self._database = database
        self._clock = clock
        # A log is listed while a thread commits for it. Each has its own, since another
        # request may hold one log's lock for long.
        self._waiting: dict[str, _Batch] = {}
        self._guard = threading.Lock()
        self._committers = ThreadPoolExecutor(CONNECTIONS, "recorder")

    def record(self, log_id: str, event: Event) -> None:
        """Returns once the entry is committed, and raises if it could not be."""
        draft = draft_entry(event)
        committed: Future[bool] = Future()
        with self._guard:
            if log_id not in self._waiting:
                self._committers.submit(self._commit_all, log_id)
            self._waiting.setdefault(log_id, []).append((draft, committed))
        if not committed.result():
            raise Refusal(Code.ERASED, "The test set was erased meanwhile.")

    def _commit_all(self, log_id: str) -> None:
        while batch := self._take_waiting(log_id):
            drafts = [draft for draft, _ in batch]
            try:
                with self._database.write() as session:
                    taken = lock_and_append(session, log_id, self._clock, drafts)
            except Exception as error:
                for _, committed in batch:
                    committed.set_exception(error)
            else:
                for (_, committed), is_taken in zip(batch, taken, strict=True):
                    committed.set_result(is_taken)

    def _take_waiting(self, log_id: str) -> _Batch:
        with self._guard:
            if batch := self._waiting.pop(log_id):
                self._waiting[log_id] = []
            return batch
