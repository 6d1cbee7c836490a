"""What long work tells the request that it serves: the memory that it needs, and where it may stop.

Outside a request that was admitted by `api/admission.py`, none of this has any effect.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, auto
from typing import Protocol


class Phase(Enum):
    """When memory is needed. What reading a file took is free again before its table is used."""

    READING = auto()
    USING = auto()
    THROUGHOUT = auto()


class Work(Protocol):
    def reserve(self, purpose: Hashable, size: int, phase: Phase) -> None: ...

    def checkpoint(self) -> None: ...

    def before_waiting(self, let_go: Callable[[], None]) -> None: ...


_current: ContextVar[Work | None] = ContextVar("work", default=None)


@contextmanager
def serving(work: Work | None) -> Iterator[None]:
    token = _current.set(work)
    try:
        yield
    finally:
        _current.reset(token)


def reserve(purpose: Hashable, size: int, phase: Phase = Phase.USING) -> None:
    """Wait until `size` bytes may be used, or refuse if they never can. It is a checkpoint too.

    A request holds the most that it has asked for each `purpose`, until it ends.
    """
    if work := _current.get():
        work.reserve(purpose, size, phase)


def before_waiting(let_go: Callable[[], None]) -> None:
    """Have `let_go` called before each wait for memory, to free what other requests may need."""
    if work := _current.get():
        work.before_waiting(let_go)


def coarse(count: int) -> int:
    """Round a count that comes from labels, so that a refusal for memory tells nothing finer."""
    return round(count, -6)


def checkpoint() -> None:
    """Refuse the request if its caller has gone."""
    if work := _current.get():
        work.checkpoint()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Stop now or not at all. For work under a lock, which must not wait for memory either."""
    checkpoint()
    with serving(None):
        yield
