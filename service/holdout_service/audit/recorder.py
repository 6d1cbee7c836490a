"""Durable entries for requests that change nothing else."""

import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime

from holdout_service.audit.appending import Event, append, lock_log
from holdout_service.store.database import Database


@dataclass
class _Queue:
    waiting: list[tuple[Event, Future[None]]] = field(default_factory=list)
    is_committing: bool = False
    changed: threading.Condition = field(default_factory=threading.Condition)


class Recorder:
    """Requests that arrive during one commit share the next, since the wait is for the disk."""

    def __init__(self, database: Database, clock: Callable[[], datetime]) -> None:
        self._database = database
        self._clock = clock
        self._queues: defaultdict[str, _Queue] = defaultdict(_Queue)

    def record(self, log_id: str, event: Event) -> None:
        """Returns once the entry is committed, and raises if it could not be."""
        queue = self._queues[log_id]
        committed: Future[None] = Future()
        with queue.changed:
            queue.waiting.append((event, committed))
            queue.changed.wait_for(lambda: committed.done() or not queue.is_committing)
            if committed.done():
                return committed.result()
            batch, queue.waiting, queue.is_committing = queue.waiting, [], True
        try:
            self._commit(log_id, batch)
        finally:
            with queue.changed:
                queue.is_committing = False
                queue.changed.notify_all()
        return committed.result()

    def _commit(self, log_id: str, batch: list[tuple[Event, Future[None]]]) -> None:
        try:
            with self._database.write() as session:
                head = lock_log(session, log_id)
                append(session, head, self._clock(), [event for event, _ in batch])
        except Exception as error:
            for _, committed in batch:
                committed.set_exception(error)
        else:
            for _, committed in batch:
                committed.set_result(None)
