"""Who works now: a few slots that users share, and a budget of memory. One for each worker.

A request learns its cost as it reads its files, so its share of the memory grows while it runs.
The largest request may grow to most of the budget, whatever the others hold. So one can always
finish, and no two wait for each other. A large request also moves from its slot to one of as many
places aside, which keeps the slots for small ones.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

import anyio
from starlette.types import Receive

from holdout.protocol.codes import Code
from holdout_service.api.problems import clear_frames
from holdout_service.messages import Refusal
from holdout_service.work import Phase

# Shares of the budget. What they leave is for the small requests, which never wait for memory.
_LARGEST, _OTHER_LARGE = 0.8, 0.1


@dataclass(eq=False, repr=False)
class Job:
    """An admitted request. `reserve` and `checkpoint` are for its thread, the rest for the loop."""

    admission: "Admission"
    user: str
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    granted: int = 0  # 0 while it is small
    refusal: Refusal | None = None  # It is kept, since work may catch it and go on.
    watcher: asyncio.Task[None] | None = None
    _before_waiting: list[Callable[[], None]] = field(default_factory=list)
    _sizes: Counter[tuple[Hashable, Phase]] = field(default_factory=Counter)
    _totals: Counter[Phase] = field(default_factory=Counter)

    def checkpoint(self) -> None:
        if self.refusal:
            raise self.refusal

    def before_waiting(self, let_go: Callable[[], None]) -> None:
        self._before_waiting.append(let_go)

    def reserve(self, purpose: Hashable, size: int, phase: Phase) -> None:
        if self._needs_more(purpose, size, phase):
            for let_go in self._before_waiting:
                let_go()
            asyncio.run_coroutine_threadsafe(self.admission.grow(self), self.loop).result()

    async def reserve_body(self, size: int) -> None:
        if self._needs_more("body", size, Phase.THROUGHOUT):
            await self.admission.grow(self)

    @property
    def wanted(self) -> int:
        totals = self._totals
        return totals[Phase.THROUGHOUT] + max(totals[Phase.READING], totals[Phase.USING])

    def _needs_more(self, purpose: Hashable, size: int, phase: Phase) -> bool:
        self.checkpoint()
        growth = max(0, size - self._sizes[purpose, phase])
        self._sizes[purpose, phase] += growth
        self._totals[phase] += growth
        return self.wanted > max(self.granted, self.admission.small)

    def watch(self, receive: Receive) -> None:
        """Notice when the caller hangs up. It would swallow the body, so read that first."""

        async def wait_for_disconnect() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            self.refusal = Refusal(Code.INVALID_REQUEST, "The caller hung up, so the work stopped.")
            self.admission.advance()

        self.watcher = self.watcher or asyncio.create_task(wait_for_disconnect())


class Admission:
    """Use it from the event loop. `free_memory` hands what is unused back to the system."""

    def __init__(
        self, slots: int, wait_seconds: float, budget: int, free_memory: Callable[[], None]
    ) -> None:
        self._slots, self._wait_seconds, self._free_memory = slots, wait_seconds, free_memory
        self._largest, self._other_large = int(budget * _LARGEST), int(budget * _OTHER_LARGE)
        self.small = (budget - self._largest - self._other_large) // (2 * slots)
        self._used_since_freeing = 0  # The allocators may keep that much.
        self._in_slots: list[Job] = []
        self._aside: list[Job] = []
        self._replies: list[tuple[str, int]] = []  # the user and size of each that is not yet read
        # Those that wait, in the order in which they came.
        self._for_slots: dict[Job, asyncio.Event] = {}
        self._for_memory: dict[Job, asyncio.Event] = {}

    @asynccontextmanager
    async def admit(self, user: str) -> AsyncIterator[Job]:
        job = Job(self, user)
        try:
            self._for_slots[job] = turn = asyncio.Event()
            self.advance()
            if not await self._comes_soon(turn):
                raise _busy()
            yield job
        except Exception as error:
            clear_frames(error)
            raise
        finally:
            if job.watcher:
                job.watcher.cancel()
            try:
                self._used_since_freeing += job.granted or min(job.wanted, self.small)
                if self._used_since_freeing > self._other_large:
                    self._used_since_freeing = 0
                    await asyncio.to_thread(self._free_memory)
            finally:
                self._remove(job)

    async def grow(self, job: Job) -> None:
        """Wait until the job has the memory that it wants."""
        if job.wanted > self._largest:
            job.refusal = Refusal(
                Code.TOO_LARGE,
                f"This needs more than the {self._largest // 10**6:,} MB of memory that the vault "
                "has for one request. Ask its operator for more (HOLDOUT_MAX_MEMORY), or use fewer "
                "rows or columns.",
                limit="HOLDOUT_MAX_MEMORY",
            )
        self._for_memory[job] = turn = asyncio.Event()
        self.advance()
        while not await self._comes_soon(turn):
            if job in self._in_slots and self._for_slots:
                job.refusal = _busy()  # It only waits, in a slot that another could use.
                self.advance()
        job.checkpoint()

    @contextmanager
    def replying(self, user: str, size: int) -> Iterator[None]:
        """Count a reply's memory until it has been read. It holds no slot."""
        self._replies.append((user, size))
        try:
            yield
        finally:
            self._replies.remove((user, size))
            self.advance()

    def advance(self) -> None:
        """Let each job go on that can."""
        for job in list(self._for_memory):
            if job.refusal or self._fits(job):
                job.granted = job.granted if job.refusal else job.wanted
                self._for_memory.pop(job).set()
        for job in list(self._in_slots):
            if (job.granted or job in self._for_memory) and self._has_room(self._aside, job):
                self._in_slots.remove(job)
                self._aside.append(job)
        while ready := [job for job in self._for_slots if self._may_start(job)]:
            job = min(ready, key=lambda job: _held(self._in_slots, job.user))
            self._in_slots.append(job)
            self._for_slots.pop(job).set()

    def _fits(self, job: Job) -> bool:
        others = (other.granted for other in (*self._in_slots, *self._aside) if other is not job)
        sizes = [job.wanted, *others, *(size for _, size in self._replies)]
        return sum(sizes) - max(sizes) <= self._other_large

    def _may_start(self, job: Job) -> bool:
        unread = sum(size for user, size in self._replies if user == job.user)
        return self._has_room(self._in_slots, job) and unread <= self._other_large

    def _has_room(self, places: list[Job], job: Job) -> bool:
        """Whether a place is free, and the job's user would leave one to the others."""
        return len(places) < self._slots and _held(places, job.user) < max(1, self._slots - 1)

    def _remove(self, job: Job) -> None:
        self._for_slots.pop(job, None)
        self._for_memory.pop(job, None)
        for places in (self._in_slots, self._aside):
            if job in places:
                places.remove(job)
        self.advance()

    async def _comes_soon(self, turn: asyncio.Event) -> bool:
        if not turn.is_set():
            with anyio.move_on_after(max(self._wait_seconds, 0.01)):
                await turn.wait()
        return turn.is_set()


def _held(places: list[Job], user: str) -> int:
    return sum(job.user == user for job in places)


def _busy() -> Refusal:
    return Refusal(Code.BUSY, "The vault is busy with other files. Send the request again.")
