"""Durable entries for requests that change nothing else."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime

from holdout_service.audit.appending import Event, append, lock_log
from holdout_service.store.database import Database


@dataclass
class _Queue:
    waiting: deque[tuple[Event, Future[None]]] = field(default_factory=deque)
    turn: threading.Lock = field(default_factory=threading.Lock)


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
        queue.waiting.append((event, committed))
        with queue.turn:
            if not committed.done():
                self._commit(log_id, [queue.waiting.popleft() for _ in range(len(queue.waiting))])
        committed.result()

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
